"""Example tables with their specs and credits."""

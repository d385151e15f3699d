"""Trying candidates on held-out rows and choosing the winner."""

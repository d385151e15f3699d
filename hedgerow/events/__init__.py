"""Rows and labels that are made from a log of events."""

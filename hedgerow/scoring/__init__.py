"""Scoring files and DataFrames with a stored model."""

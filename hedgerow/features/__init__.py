"""Columns that the spec makes: derived from one row, or from a related table."""

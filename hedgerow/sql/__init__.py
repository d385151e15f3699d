"""Dialects, the translation of the spec's expressions, queries, and connections to databases."""

"""Learners: tables in, values out."""

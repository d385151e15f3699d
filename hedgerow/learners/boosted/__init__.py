"""Boosted trees: grown by LightGBM, then stored and scored without it."""

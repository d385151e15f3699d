"""A package, so that benchmarks/features.py does not hide its shared tables."""

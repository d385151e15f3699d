"""A declarative pipeline for tabular machine learning whose test score stays honest."""

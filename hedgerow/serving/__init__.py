"""A workspace's models in use: which one a user means, and scoring the files that arrive."""

"""Models that add one curve a column: learned curves, and scorecards."""

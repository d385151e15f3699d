"""The live score: what was scored, what came of it, and how that compares with the promise."""

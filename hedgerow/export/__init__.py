"""The model with its preprocessing, for use elsewhere: as SQL, or as rules in plain words."""

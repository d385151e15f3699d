"""The fitted model: preprocessing, learners and decision in one JSON file."""

"""One Prefect task a step: load, call, save."""

"""The Prefect flows, which order the tasks."""

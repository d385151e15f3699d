"""Where the flows run: the Prefect server, schedules and Dask."""

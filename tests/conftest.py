# The server's plugin comes first: it sets the environment before Prefect is imported.
pytest_plugins = ["prefect_server", "browser", "postgres"]

import os
import socket

import pytest

# The server's plugin comes first: it sets the environment before Prefect is imported.
pytest_plugins = ["prefect_server", "browser", "postgres", "mariadb", "s3_server"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is meant to be installed, a test that skips for want of a program fails."""
    report = yield
    if report.skipped and os.environ.get("HEDGEROW_TESTS_REQUIRE_ALL") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """For a test that asks for no Prefect server, none is up, whatever the other tests have started."""
    with pytest.MonkeyPatch.context() as patch:
        if not {"prefect_server", "fresh_home", "migrated_database"} & set(getattr(item, "fixturenames", ())):
            patch.setenv("HEDGEROW_HOME", f"{os.environ['HEDGEROW_HOME']}-unwatched")
            patch.delenv("PREFECT_API_URL", raising=False)
            patch.setattr("hedgerow.flows.launch.is_watched", lambda: False)  # Prefect keeps its settings.
        return (yield)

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
    """A test that asks for no Prefect server has its runs' steps called as plain functions."""
    with pytest.MonkeyPatch.context() as patch:
        if not {"prefect_server", "fresh_home", "migrated_database"} & set(getattr(item, "fixturenames", ())):
            patch.setattr("hedgerow.flows.launch.run_flow", run_plainly)
            patch.setattr("hedgerow.flows.launch.show_promotion", lambda *_: None)
        return (yield)


def run_plainly(launch, no_test, no_cache, resplit):
    from hedgerow.flows.steps import started, train
    from hedgerow.tasks.ingest import Place

    with started(launch.job, not no_cache) as run:
        try:
            train(run, Place(launch.job.folder, launch.frame), no_test, resplit)
        finally:
            launch.record = run.record

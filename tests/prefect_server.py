"""One real Prefect server for the whole suite, and homes that keep tests away from the user's.

Importing this sets the environment, so it must come before any import of Prefect.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

import pytest
from filelock import FileLock

from hedgerow.flows.runtime import own_server, settings

if "PYTEST_XDIST_WORKER" not in os.environ:  # Workers inherit all of this.
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    scratch = tempfile.mkdtemp(prefix="hedgerow-tests-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    os.environ.update(
        settings.DEFAULTS,
        DO_NOT_TRACK="1",
        HEDGEROW_HOME=f"{scratch}/hedgerow",
        PREFECT_HOME=f"{scratch}/prefect",
        PREFECT_SERVER_EPHEMERAL_ENABLED="false",
    )
SCRATCH = Path(os.environ["HEDGEROW_HOME"]).parent
# Recording each state of each task on its own would keep one of the two cores busy.
IN_BULK = {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
}
# These poll, or read every event, for no test of the shared server. The tests of `serve` have them all.
IDLE = [
    "CANCELLATION_CLEANUP",
    "CLEANUP_RECONCILER",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "TRIGGERS",
]
THRIFTY = IN_BULK | {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in IDLE}


@pytest.fixture(scope="session")
def migrated_database(pytestconfig):
    """An empty Prefect database. Making one takes seconds, so pytest's cache keeps it."""
    folder = pytestconfig.cache.mkdir("prefect") if hasattr(pytestconfig, "cache") else SCRATCH
    database = folder / f"{version('prefect')}.db"
    with FileLock(folder / "database.lock"):
        if not database.exists():
            home = SCRATCH / "first"
            with (
                settings.environment({"HEDGEROW_HOME": str(home)}),
                own_server.temporary_server("a:b", {}) as server,
            ):
                server.wait()
            with closing(sqlite3.connect(home / "prefect.db")) as connection:
                connection.execute("vacuum into ?", [str(home / "copy.db")])
            shutil.move(home / "copy.db", database)
    return database


@pytest.fixture(scope="session")
def prefect_server(migrated_database):
    """The API URL of the shared server, which runs in this process and in its children then use."""
    with FileLock(SCRATCH / "start.lock"):
        if (api_url := own_server.lasting_api_url()) is None:
            shutil.copy(migrated_database, own_server.home() / "prefect.db")
            # The other worker may still need it when this one's tests end, so it lasts until exit.
            stack = ExitStack()
            atexit.register(stack.close)
            server = stack.enter_context(own_server.lasting_server("127.0.0.1", 0, THRIFTY))
            server.wait()
            api_url = server.api_url
    with settings.environment({"PREFECT_API_URL": api_url}):
        settings.reread_environment()
        yield api_url
        from hedgerow.flows.runtime.client import send_pending  # Only now may Prefect be imported.

        send_pending()


@pytest.fixture
def fresh_home(migrated_database, tmp_path):
    """A HEDGEROW_HOME with an empty, migrated database. No server is configured while it is in use."""
    home = tmp_path / "hedgerow-home"
    home.mkdir()
    shutil.copy(migrated_database, home / "prefect.db")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEDGEROW_HOME", str(home))
        patch.delenv("PREFECT_API_URL", raising=False)
        settings.reread_environment()
        yield home
    settings.reread_environment()


def add_automation(home):
    """One that does nothing, but for which a run starts a temporary server."""
    trigger = '{"type": "event", "posture": "Reactive", "expect": ["never"]}'
    with closing(sqlite3.connect(home / "prefect.db")) as database, database:
        database.execute(
            "insert into automation (name, description, trigger, actions) "
            """values ('idle', '', ?, '[{"type": "do-nothing"}]')""",
            [trigger],
        )

import logging
import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

import httpx
import psutil
import pytest
from prefect import flow, get_client
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from waiting import eventually, is_gone, posted

from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime import settings
from hedgerow.flows.runtime.connection import prefect_connection, without_secrets
from hedgerow.flows.runtime.crashes import mark_crashed

pytestmark = pytest.mark.slow

RECORDER_INTERVAL = "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL"
TWO_CONNECTIONS = """
    import os, sys
    from hedgerow.flows.runtime.connection import prefect_connection

    before = dict(os.environ)
    with prefect_connection() as connection:
        assert not {"prefect", "pandas", "httpx"} & set(sys.modules)
        assert connection.ui_url is None
        from prefect import flow, get_run_logger, task
        from prefect.settings import get_current_settings

        @task
        def step():
            get_run_logger().warning("for the UI")
            return 1

        @flow
        def steps(count):
            return sum(step() for _ in range(count))

        connection.wait()
        steps(30)
    assert dict(os.environ) == before and get_current_settings().api.url is None

    with prefect_connection() as connection:
        connection.wait()
        steps(1)
        print(connection.api_url, flush=True)
        input()
"""


def count(home, query):
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        return database.execute(f"select count(*) from {query}").fetchone()[0]


def test_a_temporary_server_loses_nothing_spares_the_user_and_dies_with_its_parent(fresh_home, tmp_path):
    theirs = tmp_path / "theirs"
    environment = {
        **os.environ,
        "PREFECT_HOME": str(theirs),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{theirs}/theirs.db",
        "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "true",
    }
    command = [sys.executable, "-c", textwrap.dedent(TWO_CONNECTIONS)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes) as parent:
        try:
            api_url = parent.stdout.readline().strip()
            assert api_url.startswith("http://127.0.0.1:"), parent.stderr.read()
            assert httpx.post(f"{api_url}/flows/filter").status_code == 401
            (server,) = psutil.Process(parent.pid).children()
            # Prefect rounds this interval down, and at 0 the idle server takes a whole core.
            assert float(server.environ().get(RECORDER_INTERVAL, 1)) >= 1
            eventually(lambda: count(fresh_home, "task_run where state_type = 'COMPLETED'") == 31)
        finally:
            parent.kill()
        assert parent.stderr.read() == ""
    eventually(lambda: is_gone(server))
    assert count(fresh_home, "log where message = 'for the UI'") >= 30
    assert list(theirs.iterdir()) == []
    assert (fresh_home / "server.log").read_text() == ""


def test_the_running_server_is_found_and_the_caller_is_left_as_it_was(prefect_server, monkeypatch):
    def state():
        return dict(os.environ), get_current_settings(), [handler.level for handler in logging.root.handlers]

    with monkeypatch.context() as patch:
        patch.delenv("PREFECT_API_URL")
        patch.delenv("PREFECT_SERVER_ANALYTICS_ENABLED")
        patch.setenv("PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS", "true")
        settings.reread_environment()
        before = state()
        with prefect_connection() as connection:
            inside = get_current_settings()
        after = state()
    settings.reread_environment()
    assert f"{connection.ui_url}/api" == inside.api.url == prefect_server
    assert not inside.server.analytics_enabled and inside.telemetry.enable_resource_metrics
    assert after == before


def test_inside_a_flow_a_run_is_its_subflow(prefect_server):
    @flow
    def inner():
        return flow_run.parent_flow_run_id

    @flow
    def outer():
        with prefect_connection() as connection:
            connection.wait()
            return flow_run.id, inner()

    outer_id, parent_id = outer()
    assert parent_id == outer_id


def test_a_dead_server_in_a_profile_is_one_line_without_its_password(closed_port, tmp_path):
    url = f"http://ann:hunter2@127.0.0.1:{closed_port}/api"
    (tmp_path / "profiles.toml").write_text(f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{url}"\n')
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    script = "from hedgerow.flows.runtime.connection import prefect_connection as c; c().__enter__()"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={**environment, "PREFECT_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    expected = f"HedgerowError: The Prefect server at http://127.0.0.1:{closed_port}/api does not answer."
    assert expected in done.stderr.splitlines()[-1]
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [(lambda url: url.removesuffix("/api"), "ends in /api"), (lambda url: url[7:], "is no address")],
)
def test_a_mistyped_address_is_explained(prefect_server, spoil, advice):
    with (
        settings.overridden({"PREFECT_API_URL": spoil(prefect_server)}),
        pytest.raises(HedgerowError, match=advice),
        prefect_connection(),
    ):
        pass


def test_an_address_without_a_scheme_loses_its_password_too():
    assert without_secrets("ann:hunter2@example.com/api") == "example.com/api"


def test_a_home_that_cannot_be_made_is_explained(fresh_home, monkeypatch):
    monkeypatch.setenv("HEDGEROW_HOME", str(fresh_home / "prefect.db" / "below"))
    with pytest.raises(HedgerowError, match="Set HEDGEROW_HOME"), prefect_connection():
        pass


def test_a_killed_run_ends_with_its_subflow_and_tasks(prefect_server):
    def create(kind, state, **fields):
        return posted(f"{prefect_server}/{kind}/", {"state": {"type": state}, **fields})["id"]

    def task(run, key, state="RUNNING"):
        return create("task_runs", state, flow_run_id=run, task_key=key, dynamic_key="0")

    flow_id = posted(f"{prefect_server}/flows/", {"name": "killed"})["id"]
    run, bystander = (create("flow_runs", "RUNNING", flow_id=flow_id) for _ in range(2))
    finished, search = task(run, "split", "COMPLETED"), task(run, "search")
    subflow = create("flow_runs", "RUNNING", flow_id=flow_id, parent_task_run_id=search)
    trials = task(subflow, "trials")

    for run_id in (run, flow_id, "not an id"):
        mark_crashed(run_id)

    with get_client(sync_client=True) as client:
        flows = [client.read_flow_run(each).state.name for each in (run, subflow, bystander)]
        tasks = [client.read_task_run(each).state.name for each in (finished, search, trials)]
    assert flows == ["Crashed", "Crashed", "Running"]
    assert tasks == ["Completed", "Crashed", "Crashed"]

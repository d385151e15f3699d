import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import timedelta

import httpx
import psutil
import pytest
from pipelines import loans, write_spec
from waiting import eventually, is_gone, posted

from hedgerow.errors import InputError
from hedgerow.flows.runtime import own_server, settings
from hedgerow.flows.runtime.schedules import schedule_of
from hedgerow.flows.runtime.serving import serve, ui
from hedgerow.spec_file import load_job

pytestmark = pytest.mark.slow

HOURLY = {"interval": "1h"}
EAGER = {
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
}


@pytest.fixture(autouse=True)
def no_serving_here(monkeypatch):
    """A refusal that went missing would otherwise serve for ever."""
    monkeypatch.setattr("hedgerow.flows.runtime.serving.lasting_server", lambda *_: pytest.fail("started"))
    monkeypatch.setattr("hedgerow.flows.runtime.schedules._keep_running", lambda *_: pytest.fail("served"))


def job(folder, **sections):
    path = write_spec(folder, **sections)
    return path, load_job(path)


@contextmanager
def serving(*arguments, **environment):
    command = [sys.executable, "-m", "hedgerow", "serve", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | EAGER | environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({}, "loans.yaml: there is no schedule"),
        ({"serve": {"interval": "0s"}}, "above zero"),
        ({"serve": {"cron": "every monday"}}, '"every monday" is not a cron line'),
        ({"serve": {"cron": "0 0 30 2 *"}}, "never comes due"),
        ({"serve": HOURLY | {"timezone": "europe/pariss"}}, 'Did you mean "Europe/Paris"'),
        ({"serve": HOURLY, "name": "a/b"}, 'allows no "/"'),
    ],
)
def test_a_spec_that_cannot_be_served_is_refused_before_anything_starts(
    fresh_home, tmp_path, sections, message
):
    with pytest.raises(InputError, match=message):
        serve([job(tmp_path, **sections)], 0, "127.0.0.1")
    assert [path.name for path in fresh_home.iterdir()] == ["prefect.db"]


def test_two_specs_cannot_share_a_name(fresh_home, tmp_path):
    with pytest.raises(InputError, match='both named "loans"'):
        serve([job(tmp_path / folder, serve=HOURLY) for folder in "ab"], 0, "127.0.0.1")


def test_a_busy_port_and_an_open_host_are_refused(fresh_home):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is in use"):
            ui(port, "127.0.0.1")
        with pytest.raises(InputError, match="Set PREFECT_SERVER_API_AUTH_STRING"):
            ui(port, "0.0.0.0")
        with (
            settings.environment({own_server.PASSWORD: "ann"}),
            pytest.raises(InputError, match="no password"),
        ):
            ui(port, "127.0.0.1")


def test_ui_names_a_server_that_is_already_there(prefect_server, capsys):
    ui(None, "127.0.0.1")
    assert f"{prefect_server.removesuffix('/api')} (already running" in capsys.readouterr().out


def test_a_restart_does_not_move_an_interval(tmp_path):
    _, weekly = job(tmp_path, serve={"interval": "1w", "timezone": "Europe/Paris"})
    schedule = schedule_of(weekly)
    assert schedule == schedule_of(weekly)
    assert (schedule.interval, f"{schedule.anchor_date:%a %H:%M %Z}") == (timedelta(weeks=1), "Mon 00:00 CET")


def test_serve_runs_the_spec_builds_no_backlog_and_leaves_nothing(fresh_home, tmp_path):
    often = write_spec(tmp_path / "a", loans(), serve={"interval": "2s"})
    weekly = write_spec(
        tmp_path / "b", name="weekly", serve={"cron": "0 6 * * MON", "timezone": "Asia/Tokyo"}
    )
    with serving(often, weekly, "--port", 0, PREFECT_SERVER_API_AUTH_STRING="ann:hunter2") as process:
        said = ""
        while "loans 0001: Completed" not in said:
            line = process.stdout.readline()
            assert line and "Failed" not in line and "Crashed" not in line, said + line
            said += line
        api_url = own_server.lasting_api_url()
        assert httpx.post(f"{api_url}/flow_runs/filter").status_code == 401
        runs = posted(f"{api_url}/flow_runs/filter", auth=("ann", "hunter2"))
        children = psutil.Process(process.pid).children(recursive=True)

        process.send_signal(signal.SIGTERM)
        said += process.communicate(timeout=90)[0]

    assert process.returncode == 0 and all(map(is_gone, children))
    assert f"Prefect UI: {api_url.removesuffix('/api')} " in said
    assert "weekly: next runs at Mon " in said and "06:00:00 JST" in said
    assert "Traceback" not in said and "hunter2" not in said
    assert "Skipped" in {run["state_name"] for run in runs}
    (first,) = (run for run in runs if run["name"] == "loans 0001")
    assert first["parameters"]["spec"] == str(often) and first["parameters"]["scheduled"]
    assert own_server.lasting_api_url() is None
    with closing(sqlite3.connect(fresh_home / "prefect.db")) as database:
        assert database.execute("select paused from deployment").fetchall() == [(1,), (1,)]


def test_a_served_name_is_not_taken_over_and_a_killed_serve_takes_its_run_along(prefect_server, tmp_path):
    def deployment():
        return httpx.get(f"{prefect_server}/deployments/name/hedgerow/contested").json()

    with serving(write_spec(tmp_path / "a", name="contested", serve={"cron": "0 0 1 1 *"})) as process:
        eventually(lambda: deployment().get("status") == "READY")
        with pytest.raises(InputError, match="already being served"):
            serve([job(tmp_path / "b", name="contested", serve=HOURLY)], None, "127.0.0.1")
        # Reading its spec now blocks, so the run can only end by noticing that `serve` has gone.
        (tmp_path / "a" / "loans.yaml").unlink()
        os.mkfifo(tmp_path / "a" / "loans.yaml")
        posted(f"{prefect_server}/deployments/{deployment()['id']}/create_flow_run", {})
        (run,) = eventually(psutil.Process(process.pid).children)
    eventually(lambda: is_gone(run))
    httpx.delete(f"{prefect_server}/deployments/{deployment()['id']}")

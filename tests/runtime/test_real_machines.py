"""Runs on real machines: with a proxy, a dying server, a stop, a busy database and a very wide table."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from urllib.request import proxy_bypass

import httpx
import psutil
import pytest
from pipelines import loans, write_spec
from prefect_server import add_automation
from proxy import refusing_proxy
from waiting import posted

import hedgerow
from hedgerow.cli.terminal import _DOING
from hedgerow.flows.runtime import own_server, settings
from hedgerow.flows.runtime.connection import bypassing_proxy
from hedgerow.flows.runtime.schedules import deployments_of, next_runs, run_deployments
from hedgerow.spec_file import load_job
from hedgerow.workspace.workspace import Workspace

WITH_THIS_AUDIT = """
import os, sys, time, pydantic
from typing import Annotated
import hedgerow.audit.run
from hedgerow.cli import main

def stop_while_saving(*_):
    stop = pydantic.PlainSerializer(lambda _: (os.kill(os.getpid(), {number}), time.sleep(60)))
    pydantic.TypeAdapter(Annotated[int, stop]).dump_json(1)

def never_end(*_):
    sys.modules["hedgerow.flows.runtime.crashes"]._UNWIND_SECONDS = 1
    print("Stuck", file=sys.stderr, flush=True)
    time.sleep(600)

hedgerow.audit.run.run_audit = {audit}
main()
"""


def with_audit(audit, number=0):
    return [sys.executable, "-c", WITH_THIS_AUDIT.format(audit=audit, number=int(number))]


def status_of(spec):
    return Workspace.open(spec.with_suffix(".hedgerow")).record("1").status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "moment"),
    [([sys.executable, "-m", "hedgerow"], "Splitting"), (with_audit("never_end"), "Stuck")],
)
def test_a_run_behind_a_proxy_ends_with_one_message_when_its_server_dies(
    fresh_home, tmp_path, program, moment
):
    line = [*program, "run", write_spec(tmp_path, loans())]
    add_automation(fresh_home)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with (
        refusing_proxy() as (proxied, asked),
        subprocess.Popen(line, env=os.environ | proxied, **pipes) as run,
    ):
        try:
            assert any(moment in said for said in run.stdout)
            [server] = psutil.Process(run.pid).children()
            server.kill()
            run.wait(60)
        finally:
            run.kill()
        said = [text for text in run.stdout if not text.startswith(tuple(_DOING.values()))]
    assert (run.returncode, asked, len(said)) == (1, [], 1), said
    assert said[0].startswith("Error: The Prefect server at http://127.0.0.1:")


def test_only_the_servers_own_port_is_taken_from_the_proxy():
    with refusing_proxy() as (proxied, _), settings.environment(proxied):
        assert bypassing_proxy("https://prefect.invalid/api") == {}
        with settings.environment(bypassing_proxy("http://127.0.0.1:4200/api")):
            places = ["127.0.0.1:4200", "intranet.invalid", "127.0.0.1:8000", "data.invalid"]
            assert [bool(proxy_bypass(place)) for place in places] == [True, True, False, False]


@pytest.mark.slow
def test_a_stop_that_a_library_turns_into_an_error_is_still_a_stop(prefect_server, tmp_path):
    spec = write_spec(tmp_path, loans())
    line = [*with_audit("stop_while_saving", signal.SIGTERM), "run", spec]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert (done.returncode, status_of(spec)) == (-signal.SIGTERM, "interrupted")
    assert "Error" not in done.stderr


def test_quick_run_starts_a_run_while_others_write_to_the_database(prefect_server):
    flow = posted(f"{prefect_server}/flows/", {"name": "clicked"})["id"]
    deployment = posted(f"{prefect_server}/deployments/", {"name": "clicked", "flow_id": flow})["id"]
    done = threading.Event()

    def write():
        with closing(sqlite3.connect(own_server.home() / "prefect.db", timeout=60)) as database:
            while not done.wait(0.05):
                with database:
                    database.execute("update flow set updated = datetime() where name = 'clicked'")
                    time.sleep(0.02)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        url = f"{prefect_server}/deployments/{deployment}/create_flow_run"
        clicks = [httpx.post(url, json={}, timeout=60, trust_env=False).status_code for _ in range(10)]
    finally:
        done.set()
        writer.join()
    assert clicks == [201] * 10
    assert posted(f"{prefect_server}/flow_runs/count", {"flows": {"id": {"any_": [flow]}}}) == 10
    httpx.delete(f"{prefect_server}/flows/{flow}", trust_env=False)


def test_names_too_long_for_prefects_parameters_do_not_stop_a_run(prefect_server, tmp_path):
    table = loans().rename(columns={name: name * 60_000 for name in ("income", "debt")})
    spec = write_spec(tmp_path, data={"source": "loans.parquet"})
    table.to_parquet(tmp_path / "loans.parquet")
    assert hedgerow.run(spec).status == "completed"


def served(folder, **serve):
    spec = write_spec(folder, name=folder.name, serve=serve)
    return deployments_of([(spec, load_job(spec))])


@pytest.mark.slow
def test_an_idle_serve_asks_only_for_due_runs(prefect_server, tmp_path, monkeypatch):
    asked, send = [], httpx.AsyncClient.send

    def counting(client, request, **options):
        asked.append(request.url.path)
        return send(client, request, **options)

    async def idle_for(seconds, deployments):
        stop = threading.Event()
        serving = asyncio.create_task(run_deployments(deployments, stop.is_set))
        while sum(path.endswith("get_scheduled_flow_runs") for path in asked) < 2 and not serving.done():
            await asyncio.sleep(0.1)  # Until the backlog is cleared and the runner has polled.
        asked.clear()
        await asyncio.sleep(seconds)
        idle = list(asked)
        stop.set()
        await serving
        return idle

    monkeypatch.setattr(httpx.AsyncClient, "send", counting)
    monkeypatch.setattr("hedgerow.flows.runtime.schedules.GLANCE_SECONDS", 0.1)
    assert len(asyncio.run(idle_for(2, served(tmp_path, cron="0 0 1 1 *")))) <= 2


@pytest.mark.parametrize(
    ("interval", "zone", "moves"),
    [
        ("6h", "Europe/Paris", True),
        ("1h", "Europe/Paris", False),
        ("1d", "Europe/Paris", False),
        ("6h", "UTC", False),
    ],
)
def test_an_interval_that_daylight_saving_moves_says_so(prefect_server, tmp_path, interval, zone, moves):
    from prefect import get_client

    async def announced(deployment):
        async with get_client() as client:
            said = await next_runs(client, deployment_id := await deployment.aapply())
            await client.delete_deployment(deployment_id)
        return said

    said = asyncio.run(announced(*served(tmp_path, interval=interval, timezone=zone)))
    assert ("move by 60 minutes when the clocks change" in said) == moves

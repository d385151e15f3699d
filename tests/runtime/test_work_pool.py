"""Scheduling from end to end: a cron time, a work pool's worker, and an alert's webhook."""

import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest
from pipelines import loans, write_spec
from waiting import eventually, posted

from hedgerow.flows.runtime import own_server

pytestmark = pytest.mark.slow


@pytest.fixture
def api(fresh_home, monkeypatch):
    """A server with all its services, which the shared one lacks."""
    soon = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}
    with own_server.lasting_server("127.0.0.1", 0, soon) as server:
        server.wait()
        monkeypatch.setenv("PREFECT_API_URL", server.api_url)
        yield server.api_url


@pytest.fixture
def alerts(api):
    """What an automation has sent to a webhook on loopback."""
    bodies = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    kind = httpx.get(f"{api}/block_types/slug/webhook", trust_env=False, timeout=60).json()["id"]
    [schema] = posted(f"{api}/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind]}}})
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        block = {"name": "alarm", "block_type_id": kind, "block_schema_id": schema["id"]}
        block = posted(
            f"{api}/block_documents/", block | {"data": {"url": f"http://127.0.0.1:{server.server_port}"}}
        )
        trigger = {"type": "event", "posture": "Reactive", "expect": ["hedgerow.monitor.alerted"]}
        action = {
            "type": "call-webhook",
            "block_document_id": block["id"],
            "payload": "{{ event.payload.reason }}",
        }
        posted(f"{api}/automations/", {"name": "alarm", "trigger": trigger, "actions": [action]})
        yield bodies
        server.shutdown()


def test_a_cron_time_comes_due_a_work_pool_runs_the_flow_and_a_webhook_hears_its_alert(api, alerts, tmp_path):
    serve = {"predict": {"source": "due.csv", "output": "scores.csv"}, "monitor": True}
    spec = write_spec(tmp_path, loans(), serve=serve)
    loans(400, 1, 1000).query("income > 55").to_csv(tmp_path / "due.csv", index=False)
    line = [
        sys.executable,
        "-m",
        "prefect",
        "worker",
        "start",
        "-p",
        "models",
        "-t",
        "process",
        "--limit",
        "1",
    ]
    with subprocess.Popen(line, cwd=tmp_path) as worker:
        try:
            eventually(lambda: posted(f"{api}/work_pools/filter"), 120)
            deployment = {
                "name": "loans",
                "flow_id": posted(f"{api}/flows/", {"name": "hedgerow"})["id"],
                "entrypoint": "hedgerow.flows.pipeline.pipeline",
                "parameters": {"spec": str(spec), "scheduled": True},
                "schedules": [{"schedule": {"cron": "* * * * *"}, "active": True}],
                "work_pool_name": "models",
                "pull_steps": [],
            }
            posted(f"{api}/deployments/", deployment)
            assert "income" in eventually(lambda: alerts, 300)[0]
            ended = {
                "flow_runs": {"name": {"any_": ["loans 0001"]}, "state": {"name": {"any_": ["Alerted"]}}}
            }
            [run] = eventually(lambda: posted(f"{api}/flow_runs/filter", ended))
        finally:
            # Asked to stop as the next minute's run begins, a worker can wait for ever.
            for process in (parent := psutil.Process(worker.pid), *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    assert (run["auto_scheduled"], run["work_pool_name"]) == (True, "models")
    assert (tmp_path / "scores.csv").exists()

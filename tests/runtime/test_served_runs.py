"""One `serve` behind a password and a proxy: a rejected run, and its retry once the gate is gone."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from pipelines import command_here, loans, write_spec
from proxy import refusing_proxy
from waiting import eventually, posted

pytestmark = pytest.mark.slow

NAME = "churn {eu}"
USER = ("ann", "hunter2")
SERVE = {"cron": "0 0 1 1 *", "predict": {"source": "incoming.csv", "output": "scored.csv"}}


@dataclass
class Served:
    url: str
    spec: Path
    asked_of_proxy: list

    def post(self, route, **body):
        return posted(f"{self.url}/api/{route}", body, auth=USER)

    def get(self, route, auth=USER, **headers):
        return httpx.get(f"{self.url}{route}", auth=auth, headers=headers, trust_env=False)

    def run(self, number):
        named = {"name": {"any_": [f"{NAME} {number}"]}}
        return next(iter(self.post("flow_runs/filter", flow_runs=named)), {"state": {"message": ""}})

    def logs(self, number):
        return self.post("logs/filter", logs={"flow_run_id": {"any_": [self.run(number)["id"]]}})

    def report_route(self, number):
        return f"/api/hedgerow/reports/{self.run(number)['id']}/{number}"


@pytest.fixture(scope="module")
def served(migrated_database, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("home")
    shutil.copy(migrated_database, home / "prefect.db")
    spec = write_spec(folder, loans(), name=NAME, serve=SERVE, review={"gates": {"roc_auc": {"min": 0.99}}})
    loans(5).drop(columns=["income", "debt"]).to_csv(folder / "incoming.csv", index=False)
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"} | {
        "HEDGEROW_HOME": str(home),
        "PREFECT_SERVER_API_AUTH_STRING": ":".join(USER),
        "PREFECT_FLOWS_DEFAULT_RETRIES": "2",
        "PREFECT_TASKS_DEFAULT_RETRIES": "2",
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    }
    line = [sys.executable, "-m", "hedgerow", "serve", spec, "--port", "0"]
    with (
        refusing_proxy() as (proxied, asked),
        subprocess.Popen(line, env=environment | proxied, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            it = Served(process.stdout.readline().split()[2], spec, asked)
            assert "next runs" in process.stdout.readline()
            [deployment] = it.post("deployments/filter")
            first = it.post(f"deployments/{deployment['id']}/create_flow_run")["id"]
            assert f"{NAME} 0001: Rejected" in process.stdout.readline()
            eventually(lambda: "Finished in state Rejected" in str(it.logs("0001")))
            it.first_logs = it.logs("0001")
            write_spec(folder, name=NAME, serve=SERVE)
            retry = {"type": "SCHEDULED", "name": "AwaitingRetry"}  # What the UI's button sends.
            it.post(f"flow_runs/{first}/set_state", state=retry, force=True)
            eventually(lambda: "Its retry" in (it.run("0001")["state"]["message"] or ""), 240)
            yield it
        finally:
            process.terminate()


def test_loopback_calls_keep_away_from_the_proxy(served):
    assert served.asked_of_proxy == []


def test_a_rejection_logs_its_reason_and_each_steps_result(served):
    errors = [log["message"] for log in served.first_logs if log["level"] >= 40]
    assert errors and all("review.gates.roc_auc.min" in error and len(error) < 500 for error in errors)
    said = " ".join(log["message"] for log in served.first_logs)
    assert "Traceback" not in said and "Completed()" not in said
    assert all(result in said for result in ("Read 400 rows.", "240 train", "Tried 1 candidate."))


def test_a_retry_and_its_rejection_both_stay_and_default_retries_add_no_run(served):
    first, second = served.run("0001"), served.run("0002")
    assert first["state_name"] == "Rejected" and "review.gates.roc_auc.min" in first["state"]["message"]
    assert second["id"] != first["id"] and second["state_name"] == "PredictFailed"
    assert sorted(os.listdir(served.spec.with_suffix(".hedgerow") / "runs")) == ["0001", "0002"]


def test_the_state_gives_the_score_and_a_failed_predict(served):
    state = served.run("0002")["state"]
    assert state["name"] == "PredictFailed"
    assert "Test ROC AUC: 0." in state["message"] and "income" in state["message"]
    eventually(lambda: "Finished in state PredictFailed" in str(served.logs("0002")))
    assert "Traceback" not in str(served.logs("0002"))


def test_the_score_links_to_the_report(served, page):
    from playwright.sync_api import expect

    ours = {"flow_run_id": {"any_": [served.run("0002")["id"]]}, "key": {"like_": "-score"}}
    [score] = served.post("artifacts/filter", artifacts=ours)
    page = page.context.browser.new_page(http_credentials={"username": USER[0], "password": USER[1]})
    page.set_default_timeout(90_000)
    page.goto(f"{served.url}/v2/")
    page.locator("input[type=password]").fill(":".join(USER))
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Runs", exact=True).wait_for()
    page.goto(f"{served.url}/v2/artifacts/artifact/{score['id']}")
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(NAME, timeout=90_000)
    assert page.url == served.url + served.report_route("0002")


def test_reports_are_guarded_and_nothing_else_is_served(served):
    route = served.report_route("0002")
    report = served.spec.with_suffix(".hedgerow") / "runs/0002/report/report.html"
    answer = served.get(route)
    assert answer.content == report.read_bytes() and "sandbox" in answer.headers["content-security-policy"]
    assert served.get(route, auth=None).status_code == served.get(route, ("ann", "no")).status_code == 401
    assert served.get(route, origin="http://other.invalid").status_code == 403
    for other in (f"{route}/run.json", f"{route[:-4]}0001", f"{route[:-4]}..%2Fledger%2Fledger.json"):
        assert served.get(other).status_code == 404


def test_a_pruned_report_says_so(served):
    assert served.get(served.report_route("0001")).status_code == 200
    workspace = served.spec.with_suffix(".hedgerow")
    backup = shutil.copytree(workspace / "runs/0001", served.spec.with_name("backup"))
    command_here("prune", served.spec, "--keep", 1)
    answer = served.get(served.report_route("0001"))
    backup.rename(workspace / "runs/0001")
    assert (answer.status_code, answer.text) == (410, "Run 0001 has been pruned, and its report with it.")

"""What the Prefect UI says of a run that alerts, waits for sign-off or is retried."""

import httpx
import pandas as pd
import pytest
from pipelines import command_here, loans, write_spec
from prefect.client.orchestration import get_client
from prefect.flow_engine import run_flow
from prefect.states import Pending
from waiting import eventually, posted

import hedgerow
from hedgerow.flows.pipeline import pipeline
from hedgerow.flows.runtime import own_server
from hedgerow.flows.scoring import scoring

pytestmark = pytest.mark.slow


def latest(server, key):
    return posted(
        f"{server}/artifacts/filter", {"artifacts": {"key": {"any_": [key]}}, "sort": "CREATED_DESC"}
    )[0]


def state_of(server, record):
    return posted(f"{server}/flow_runs/filter", {"flow_runs": {"id": {"any_": [record.flow_run]}}})[0][
        "state"
    ]


def test_a_scheduled_run_that_alerts_is_red_and_links_to_the_page(prefect_server, tmp_path):
    hedgerow.run(spec := write_spec(tmp_path, loans(), name="alarmed"))
    loans(400, 1, 1000).query("income > 55").to_csv(tmp_path / "due.csv", index=False)
    serve = {"predict": {"source": "due.csv", "output": "scores.csv"}, "monitor": True}
    write_spec(tmp_path, name="alarmed", serve=serve)
    state = pipeline(str(spec), scheduled=True, return_state=True)
    assert (state.name, state.is_failed(), '"income"' in state.message) == ("Alerted", True, True)
    assert len(pd.read_csv(tmp_path / "scores.csv")) > 100
    link = latest(prefect_server, "alarmed-live-score")["data"].partition("](/api")[2].partition(")")[0]
    assert "Written on" in httpx.get(prefect_server + link, trust_env=False).text


def test_scoring_with_a_warning_is_red_without_monitoring(prefect_server, tmp_path):
    serve = {"predict": {"source": "due.csv", "output": "scores.csv"}}
    spec = write_spec(tmp_path, loans(), name="doubted", serve=serve)
    # Too few to be refused.
    loans(25, 1, 1000).assign(income=None).to_csv(tmp_path / "due.csv", index=False)
    state = pipeline(str(spec), scheduled=True, return_state=True)
    assert (state.name, state.is_failed(), '"income" is blank' in state.message) == ("Alerted", True, True)
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 25
    loans(25, 2, 2000).astype({"income": "str"}).assign(income="lots").to_csv(
        tmp_path / "due.csv", index=False
    )
    state = scoring(str(spec), return_state=True)
    assert (state.name, "got no prediction" in state.message) == ("Alerted", True)
    loans(25, 3, 3000).to_csv(tmp_path / "due.csv", index=False)
    assert scoring(str(spec), return_state=True).is_completed()


def test_a_run_waits_for_sign_off_in_a_state_of_its_own_until_it_is_promoted(prefect_server, tmp_path):
    record = hedgerow.run(spec := write_spec(tmp_path, loans(), name="signed", review={"promote": "manual"}))
    state, command = state_of(prefect_server, record), "--run 0001 --by NAME"
    assert (state["type"], state["name"], command in state["message"]) == (
        "CANCELLED",
        "AwaitingSignOff",
        True,
    )
    assert command in record.artifacts["report"].read_text()
    named = {"filter": {"event": {"name": ["hedgerow.run.awaiting-sign-off"]}}}
    eventually(lambda: posted(f"{prefect_server}/events/filter", named)["events"])
    assert command_here("promote", spec, "--run", 1, "--by", "Model risk").stderr == ""
    assert (
        "Run 0001 is the champion. By Model risk" in latest(prefect_server, "signed-champion")["description"]
    )
    assert state_of(prefect_server, record)["name"] == "SignedOff"


def test_a_retry_leaves_the_failure_where_it_was(prefect_server, tmp_path):
    spec = write_spec(tmp_path, loans().drop(columns="outcome"), name="retried")
    failed = pipeline(str(spec), return_state=True).state_details.flow_run_id
    write_spec(tmp_path, loans(), name="retried")
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(failed, Pending(), force=True)
        run_flow(pipeline, client.read_flow_run(failed), {"spec": str(spec)}, return_type="state")
        again = client.read_flow_run(failed)
    assert (again.name, again.state_name) == ("retried 0001", "Failed")
    assert "ended Completed" in again.state.message


def test_a_promotion_with_no_server_up_is_there_when_the_ui_starts(fresh_home, tmp_path):
    record = hedgerow.run(spec := write_spec(tmp_path, loans(), name="offline", review={"promote": "manual"}))
    assert command_here("promote", spec, "--run", 1, "--by", "Model risk").stderr == ""
    with own_server.lasting_server("127.0.0.1", 0, {}) as server:
        server.wait()
        assert state_of(server.api_url, record)["name"] == "SignedOff"
        assert "By Model risk" in latest(server.api_url, "offline-champion")["description"]

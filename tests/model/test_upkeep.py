"""What follows a scheduled run: scoring new files, and pruning."""

import os
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from model.making import client_model, clients, spec_with
from pipelines import command_here

from hedgerow.errors import InputError
from hedgerow.serving.scheduled import score_as_asked
from hedgerow.spec_file import load_job
from hedgerow.workspace.workspace import Workspace


@pytest.fixture
def served(tmp_path):
    def serve(*models, output="scored/{run}.parquet", **options):
        asked = {"predict": {"source": "incoming/*.csv", "output": output}, "keep": 1}
        spec = spec_with(tmp_path, *models, serve=asked, **options)
        job = load_job(spec)
        workspace = Workspace.open(job.workspace)

        def arrive(name, table):
            (tmp_path / "incoming").mkdir(exist_ok=True)
            table.to_csv(tmp_path / "incoming" / name, index=False)

        def score(run):
            """The log, and the rows of each file in this run's output."""
            log = list(score_as_asked(job, workspace, run))
            path = tmp_path / output.replace("{run}", run)
            read = pd.read_csv if path.suffix == ".csv" else pd.read_parquet
            return log, read(path)["_source"].value_counts().to_dict() if path.exists() else None

        return SimpleNamespace(spec=spec, workspace=workspace, arrive=arrive, score=score)

    return serve


def test_a_file_is_scored_once_for_each_content_and_model(served, tmp_path):
    it = served(client_model(), client_model(), client_model(2, ("linear",)))
    assert it.score("a") == (["Nothing was scored: no file matches incoming/*.csv."], None)
    it.arrive("1.csv", clients(rows=4).drop(columns="id"))
    it.arrive("2.csv", clients(rows=3))
    it.arrive("3.csv", clients(rows=3)[:0])
    assert it.score("b")[1] == {"1.csv": 4, "2.csv": 3}
    scores = pd.read_parquet(tmp_path / "scored/b.parquet")
    assert scores["_row"].tolist() == [1, 2, 3, 4, 1, 2, 3]
    assert scores["id"].dropna().tolist() == ["0000", "0001", "0002"]
    command_here("promote", it.spec, "--run", 2)
    assert it.score("c")[1] is None
    it.arrive("2.csv", clients(rows=5))
    assert it.score("d")[1] == {"2.csv": 5}
    command_here("promote", it.spec, "--run", 3)
    assert it.score("e")[1] == {"1.csv": 4, "2.csv": 5}


def test_without_a_champion_nothing_is_scored(served):
    it = served(client_model(), status="rejected")
    it.arrive("1.csv", clients(rows=4))
    assert it.score("a") == (["Nothing was scored: there is no champion yet."], None)


def test_an_output_that_is_replaced_holds_every_file(served):
    it = served(client_model(), output="scores.csv")
    it.arrive("1.csv", clients(rows=4))
    it.score("a")
    it.arrive("2.csv", clients(rows=3))
    assert it.score("b")[1] == {"1.csv": 4, "2.csv": 3}


def test_a_bad_file_stops_no_other_and_is_tried_again(served):
    it = served(client_model())
    it.arrive("1.csv", clients(rows=4).drop(columns="age"))
    it.arrive("2.csv", clients(rows=3))
    for run, scored in (("a", {"2.csv": 3}), ("b", None)):
        log, found = it.score(run)
        assert isinstance(log[0], InputError)
        assert found == scored
    it.arrive("1.csv", clients(rows=4))
    assert it.score("c")[1] == {"1.csv": 4}


@pytest.mark.parametrize("during", ["writing the scores", "noting the files"])
def test_a_crash_skips_no_file(served, monkeypatch, during):
    it = served(client_model())
    it.arrive("1.csv", clients(rows=4))

    replace, doomed = os.replace, "a.parquet" if during == "writing the scores" else "scored.json"

    def crash(draft, path):
        if Path(path).name == doomed:
            raise KeyboardInterrupt
        replace(draft, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", crash)
        it.score("a")
    assert it.score("b")[1] == {"1.csv": 4}


def test_a_failure_is_shown_and_hides_neither_the_runs_error_nor_the_pruning(
    served, prefect_server, tmp_path
):
    from prefect.client.orchestration import get_client
    from waiting import eventually

    from hedgerow.flows.pipeline import pipeline

    it = served(client_model(), client_model(), name="upkeep")
    it.arrive("1.csv", clients(rows=4).drop(columns="age"))
    it.arrive("2.csv", clients(rows=3))
    with pytest.raises(InputError, match="weeks"):
        pipeline(str(it.spec), scheduled=True)
    assert len(pd.read_parquet(tmp_path / "scored/0003.parquet")) == 3
    assert it.workspace.run_ids() == ["0001", "0003"]

    with get_client(sync_client=True) as client:

        def shown():
            ours = {"flow_runs": {"id": {"any_": [it.workspace.record("3").flow_run]}}}
            tasks = client.request("POST", "/task_runs/filter", json=ours).json()
            return {("predict", "Failed"), ("prune", "Completed")} <= {
                (t["name"], t["state_name"]) for t in tasks
            }

        def events():
            named = {"filter": {"event": {"name": ["hedgerow.run.predict-failed"]}}}
            return client.request("POST", "/events/filter", json=named).json()["events"]

        eventually(shown)
        eventually(events)
        assert '1.csv: lacks "age"' in events()[0]["payload"]["reason"]

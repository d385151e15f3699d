"""A table that grows, drifts and is once corrupt, retrained every week."""

import numpy as np
import pandas as pd
import pytest
from pipelines import artifact, command_here, kinds, loans, write_spec

import hedgerow
from hedgerow.workspace.workspace import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_server")]

LINEAR = {
    "families": ["linear"],
    "folds": "holdout",
    "linear": {"l2": [0.01], "schedule": ["cosine"], "epochs": 15},
}


def test_ten_weeks(tmp_path):
    spec = write_spec(tmp_path, data={"source": "week*.csv", "columns": {"debt": {"min": 0}}}, search=LINEAR)
    fitted, records = set(), {}
    for week in range(1, 11):
        rows = loans(200, seed=week, first_id=200 * week)
        rows["income"] += 15 * (week >= 8)
        rows.loc[:30, "region"] = "west" if week == 9 else rows["region"]
        path = tmp_path / f"week{week}.csv"
        if week == 5:
            rows.assign(debt=np.where(rows.index < 30, -1, rows["debt"])).to_csv(path, index=False)
            with pytest.raises(hedgerow.InputError, match="new rows"):
                hedgerow.run(spec)
            workspace = Workspace.open(tmp_path / "loans.hedgerow")
            assert (workspace.record("5").status, workspace.ledger.champion()) == ("failed", "0004")
            rows.to_csv(path, index=False)
            continue
        rows.to_csv(path, index=False)
        records[week] = record = hedgerow.run(spec)
        parts = artifact(record, "assignments").set_index("_key")["part"]
        assert fitted.isdisjoint(parts.index[parts == "test"])
        fitted |= set(parts.index[parts != "test"])
        assert (record.status, record.champion, record.test.specs) == ("completed", record.run, 1)
        assert (record.rows.read, record.rows.test) == (200 * week, 40 * week)

    assert [records[week].changes.added for week in (2, 6, 10)] == [200, 400, 200]
    assert min(week for week, record in records.items() if "drift" in kinds(record)) == 8
    assert [column.column for column in records[8].changes.drift if column.drifted] == ["income"]
    assert records[9].changes.new_categories == {"region": ("west",)}
    assert records[10].changes.champion_on_new_rows > 0.7
    assert "no_new_rows" not in kinds(records[10])

    assert command_here("promote", spec, "--run", "3").returncode == 0
    assert "Deleted 7 runs" in command_here("prune", spec, "--keep", "2").stdout
    assert workspace.run_ids() == ["0003", "0009", "0010"]
    assert (workspace.ledger.promotions[-1].by, len(workspace.ledger.looks)) == ("hand", 9)
    idle = hedgerow.run(spec)
    assert "no_new_rows" in kinds(idle)
    assert (idle.run, idle.changes.since, idle.test.look) == ("0011", "0003", 9)
    assert [one.run for one in workspace.history()] == [f"{run:04d}" for run in range(11, 0, -1)]
    assert ">0001<" in idle.artifacts["report"].read_text()
    against_the_champion = ("check_feed", "review", "report")
    assert {step.state for step in idle.steps if step.name not in against_the_champion} == {"cached"}


def test_a_worse_model_and_a_new_leak_are_rejected_and_the_champion_stays(tmp_path):
    table = loans(600)
    hedgerow.run(write_spec(tmp_path, table, search=LINEAR))
    table = pd.concat([table.iloc[5:], loans(1000, 1, 600)], ignore_index=True)
    table.loc[:2, "debt"] += 1
    worse = hedgerow.run(
        write_spec(
            tmp_path,
            table,
            search=LINEAR
            | {"linear": LINEAR["linear"] | {"epochs": 1, "learning_rate": 1e-9}, "metric": "log_loss"},
        )
    )
    worse_rows = len(artifact(worse, "assignments").query("part == 'validation' and first_run == '0002'"))
    assert (worse.status, worse.champion, worse.test) == ("rejected", "0001", None)
    assert (worse.changes.comparison.verdict, worse.changes.comparison.rows) == ("worse", worse_rows)
    assert (worse.changes.added, worse.changes.edited, worse.changes.removed) == (1000, 3, 5)

    table["written_off"] = (table["outcome"] == "bad") * table["debt"]
    leaky = hedgerow.run(write_spec(tmp_path, table, search=LINEAR))
    assert [(cure.kind, cure.columns) for cure in leaky.cures] == [("target_leak", ("written_off",))]
    assert leaky.changes.new_columns == ("written_off",)

    allowed = hedgerow.run(
        write_spec(tmp_path, search=LINEAR, audit={"allow_leaks": {"written_off": "known"}})
    )
    assert allowed.champion == allowed.run
    table = pd.concat(
        [table, loans(400, 2, 2000).assign(written_off=lambda new: (new["outcome"] == "bad") * 9.0)]
    )
    honest = hedgerow.run(
        write_spec(tmp_path, table, {"ignore": ["customer", "opened", "written_off"]}, search=LINEAR)
    )
    assert honest.status == "completed", "a champion that leans on a leak must not win for ever"
    assert "written_off" in honest.changes.comparison.message

"""A step's arguments are its cache key, so the cache never changes a result."""

import re
import shutil
import tomllib
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pipelines import ONE_TREE, loans, spec_keys, states

import hedgerow
from hedgerow.flows.steps import started, train
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.spec_file import load_job
from hedgerow.tasks.audit import audit
from hedgerow.tasks.ingest import Place
from hedgerow.tasks.split import Context
from hedgerow.workspace.store import load
from hedgerow.workspace.versions import library_versions

PAYMENTS = {"source": "payments.csv", "key": "customer", "time": "paid", "windows": ["30d"]}
DATA = {
    "source": "loans.csv",
    "target": "outcome",
    "id": "id",
    "ignore": ["customer", "opened", "own", "late"],
}
PLAIN = {"workspace": "runs", "data": DATA, "search": ONE_TREE}
DATED = {"data.as_of": "opened"}
BY_TIME = {"split.time": "opened"}
OTHER_TARGET = {"data.ignore": ["customer", "opened", "own"], "data.features": ["income", "region"]}
COUNTS = OTHER_TARGET | {"data.target": "late", "data.task": "regression"}
LEAKING = {"data.ignore": ["customer", "opened", "own"]}
SWAPPED = ["id", "customer", "opened", "debt", "income", "region", "outcome", "own", "late"]
WITH_PAYMENTS = DATED | {"data.related": {"payments": PAYMENTS}}
MONTHLY, PAYS = (
    {"of": "payments", "every": "1mo"},
    {"of": "payments", "within": "20d", "value": "count(*) > 0"},
)
FROM_EVENTS = {
    "data": {"target": "pays", "related": {"payments": PAYMENTS}},
    "data.snapshots": MONTHLY,
    "data.outcome": PAYS,
}


def only(family, **grid):
    return {"search": {"effort": "quick", "folds": "holdout", "families": [family], family: grid}}


CHANGES = {
    # key: another value, and the keys that both specs need before it means anything
    "name": ("other", {}),
    "seed": (1, {"search.folds": 2}),
    "data.source": ("fewer.csv", {}),
    "data.target": ("late", OTHER_TARGET),
    "data.task": ("classification", COUNTS | only("linear")),
    "data.positive": ("good", {}),
    "data.id": (None, {}),
    "data.weight": ("debt", {}),
    "data.as_of": ("opened", {}),
    "data.outcome_after": ("20d", DATED),
    "data.complete_until": ("2024-06-01", DATED | {"data.outcome_after": "20d"}),
    "data.snapshots": (MONTHLY | {"every": "2w"}, FROM_EVENTS),
    "data.outcome": (PAYS | {"within": "10d"}, FROM_EVENTS),
    "data.exposure": ("debt", COUNTS | only("linear")),
    "data.ignore": ([*DATA["ignore"], "debt"], {}),
    "data.features": (["income"], {}),
    "data.where": ("income > 35", {}),
    "data.derive": ({"burden": "debt / income"}, {}),
    "data.related": ({"payments": PAYMENTS | {"windows": ["90d"]}}, WITH_PAYMENTS),
    "data.missing": (["east"], {}),
    "data.read": ({"names": SWAPPED, "header_row": 1}, {}),
    "data.columns": ({"debt": {"max": 30}}, {}),
    "data.max_quarantined": (0, {"data.columns": {"debt": {"max": 25}}}),
    "split.validation": (0.3, {}),
    "split.test": (0.3, {}),
    "split.seed": (1, {}),
    "split.group": ("customer", {}),
    "split.time": ("opened", {}),
    "split.gap": ("5d", BY_TIME),
    "split.validation_from": ("2024-04-01", BY_TIME),
    "split.test_from": ("2024-07-01", BY_TIME),
    "split.column": ("own", {}),
    "split.copies": ("together", {"data.features": ["region"]}),
    "split.oversampled": ({"classes": ["bad"]}, {}),
    "audit.scoring_rows": ("fewer.csv", {}),
    "audit.drop": (["outliers"], {}),
    "audit.allow_leaks": ({"late": "It is known"}, LEAKING),
    "audit.accept": ({"target_leak": "It is known"}, LEAKING),
    "search.families": (["linear"], {"search.effort": "quick"}),
    "search.effort": ("standard", {"search.effort": "quick", "search.tree": {"max_depth": [2]}}),
    "search.metric": ("log_loss", {}),
    "search.select": ("simplest", {}),
    "search.folds": (2, {}),
    "search.tree": (ONE_TREE["tree"] | {"max_depth": [1]}, {}),
    "search.linear": ({"epochs": 5}, only("linear")),
    "search.boosted": ({"max_depth": [1], "rounds": 5}, only("boosted", max_depth=[2], rounds=5)),
    "search.scorecard": ({"max_columns": [1]}, only("scorecard")),
    "search.additive": ({"smoothing": [50]}, only("additive")),
    "decision.costs": ({"false_negative": 4}, {}),
    "decision.cutoff": (0.3, {}),
    "decision.flag_share": (0.1, {}),
    "decision.points": ({"base": 500}, {}),
    "decision.cutoff_points": (500, {}),
    "decision.favourable": ("bad", {"evaluate.segments": ["region"]}),
    "decision.rules": ([{"when": "late = 1", "then": "bad", "reason": "Late"}], {}),
    "evaluate.benchmark": ("debt", {}),
    "decision.calibrate": (True, {}),
    "review.gates": ({"roc_auc": {"min": 0.99}}, {}),
    "review.promote": ("manual", {}),
    "evaluate.segments": (["region"], {}),
    "evaluate.refit": (False, BY_TIME),
    "evaluate.backtest": (1, BY_TIME),
    "evaluate.max_specs": (1, {}),
    "serve.cron": ("0 6 * * *", {}),
    "serve.interval": ("1d", {}),
    "serve.timezone": ("Europe/Paris", {}),
    "serve.keep": (2, {}),
    "serve.predict": ({"source": "in/*.csv", "output": "out.csv"}, {}),
    "serve.monitor": (True, {}),
}  # fmt: skip
NO_OTHER_RUN = {"format", "workspace", "search.dask"}
"""One has a single value, one leaves the cache behind, and the Dask tests hold the last to the same model."""


def write(folder, keys):
    spec = deepcopy(PLAIN)
    for key, value in keys.items():
        section, _, name = key.rpartition(".")
        (spec.setdefault(section, {}) if section else spec)[name] = deepcopy(value)
    (folder / "loans.yaml").write_text(yaml.safe_dump(spec))
    return folder / "loans.yaml"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A folder whose cache holds a run of the plain spec."""
    folder, rng = tmp_path_factory.mktemp("plain"), np.random.default_rng(0)
    table = loans(200).assign(own=np.tile(["train", "train", "train", "validation", "test"], 40))
    table["late"] = (table["outcome"] == "bad").astype(int)
    table.to_csv(folder / "loans.csv", index=False)
    table[:180].to_csv(folder / "fewer.csv", index=False)
    paid = table["opened"] - pd.to_timedelta(rng.integers(1, 120, 200), unit="D")
    table[["customer"]].assign(paid=paid, amount=rng.gamma(2, 9, 200)).to_csv(
        folder / "payments.csv", index=False
    )
    hedgerow.run(write(folder, {}))
    return folder


def outcome(spec, **options):
    try:
        record = hedgerow.run(spec, **options)
    except hedgerow.InputError as error:
        return str(error)
    return record.model_dump(exclude={"steps", "started", "artifacts", "flow_run"}) | {
        "digests": record.digests | {"report": ""}
    }


def test_every_key_of_the_spec_has_a_change():
    assert set(spec_keys()) == CHANGES.keys() | NO_OTHER_RUN


@pytest.mark.slow
@pytest.mark.parametrize("key", CHANGES)
def test_after_a_change_to_any_one_key_a_cached_run_equals_a_fresh_one(key, plain, tmp_path):
    value, needs = CHANGES[key]
    before = shutil.copytree(plain, tmp_path / "before")
    if needs:
        shutil.rmtree(before / "runs")
        hedgerow.run(write(before, needs))
    folders = [shutil.copytree(before, tmp_path / name / "here") for name in ("cached", "fresh")]
    if key.startswith("split.") or key in ("data.id", "data.target", "data.task", "data.outcome"):
        for folder in folders:  # These need a new split, which a first run has, with the same cache keys.
            for name in ("ledger", "split", "runs"):
                shutil.rmtree(folder / "runs" / name)
            shutil.move(folder / "runs", folder / "kept")
            with started(load_job(write(folder, {}))):
                for name in ("store", "cache"):
                    shutil.copytree(folder / "kept" / name, folder / "runs" / name, dirs_exist_ok=True)
            shutil.rmtree(folder / "kept")
    cached, fresh = (write(folder, needs | {key: value}) for folder in folders)
    found = outcome(cached)
    assert found == outcome(fresh, no_cache=True)
    assert isinstance(found, str) == (key == "data.max_quarantined")


def test_a_key_that_no_step_reads_leaves_every_step_cached(plain, tmp_path):
    folder = shutil.copytree(plain, tmp_path / "moved")
    record = hedgerow.run(write(folder, {"review.promote": "manual", "serve.keep": 3}))
    assert {name for name, state in states(record).items() if state != "cached"} <= {"report"}


def test_a_step_can_run_twice_in_one_run_and_both_results_are_kept(plain, tmp_path):
    folder = shutil.copytree(plain, tmp_path / "moved")
    with started(load_job(folder / "loans.yaml")) as run:
        train(run, Place(folder), no_test=True)
        files, problem = run.files, load(run.files["problem"], Problem)
        context = Context(**{name: files[name] for name in Context.model_fields})
        again = run.do(audit, files["train"], problem.without(("income",)), context, AuditSpec(), 0)
        run.finish()
    record = run.workspace.record(run.id)
    assert [step.name for step in record.steps].count("audit") == 2
    kept = [run.workspace.artifact(record, name) for name in ("audit.1/row_audit", "row_audit")]
    assert [file.digest for file in kept] == [files["row_audit"].digest, again.rows.digest]
    assert kept[0].digest != kept[1].digest
    assert [file.path.parent.name for file in kept] == ["audit.1", "audit"]


def test_the_key_holds_the_version_of_every_library_that_can_shape_a_result():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    plumbing = {"aiohttp", "filelock", "httpx", "rich", "starlette", "typer", "uvicorn"}
    assert {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]} - plumbing <= set(
        library_versions()
    )

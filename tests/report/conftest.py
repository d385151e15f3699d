"""Real runs of several kinds, each made once, whichever test process asks first."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from pipelines import EVERY_FAMILY, ONE_TREE, loans, write_spec
from prefect_server import SCRATCH
from pydantic import TypeAdapter

import hedgerow
from hedgerow.schemas.run import RunRecord

RECORDS = TypeAdapter(RunRecord | tuple[RunRecord, ...])


def made_once(make):
    """A fixture for the records that `make` gives for an empty folder."""

    @pytest.fixture(scope="session", name=make.__name__)
    def fixture():
        kept = SCRATCH / f"{make.__name__}.json"
        with FileLock(kept.with_suffix(".lock")):
            if not kept.exists():
                kept.write_bytes(RECORDS.dump_json(make(Path(tempfile.mkdtemp(dir=SCRATCH)))))
        return RECORDS.validate_json(kept.read_bytes())

    return fixture


@made_once
def weeks(folder):
    """A run with every family, a second after poorer applicants arrived, and one that a gate rejects."""
    table = loans(600)
    table.loc[:2, "debt"] = -1
    arrived = loans(400, seed=1, first_id=600).assign(income=lambda rows: rows["income"] - 15)
    sections = {
        "data": {"columns": {"debt": {"min": 0}}, "ignore": ["opened"]},
        "split": {"group": "customer"},
        "decision": {"costs": {"false_negative": 4}},
    }
    search = EVERY_FAMILY | {
        "tree": {"max_depth": [1, 3, 4, 5, 12], "min_leaf": [1, 20]},
        "linear": {"epochs": 10, "l2": 0.01, "learning_rate": [1, 1e4], "schedule": ["cosine", "constant"]},
        "boosted": {"max_depth": [2, 3], "rounds": 15, "schedule": ["constant", "cosine"]},
    }
    first = hedgerow.run(write_spec(folder, table, search=search, **sections))
    search = {"families": "linear", "folds": "holdout", "linear": {"epochs": 20, "l2": 0.01}}
    second = hedgerow.run(write_spec(folder, pd.concat([table, arrived]), search=search, **sections))
    gates = {"gates": {"roc_auc": {"min": 0.99}, "log_loss": {"max": 9}}}
    return first, second, hedgerow.run(write_spec(folder, review=gates, **sections))


@made_once
def regression(folder):
    """Split by time, and so strong that a column looks like a leak."""
    table = loans(400).assign(outcome=lambda rows: 3_000 * rows["income"] + 10 * rows["debt"])
    search = {
        "families": "linear",
        "folds": "holdout",
        "linear": {"epochs": 20, "loss": ["squared", "huber"]},
    }
    data = {"ignore": ["customer"]}
    split, audit = {"time": "opened", "gap": "5d"}, {"accept": {"target_leak": "it is a tariff"}}
    return hedgerow.run(write_spec(folder, table, data, search=search, split=split, audit=audit))


@made_once
def awkward(folder):
    """80 columns and 15 classes, all with long names full of markup."""
    markup = "<script>document.title='run'</script><img src=x>\"'&amp;{{7*7}}$\\frac$地域" + "_long" * 12
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(450, 78)).round(2)).add_suffix(markup)
    kind = rng.integers(0, 3, len(table))
    table[f"kind{markup}"] = [f"{k}{markup}" for k in kind]
    table[f"y{markup}"] = [f"c{k}{markup}" for k in 5 * kind + pd.qcut(table.iloc[:, 0], 5, labels=False)]
    search = ONE_TREE | {"tree": {"max_depth": [2, 5], "min_leaf": [3]}}
    spec = {"name": markup, "data": {"target": f"y{markup}"}, "search": search}
    return hedgerow.run(spec | {"workspace": str(folder)}, table)


@made_once
def card(folder):
    """A scorecard with all that a validator asks for, and a bin of many long names."""
    table = loans(600)
    table["region"] += [f"_of_the_river_{number % 9}" for number in range(600)]
    decision = {
        "rules": [{"when": "debt > 25", "then": "bad", "reason": "Too much debt"}],
        "cutoff_points": 500,
    }
    search, evaluate = (
        {"families": "scorecard", "folds": "holdout"},
        {"benchmark": "debt", "segments": "region"},
    )
    return hedgerow.run(write_spec(folder, table, search=search, decision=decision, evaluate=evaluate))


@made_once
def ten_loans(folder):
    shutil.copytree(files("hedgerow.examples") / "loans", folder, dirs_exist_ok=True)
    return hedgerow.run(folder / "loans.yaml")

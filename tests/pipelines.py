"""Small tables, quick specs and the command line, for tests that run the whole pipeline."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import BaseModel

from hedgerow.cli import main
from hedgerow.schemas.spec import Spec

ONE_TREE = {
    "families": ["tree"],
    "folds": "holdout",
    "tree": {"max_depth": [3], "min_leaf": [10], "criterion": ["gini"], "splits": ["binary"]},
}
EVERY_FAMILY = {
    "effort": "quick",
    "folds": "holdout",
    "tree": {"max_depth": [2, 4]},
    "linear": {"epochs": 10},
    "boosted": {"max_depth": [2], "rounds": 15},
}


def loans(rows=400, seed=0, first_id=0):
    """Loans whose outcome follows income, debt and region, opened one a day by 100 customers."""
    rng = np.random.default_rng(seed)
    ids = np.arange(first_id, first_id + rows)
    table = pd.DataFrame(
        {
            "id": [f"L{number:05d}" for number in ids],
            "customer": [f"C{number}" for number in ids // 4],
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(ids, unit="D"),
            "income": rng.normal(50, 12, rows).round(2),
            "debt": rng.gamma(2, 5, rows).round(2),
            "region": rng.choice(["north", "south", "east"], rows),
        }
    )
    risk = (50 - table["income"]) / 8 + (table["debt"] - 10) / 6 + (table["region"] == "east") - 1
    return table.assign(outcome=np.where(rng.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good"))


def write_spec(folder, table=None, data=None, **sections):
    """Writes loans.yaml, and loans.csv if a table is given. Gives the spec's path."""
    folder.mkdir(parents=True, exist_ok=True)
    if table is not None:
        table.to_csv(folder / "loans.csv", index=False)
    usual = {"source": "loans.csv", "target": "outcome", "id": "id", "ignore": ["customer", "opened"]}
    spec = {"data": usual | (data or {}), "search": ONE_TREE} | sections
    (folder / "loans.yaml").write_text(yaml.safe_dump(spec))
    return folder / "loans.yaml"


def command(*arguments, **options):
    """Runs the real command line."""
    line = [sys.executable, "-m", "hedgerow", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, check=False, **options)


def command_here(*arguments):
    """The same in this process, which spares the imports."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.object(sys, "argv", ["hedgerow", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    printed = (stream.buffer.getvalue().decode() for stream in (out, err))
    return subprocess.CompletedProcess(arguments, ended.value.code, *printed)


def artifact(record, name):
    return pd.read_parquet(record.artifacts[name])


def kinds(record):
    return {finding.kind for finding in record.findings}


def states(record):
    return {step.name: step.state for step in record.steps}


def spec_keys():
    """Each top-level key, or key of a section."""
    for name, value in Spec.model_validate({"data": {"target": "y"}}):
        yield from (f"{name}.{key}" for key, _ in value) if isinstance(value, BaseModel) else [name]

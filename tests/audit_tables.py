"""Typed tables for the audit's tests."""

from pathlib import Path

import numpy as np
import pandas as pd

from hedgerow.audit.check import Subject
from hedgerow.schemas.problem import Input, Problem

EXAMPLES = Path(__file__).parents[1] / "data" / "examples"
_TYPES = {"float64": "number", "category": "category", "boolean": "boolean", "str": "text"}


def table(columns, text=(), **settings):
    """Rows and a problem whose target is "y": classes if it holds text. `_group` may be given."""
    rows = pd.DataFrame(columns)
    for name, values in rows.items():
        if values.dtype.kind in "if" and name != "_group":
            rows[name] = values.astype("float64")
        elif values.dtype.kind == "b":
            rows[name] = values.astype("boolean")
        elif values.dtype.kind == "O" and name not in text:
            rows[name] = values.astype("category")
    roles = ("y", "_group", settings.get("weight"), settings.get("time"))
    inputs = [Input(name=n, type=_TYPES.get(str(v.dtype), "date")) for n, v in rows.items() if n not in roles]
    classes = tuple(rows["y"].cat.categories) if rows["y"].dtype == "category" else ()
    numbers = np.arange(1, len(rows) + 1)
    rows = rows.copy().assign(
        _row=numbers, _key=[f"k{n}" for n in numbers], _group=rows.get("_group", numbers)
    )
    task = "classification" if classes else "regression"
    return rows, Problem(task=task, target="y", classes=classes, inputs=inputs, **settings)


def subject(columns, **settings):
    return Subject(*table(columns, **settings), seed=0)


def loans():
    return pd.read_csv(EXAMPLES / "loans" / "loans.csv").rename(columns={"Decision": "y"})


def normal(rows, names, seed=0):
    """Independent standard normal columns, and the generator for more."""
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=rows) for name in names}, rng


def labels(flags):
    return np.where(flags, "yes", "no")


def positions(flags):
    return np.flatnonzero(flags).tolist()

"""Awkward histories, and their features by the pipeline's own functions, without Prefect."""

from pathlib import Path

import numpy as np
import pandas as pd

from hedgerow.features.aggregates import history_of
from hedgerow.features.choice import attach
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import read_related
from hedgerow.holdout.classes import inputs_of
from hedgerow.model.examples import learn_examples
from hedgerow.model.fitted import FittedModel, fit_member
from hedgerow.model.output_stage import OutputStage
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import Member
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source

KEYS = ["7", "007", "A1", "a1", "12345678901234567890", "12345678901234567891", None]
PAYMENTS = {"source": "payments.csv", "key": {"customer": "payer"}, "time": "paid"}


def moments(rng, rows, style):
    """As text, on a coarse grid so that many tie, round the ends of some months."""
    times = pd.Timestamp("2024-01-25") + pd.to_timedelta(rng.integers(0, 70 * 4, rows) * 6, unit="h")
    written = {
        "days": times.strftime("%Y-%m-%d"),
        "times": times.strftime("%Y-%m-%d %H:%M:%S"),
        "zones": times.strftime("%Y-%m-%dT%H:%M:%S") + rng.choice(["Z", "+06:00", "-12:00", "+05:30"], rows),
    }
    return (
        np.where(rng.random(rows) < 0.1, written["days"], written["times"])
        if style == "mixed"
        else written[style]
    )


def tables(seed=0, ours="times", theirs="times", rows=40, events=300):
    rng = np.random.default_rng(seed)
    main = pd.DataFrame(
        {
            "customer": rng.choice([*KEYS, "stranger"], rows),
            "asked": moments(rng, rows, ours),
            "income": rng.normal(50, 10, rows).round(1),
            "y": rng.normal(0, 1, rows),
        }
    )
    payments = pd.DataFrame(
        {
            "payer": rng.choice(KEYS, events),
            "paid": moments(rng, events, theirs),
            "amount": rng.normal(20, 30, events).round(2),
            "channel": rng.choice(["Card", "card", "cash", "o'ther"], events),
            "late": rng.choice(["yes", "no"], events),
        }
    )
    for name in ("paid", "amount", "channel", "late"):
        payments[name] = payments[name].mask(rng.random(events) < 0.08)
    return main, payments


def with_features(main, frames=None, /, **data):
    """The typed rows with every made column, the contract and the findings. All rows are training rows."""
    spec = Spec.model_validate({"data": {"target": "y", "task": "regression", **data}})
    table, events = prepare(read_source(spec.data, Path(), main).frame, spec, None), {}
    for name, asked in spec.data.related.items():
        snapshot = read_related(name, asked, Path(), frames[name])
        table, typed = with_related(table, name, snapshot, spec.data, None, None)
        events[name] = typed.events
    rows, contract, findings = table.rows, table.contract, list(table.findings)
    for name, theirs in events.items():
        attached = attach(name, theirs, table.rows, contract, spec.data)
        contract, findings = attached.contract, [*findings, *attached.findings]
        made = history_of(attached.events, table.rows, contract.related[name].features)[0]
        rows = pd.concat([rows, pd.DataFrame(made)], axis=1)
    return rows, contract, findings


def with_payments(main, payments, data=None, **keys):
    related = {"payments": PAYMENTS | keys}
    return with_features(
        main, {"payments": payments}, **{"as_of": "asked", "related": related} | (data or {})
    )


def linear_model(rows, contract):
    """A ridge regression, in which every column has some weight."""
    problem = Problem(task="regression", target="y", inputs=inputs_of(contract))
    features, examples = learn_examples(rows.assign(_group=rows["_row"]), problem, 0)
    member = Member(
        trial=1, family="linear", settings={"solver": "normal", "l2": 0.1}, weight=1, rows=len(rows)
    )
    return FittedModel(problem, features, OutputStage(cutoff=0.5), (fit_member(member, examples, 0, 1),))

"""Test error and time on real tables, beside the peers' figures in the folder's peers.csv.

    python benchmarks/accuracy.py --data FOLDER [--effort quick] [--one-core] [--flaml 60]
    python benchmarks/accuracy.py --data FOLDER --family scorecard|additive

The error is 1 - ROC AUC for two classes, log loss for more, and RMSE for regression.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from real_tables import RealTable, real_tables

import hedgerow
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.findings import OF_THE_SPLIT

PEERS = {None: ["flaml_60s", "autogluon_60s"], "scorecard": ["optbinning"], "additive": ["ebm"]}
"""By the family that is searched alone."""


def error(metric: str, score: float) -> float:
    return 1 - score if METRICS[metric].higher_is_better else score


def run_hedgerow(table: RealTable, search: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        data = {
            "target": table.target,
            "task": table.task,
            "ignore": table.ignore,
            "columns": {name: {"type": "date", "format": written} for name, written in table.dates.items()},
        }
        spec = {"workspace": folder, "data": data, "split": {"column": "_part"}, "search": search}
        spec["audit"] = {"accept": dict.fromkeys(OF_THE_SPLIT, "The peers had this split.")}
        record = hedgerow.run(spec, table.read().assign(_part=table.parts()))
        assert record.resolved and record.test and record.model, record.reasons
        members = json.loads(Path(record.artifacts["model"]).read_bytes())["model"]["members"]
        trials = pd.read_parquet(record.artifacts["trials"])
    metric = record.resolved.metric
    return {
        "table": table.name,
        "metric": metric,
        "winner": record.model.family,
        "trees": sum(len(one["learned"]["roots"]) for one in members if one["family"] == "boosted"),
        "trials": trials,
        "seconds": sum(step.seconds for step in record.steps if step.name in ("search", "fit")),
        "hedgerow": record.test.metrics[metric].value,
    }


def run_flaml(table: RealTable, metric: str, seconds: int) -> float:
    """On one core, given the train and validation rows and its own choice of folds."""
    from flaml import AutoML

    inputs = table.read().drop(columns=list(table.ignore))
    target = inputs.pop(table.target)
    for name in inputs.select_dtypes("str"):
        is_date = name in table.dates
        inputs[name] = (
            pd.to_datetime(inputs[name], format=table.dates[name]) if is_date else inputs[name].astype(object)
        )
    is_regression, test = table.task == "regression", table.parts() == "test"
    actual = np.asarray(target if is_regression else pd.factorize(target)[0])
    model = AutoML(task=table.task, metric=metric, time_budget=seconds, n_jobs=1, seed=0, verbose=0)
    model.fit(inputs[~test], actual[~test])
    predicted = model.predict(inputs[test])[:, None] if is_regression else model.predict_proba(inputs[test])
    return METRICS[metric](actual[test].astype(float), predicted.astype(float), np.ones(test.sum()))


def report(results: pd.DataFrame, peers: list[str]) -> None:
    columns = ["table", "metric", "hedgerow", *peers, "winner", "trees", "seconds"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in results.round({"seconds": 1})[columns].itertuples(index=False):
        print(
            "| " + " | ".join(f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print()
    for peer in peers:
        ours, theirs = (
            np.array([*map(error, results["metric"], results[name])]) for name in ("hedgerow", peer)
        )
        ratio = np.exp(np.log(ours / theirs).mean())
        print(
            f"Against {peer}: no worse on {(ours <= theirs).sum()} of {len(results)} tables, "
            f"geometric mean error ratio {ratio:.3f}"
        )
    seconds = results["seconds"]
    print(f"Boosted trees in the winners: {results['trees'].sum():,}")
    print(f"Search plus fit: median {seconds.median():.1f} s, longest {seconds.max():.1f} s")
    print(f"In all: {seconds.sum():.0f} s, against {results['peer_seconds'].sum():.0f} s for {peers[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder with datasets.json and peers.csv"
    )
    parser.add_argument("--effort", choices=["quick", "standard", "thorough"], default="standard")
    parser.add_argument("--family", choices=["scorecard", "additive"], help="alone, beside its own peer")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument("--one-core", action="store_true", help="as the peers had (Linux only)")
    parser.add_argument("--flaml", type=int, metavar="SECONDS", help="also runs FLAML here, with this budget")
    options = parser.parse_args()
    tables = {table.name: table for table in real_tables(options.data)}
    if unknown := set(options.tables or ()) - set(tables):
        parser.error(f"no table is named {', '.join(sorted(unknown))}")
    published, peers = pd.read_csv(options.data / "peers.csv"), PEERS[options.family]
    covered = set(published.loc[published["peer"] == peers[0], "table"])
    published = published.set_index(["table", "metric", "peer"]).sort_index()
    rows = []
    if options.one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for name in filter(covered.__contains__, options.tables or tables):
        row = run_hedgerow(tables[name], {"effort": options.effort, "families": options.family})
        theirs = published.loc[name, row["metric"]]
        row |= dict(theirs["value"][peers]) | {"peer_seconds": theirs["seconds"][peers[0]]}
        if options.flaml:
            row["flaml_here"] = run_flaml(tables[name], row["metric"], options.flaml)
        rows.append(row)
        print(f"{name}: {row['hedgerow']:.5g}", file=sys.stderr)
    report(pd.DataFrame(rows), [*peers, *(["flaml_here"] if options.flaml else [])])


if __name__ == "__main__":
    main()

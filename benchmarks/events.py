"""Whole runs from raw logs alone, with no table of rows or labels.

python benchmarks/events.py FOLDER [cdnow driver-dnf] [--effort quick] [--no-test]

FOLDER holds more/cdnow_purchases.csv.gz, and Ergast's results, qualifying, standings and drivers in f1/.
"""

import argparse
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from plain_runs import run_plainly

MARKS = {"cdnow": 0.835, "driver-dnf": 0.846}


def cdnow(folder: Path) -> dict[str, Any]:
    """Who buys within 90 days of 1998-04-01?"""
    source = str(folder / "more/cdnow_purchases.csv.gz")
    return {
        "data": {
            "related": {"purchases": {"source": source, "key": "customer", "time": "date"}},
            "snapshots": {"of": "purchases", "every": "3mo"},
            "outcome": {"of": "purchases", "within": "90d", "value": "count(*) > 0"},
            "target": "buys",
        },
        "split": {"test_from": "1998-04-01"},
    }


def driver_dnf(folder: Path) -> dict[str, Any]:
    """RelBench's task: does a driver fail to finish a race in the next 30 days? Its 40 test dates."""
    related = {
        name: {"source": str(folder / f"f1/{name}.csv.gz"), "key": "driverId", "time": "date"}
        for name in ("results", "qualifying", "standings")
    }
    drivers = {"source": str(folder / "f1/drivers.csv.gz"), "key": "driverId"}
    test, step = date(2010, 1, 1), timedelta(days=30)
    return {
        "data": {
            "related": related | {"drivers": drivers | {"columns": {"dob": {"format": "%m/%d/%Y"}}}},
            "snapshots": {
                "of": "results",
                "every": "30d",
                "from": str(test - 725 * step),
                "active_within": "1y",
            },
            "outcome": {"of": "results", "within": "30d", "value": "max(statusId) > 1"},
            "complete_until": str(test + 40 * step),
            "target": "did_not_finish",
        },
        "split": {"validation_from": "2005-01-01", "test_from": str(test)},
    }


def check_cdnow_labels(folder: Path, rows: pd.DataFrame) -> None:
    log = pd.read_csv(folder / "more/cdnow_purchases.csv.gz", dtype={"customer": str}, parse_dates=["date"])
    labelled = rows.dropna(subset="buys")
    for as_of, own in labelled.groupby("as_of"):
        days = (log["date"] - as_of).dt.days
        assert sorted(own["customer"]) == sorted(set(log["customer"][days < 0]))
        assert (own["buys"] == "True").equals(own["customer"].isin(log["customer"][days.between(0, 89)]))
    print(f"cdnow: all {len(labelled):,} labels are those of plain pandas")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("names", nargs="*", default=list(MARKS))
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--no-test", action="store_true", help="Give the validation score alone.")
    parser.add_argument("--keep", type=Path, help="A folder for the workspaces.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in asked.names:
            spec = {"cdnow": cdnow, "driver-dnf": driver_dnf}[name](asked.tables.resolve())
            spec |= {"workspace": str(Path(asked.keep or scratch, name)), "search": {"effort": asked.effort}}
            began = time.process_time()
            record = run_plainly(spec, no_test=asked.no_test)
            scores = {"validation": record.validation, "test": record.test}
            said = (f"{part} {one.metrics['roc_auc'].value:.4f}" for part, one in scores.items() if one)
            print(
                f"{name}: ROC AUC {', '.join(said)}; mark {MARKS[name]}; {record.rows.test:,} test rows; "
                f"{record.status}; {time.process_time() - began:.0f} CPU seconds",
                flush=True,
            )
            if name == "cdnow":
                check_cdnow_labels(asked.tables, pd.read_parquet(record.artifacts["rows"]))


if __name__ == "__main__":
    main()

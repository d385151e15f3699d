"""How often the 90% ranges hold on the real regression tables, and how wide they are.

    python benchmarks/ranges.py --data FOLDER [--only NAME ...] [--effort quick]

Each table is run once, on the split that the peers get. The ranges should cover 88 to 93% of the test rows,
and be narrower on average than the one constant width that covers as many of those rows.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from real_tables import RealTable, real_tables

import hedgerow


def measure(table: RealTable, effort: str, workspace: str) -> tuple[float, float, float]:
    """The coverage, the mean width, and the constant width with that coverage."""
    rows = table.read().assign(part=table.parts())
    data = {
        "target": table.target,
        "task": table.task,
        "ignore": table.ignore,
        "columns": {name: {"type": "date", "format": form} for name, form in table.dates.items()},
    }
    spec = {"data": data, "split": {"column": "part"}, "search": {"effort": effort}, "workspace": workspace}
    record = hedgerow.run(spec | {"name": table.name}, rows)
    test = pd.read_parquet(record.artifacts["predictions"])
    covered = test["actual"].between(test["low"], test["high"]).mean()
    errors = (test["actual"] - test["prediction"]).abs()
    return (
        covered,
        (test["high"] - test["low"]).mean(),
        2 * np.quantile(errors, covered, method="inverted_cdf"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--effort", default="standard")
    asked = parser.parse_args()
    print(f"{'table':<20}{'covered':>9}{'mean width':>13}{'constant':>13}{'ratio':>7}")
    for table in real_tables(asked.data):
        if table.task == "regression" and table.name in (asked.only or [table.name]):
            with TemporaryDirectory() as folder:
                covered, width, constant = measure(table, asked.effort, folder)
            figures = f"{covered:>9.1%}{width:>13,.2f}{constant:>13,.2f}{width / constant:>7.2f}"
            print(f"{table.name:<20}{figures}", flush=True)


if __name__ == "__main__":
    main()

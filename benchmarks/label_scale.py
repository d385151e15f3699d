"""Labels for a million snapshot rows over twenty million events, beside a range join in DuckDB.

python benchmarks/label_scale.py [--events 20000000]
"""

import argparse
import resource
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from hedgerow.events.table import made_table
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source

VALUE = "coalesce(sum(amount), 0)"
BY_HAND = f"""
SELECT sum(spent) FROM (
  SELECT {VALUE} AS spent FROM asked LEFT JOIN log
  ON log.customer = asked.customer AND paid >= as_of AND paid < as_of + INTERVAL 90 DAY
  GROUP BY asked.customer, as_of)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    count, rng = parser.parse_args().events, np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "customer": rng.integers(0, count // 400, count),
            "paid": np.datetime64("2022-01-01", "us") + rng.integers(0, 715 * 86_400, count).astype("m8[s]"),
            "amount": rng.gamma(2, 20, count).round(2),
        }
    )
    data = {
        "related": {"log": {"source": "log", "key": "customer", "time": "paid"}},
        "snapshots": {"of": "log", "every": "1mo"},
        "outcome": {"of": "log", "within": "90d", "value": VALUE},
        "target": "spent",
    }
    snapshot = read_source(DataSpec(target=""), Path(), log).frame
    made_table(None, {"log": snapshot[:1_000]}, spec := Spec.model_validate({"data": data}).table)  # Imports.
    began = time.process_time()
    rows = made_table(None, {"log": snapshot}, spec).frame
    ours, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    asked = rows.dropna(subset="spent")

    began = time.process_time()
    with duckdb.connect() as database:
        database.register("log", log).register("asked", asked[["customer", "as_of"]])
        [(total,)] = database.sql(BY_HAND).fetchall()
    peer = time.process_time() - began
    assert np.isclose(total, asked["spent"].sum(), rtol=1e-9)
    print(
        f"{len(rows):,} rows and {len(asked):,} labels from {count:,} events, typing included: {ours:.1f} "
        f"CPU seconds and {peak:.1f} GB. That is {ours / peer:.2f} times the range join alone ({peer:.1f} s)."
    )


if __name__ == "__main__":
    main()

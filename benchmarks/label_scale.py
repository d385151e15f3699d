"""Labels for a million snapshot rows over twenty million events, beside a range join in DuckDB.

python benchmarks/label_scale.py [--events 20000000] [--busy]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from history_scale import apart

from hedgerow.events.table import made_table
from hedgerow.features.related import read_related
from hedgerow.schemas.spec import Spec

VALUE = "coalesce(sum(amount), 0)"
BY_HAND = f"""
SELECT sum(spent) FROM (
  SELECT {VALUE} AS spent FROM asked LEFT JOIN read_parquet(?) log
  ON log.customer = asked.customer AND paid >= as_of AND paid < as_of + INTERVAL 90 DAY
  GROUP BY asked.customer, as_of)
"""


def write_log(path: Path, count: int, is_busy: bool) -> None:
    rng = np.random.default_rng(0)
    log = {
        "customer": rng.integers(0, 50_000, count) * (rng.random(count) >= is_busy / 3),
        "paid": np.datetime64("2022-01-01", "us") + rng.integers(0, 715 * 86_400, count).astype("m8[s]"),
        "amount": rng.gamma(2, 20, count).round(2),
    }
    pyarrow.parquet.write_table(pa.table(log), path)


def measure(path: Path) -> str:
    data = {
        "related": {"log": {"source": path.name, "key": "customer", "time": "paid"}},
        "snapshots": {"of": "log", "every": "1mo"},
        "outcome": {"of": "log", "within": "90d", "value": VALUE},
        "target": "spent",
    }
    spec, began = Spec.model_validate({"data": data}), time.process_time()
    snapshot = read_related("log", spec.data.related["log"], path.parent)
    rows = made_table(None, {"log": snapshot}, spec.table).frame
    ours, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    asked = rows.dropna(subset="spent")

    began = time.process_time()
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false").register("asked", asked[["customer", "as_of"]])
        [(total,)] = database.execute(BY_HAND, [str(path)]).fetchall()
    peer = time.process_time() - began
    assert np.isclose(total, asked["spent"].sum(), rtol=1e-9)
    return (
        f"{len(rows):,} rows and {len(asked):,} labels from {len(snapshot):,} events, reading and typing "
        f"included: {ours:.1f} CPU seconds and {peak:.2f} GiB. That is {ours / peer:.2f} times the range "
        f"join alone ({peer:.1f} s)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--busy", action="store_true", help="one key holds a third of the events")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        apart(write_log, path := Path(scratch, "log.parquet"), asked.events, asked.busy)
        print(apart(measure, path))


if __name__ == "__main__":
    main()

"""Times `hedgerow monitor` after one new month, on a year of logged scores that all have their outcome.

The target is 5 seconds for 5,000,000 scores.
"""

import argparse
import os
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from predict import BLOCK, block, hedgerow

from hedgerow.flows.runtime.own_server import lasting_server

SPEC = """
data: {source: train.parquet, target: outcome, id: id, as_of: applied}
search: {families: [tree], folds: holdout, tree: {max_depth: [6], min_leaf: [50]}}
"""


def dated(number: int, month: int) -> pa.Table:
    day = pd.Timestamp("2024-01-15") + pd.DateOffset(months=month)
    return block(number).append_column("applied", pa.repeat(day, BLOCK))


def record(folder: Path, blocks: int, months: range) -> None:
    """Scores these months of the year, and adds their outcomes to those that are known."""
    known = [pq.read_table(path) for path in folder.glob("known.parquet")]
    with pq.ParquetWriter(folder / "live.parquet", dated(0, 0).schema) as writer:
        for number in range(blocks):
            if (month := 1 + 12 * number // blocks) in months:
                writer.write_table(rows := dated(number + 1, month))
                known.append(rows.select(["id", "outcome"]))
    pq.write_table(pa.concat_tables(known), folder / "known.parquet")
    hedgerow(folder, "predict", "spec.yaml", "live.parquet", "-o", f"scores{months[0]}.parquet", "--record")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--server", action="store_true", help="With Prefect up, as under `hedgerow serve`.")
    asked = parser.parse_args()
    blocks = asked.rows // BLOCK
    with tempfile.TemporaryDirectory() as scratch:
        folder, monitor = Path(scratch), ("monitor", "spec.yaml", "--outcomes", "known.parquet")
        os.environ["HEDGEROW_HOME"] = str(folder / "home")
        (folder / "spec.yaml").write_text(SPEC)
        pq.write_table(dated(0, 0), folder / "train.parquet")
        with lasting_server("127.0.0.1", 0, {}) if asked.server else nullcontext() as server:
            if server:
                server.wait()
            hedgerow(folder, "run", "spec.yaml")
            record(folder, blocks, range(1, 12))
            hedgerow(folder, *monitor)
            record(folder, blocks, range(12, 13))
            wall, cpu, peak = hedgerow(folder, *monitor)

        print(f"{blocks * BLOCK:,} rows x 30{'wall s':>32}{'CPU s':>8}{'peak MB':>9}")
        print(f"{'monitor, after one new month':<43}{wall:>8.1f}{cpu:>8.1f}{peak:>9,.0f}", flush=True)
        began, cpu = time.perf_counter(), time.process_time()
        scores = pd.concat(map(pd.read_parquet, folder.glob("scores*.parquet")))
        scores.merge(pd.read_parquet(folder / "known.parquet").astype(str), on="id")
        wall, cpu = time.perf_counter() - began, time.process_time() - cpu
        print(f"{'pandas: read and join scores and outcomes':<43}{wall:>8.1f}{cpu:>8.1f}")


if __name__ == "__main__":
    main()

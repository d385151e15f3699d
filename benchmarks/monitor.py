"""Times `hedgerow monitor` on a year of logged scores, every one with its outcome.

The target is 5,000,000 scores in under 30 seconds and 2 GiB.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from predict import BLOCK, block, hedgerow

SPEC = """
data: {source: train.parquet, target: outcome, id: id, as_of: applied}
search: {families: [tree], folds: holdout, tree: {max_depth: [6], min_leaf: [50]}}
"""


def dated(number: int, month: int) -> pa.Table:
    day = pd.Timestamp("2024-01-15") + pd.DateOffset(months=month)
    return block(number).append_column("applied", pa.repeat(day, BLOCK))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    blocks = parser.parse_args().rows // BLOCK
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.setdefault("HEDGEROW_HOME", str(folder / "home"))
        (folder / "spec.yaml").write_text(SPEC)
        pq.write_table(dated(0, 0), folder / "train.parquet")
        hedgerow(folder, "run", "spec.yaml")
        with pq.ParquetWriter(folder / "live.parquet", dated(0, 0).schema) as writer:
            for number in range(blocks):
                writer.write_table(dated(number + 1, 1 + 12 * number // blocks))
        pq.write_table(
            pq.read_table(folder / "live.parquet", columns=["id", "outcome"]), folder / "known.parquet"
        )

        print(f"{blocks * BLOCK:,} rows x 30{'wall s':>32}{'CPU s':>8}{'peak MB':>9}")
        for name, *arguments in (
            ("predict", "spec.yaml", "live.parquet", "-o", "scores.parquet", "--record"),
            ("monitor", "spec.yaml", "--outcomes", "known.parquet"),
        ):
            wall, cpu, peak = hedgerow(folder, name, *arguments)
            print(f"{name:<43}{wall:>8.1f}{cpu:>8.1f}{peak:>9,.0f}", flush=True)
        began = time.perf_counter()
        pd.read_parquet(folder / "scores.parquet").merge(
            pd.read_parquet(folder / "known.parquet").astype(str), on="id"
        )
        print(f"{'pandas: read and join scores and outcomes':<43}{time.perf_counter() - began:>8.1f}")


if __name__ == "__main__":
    main()

"""Times `hedgerow predict` with a tree, and measures its peak memory at two sizes of input.

The target is 1,000,000 rows in under 10 seconds, with memory that does not grow with the input.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

BLOCK = 50_000
SPEC = """
data: {source: train.csv, target: outcome, id: id}
search: {families: [tree], folds: holdout, tree: {max_depth: [10], min_leaf: [5]}}
"""
# A child inherits its parent's peak memory, so a small process stands between this one and the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def block(number: int) -> pa.Table:
    """An id, 24 numbers, 6 categories and the outcome."""
    rng = np.random.default_rng(number)
    table = pd.DataFrame(rng.normal(100, 20, (BLOCK, 24)).round(2)).add_prefix("number")
    for column in range(6):
        table[f"category{column}"] = rng.choice([f"kind {kind}" for kind in range(4 + 5 * column)], BLOCK)
    risk = table["number0"] - table["number1"] + 20 * (table["category0"] == "kind 1")
    table["outcome"] = np.where(risk + rng.normal(0, 20, BLOCK) > 20, "bad", "good")
    table.insert(0, "id", np.arange(BLOCK) + number * BLOCK)
    return pa.Table.from_pandas(table)


def write_table(path: Path, rows: int) -> None:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(path, block(0).schema, write_options=options) as writer:
        for start in range(0, rows, BLOCK):
            writer.write_table(block(start // BLOCK).slice(0, rows - start))


def hedgerow(folder: Path, *arguments: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    line = [sys.executable, "-c", MEASURE, sys.executable, "-m", "hedgerow", *arguments]
    began = time.perf_counter()
    cpu, peak = subprocess.run(line, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.split()
    return time.perf_counter() - began, float(cpu), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 3_000_000])
    with tempfile.TemporaryDirectory() as scratch:
        sizes, folder = parser.parse_args().rows, Path(scratch)
        os.environ.setdefault("HEDGEROW_HOME", str(folder / "home"))
        (folder / "spec.yaml").write_text(SPEC)
        write_table(folder / "train.csv", 10_000)
        hedgerow(folder, "run", "spec.yaml")
        print(f"{'rows x 30':>10}  {'output':<28}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'read_csv s':>12}")
        for rows in sizes:
            write_table(folder / "new.csv", rows)
            began = time.perf_counter()
            for _ in pd.read_csv(folder / "new.csv", chunksize=10 * BLOCK):
                pass
            peer = time.perf_counter() - began
            further = ["scores.csv", "scores.parquet --reasons 3"] if rows == sizes[0] else []
            for output in ("scores.parquet", *further):
                wall, cpu, peak = hedgerow(folder, "predict", "spec.yaml", "new.csv", "-o", *output.split())
                print(
                    f"{rows:>10,}  {output:<28}{wall:>8.1f}{cpu:>8.1f}{peak:>9,.0f}{peer:>12.1f}", flush=True
                )


if __name__ == "__main__":
    main()

"""Time and peak memory of whole runs, through the command line, on synthetic tables of several shapes.

    python benchmarks/scale.py [CASE ...]

The peer of the two cases of 100,000 rows is one LightGBM fit of 500 rounds on 80,000 of them, on the same
cores. In `clusters`, scikit-learn's `make_classification`, boosting keeps gaining for many rounds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

CASES = {
    "100k": {"rows": 100_000},
    "clusters": {"rows": 100_000, "clusters": True},
    "1m": {"rows": 1_000_000},
    "wide": {"rows": 10_000, "columns": 2_000},
    "categories": {"rows": 500_000, "columns": 10, "levels": 100_000},
    "classes": {"rows": 50_000, "classes": 100},
    "10m": {"rows": 10_000_000, "effort": "quick"},
}
CHUNK = 500_000
PEER_ROWS, PEER_ROUNDS = 80_000, 500


def chunk(rng, rows, columns=30, levels=200, classes=2):
    """Two thirds numbers, some skewed or missing; then categories, a yes/no column and a date."""
    numbers = rng.normal(size=(2 * columns // 3, rows))
    table = {
        f"n{i}": pa.array(
            (np.exp(x) if i % 4 == 3 else x).round(3), mask=rng.random(rows) < 0.05 * (i % 5 == 4)
        )
        for i, x in enumerate(numbers)
    }
    signal = numbers[0] + numbers[1] * numbers[2] + np.sin(2 * numbers[3]) + 0.2 * numbers[4:12].sum(axis=0)
    for i in range(columns - len(numbers) - 2):
        count = levels if i == 0 else 3 + i % 20
        codes = rng.integers(count, size=rows)
        table[f"c{i}"] = pa.array([f"v{code}" for code in range(count)]).take(codes)
        signal += 0.5 * np.sin(codes) * (i < 3)
    table["flag"] = pa.array(["no", "yes"]).take(rng.integers(2, size=rows))
    table["day"] = pa.array(np.datetime64("2020-01-01") + rng.integers(1500, size=rows))
    rank = (signal + rng.logistic(size=rows)).argsort().argsort()
    table["y"] = pa.array([f"k{code}" for code in range(classes)]).take(rank * classes // rows)
    return pa.table(table)


def clustered(rng, rows, columns=30):
    from sklearn.datasets import make_classification

    seed = int(rng.integers(2**31))
    values, target = make_classification(rows, columns, n_informative=12, flip_y=0.05, random_state=seed)
    table = {f"n{i}": x.round(5) for i, x in enumerate(values.T)}
    return pa.table(table | {"y": pa.array(["k0", "k1"]).take(target)})


def write_case(folder, rows, effort="standard", clusters=False, **shape):
    rng, draw = np.random.default_rng(0), clustered if clusters else chunk
    with (folder / "table.csv").open("wb") as file:
        for start in range(0, rows, CHUNK):
            options = pyarrow.csv.WriteOptions(include_header=start == 0, quoting_style="none")
            pyarrow.csv.write_csv(draw(rng, min(CHUNK, rows - start), **shape), file, options)
    (folder / "spec.yaml").write_text(
        f"data: {{source: table.csv, target: y}}\nsearch: {{effort: {effort}}}\n"
    )


def timed_peer(folder):
    """The wall and CPU seconds of one fit with LightGBM's defaults, apart from reading the file."""
    import lightgbm
    import pandas as pd

    rows = pd.read_csv(folder / "table.csv", nrows=PEER_ROWS)
    if "day" in rows:
        rows["day"] = pd.to_datetime(rows["day"]).astype("int64")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("str"), "category"))
    target = rows.pop("y").cat.codes
    began, spent = time.perf_counter(), time.process_time()
    lightgbm.LGBMClassifier(n_estimators=PEER_ROUNDS, verbosity=-1).fit(rows, target)
    return time.perf_counter() - began, time.process_time() - spent


def timed_run(spec):
    """The record, the wall and CPU seconds, and the peak resident GiB of the largest process."""
    began = time.perf_counter()
    line = [sys.executable, "-m", "hedgerow", "run", spec, "--json"]
    process = subprocess.Popen(line, stdout=subprocess.PIPE)
    record = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    if record["status"] != "completed":
        sys.exit(" ".join(record["reasons"]))
    return record, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["100k", "clusters", "1m"], help=", ".join(CASES))
    for name in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_case, Path(folder), **CASES[name]).result()
                has_peer = name in ("100k", "clusters")
                peer = pool.submit(timed_peer, Path(folder)).result() if has_peer else None
            record, seconds, cpu, peak = timed_run(f"{folder}/spec.yaml")
        metric = record["resolved"]["metric"]
        score = record["test"]["metrics"][metric]["value"]
        print(f"{name}: {seconds:.0f} s ({cpu:.0f} of CPU), {peak:.2f} GiB at peak, {metric} {score:.4f}")
        if peer:
            print(f"  {seconds / peer[0]:.1f} times LightGBM's {peer[0]:.1f} s ({cpu / peer[1]:.1f} in CPU)")
        print(
            "  " + ", ".join(f"{step['name']} {step['seconds']:.1f}" for step in record["steps"]), flush=True
        )


if __name__ == "__main__":
    main()

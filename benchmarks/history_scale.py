"""Time and memory of related features: with even keys, with one key that holds a third, and on one core.

python benchmarks/history_scale.py [CASE ...] [--rows 1000000] [--events 20000000] [--form csv]

The peer is pandas, which reads the same files and gives counts and sums alone, by merge_asof.
"""

import argparse
import hashlib
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from hedgerow.features.part_features import PartFeatures
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import read_related
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source

CASES = ("even", "hot", "hot_one_core", "peer")
YEAR = 365 * 86_400


def write_tables(folder: Path, rows: int, events: int, is_hot: bool, form: str) -> None:
    rng = np.random.default_rng(0)

    def table(size: int, since: int, **columns: Any) -> pa.Table:
        keys = np.where(is_hot & (rng.random(size) < 1 / 3), 0, rng.integers(1, rows // 2, size))
        times = np.datetime64("2022-01-01", "s") + rng.integers(since, 3 * YEAR, size)
        return pa.table({"customer": keys, "at": times, **columns})

    kinds = pa.array(["card", "cash", "transfer"]).take(rng.integers(0, 3, events))
    write = pyarrow.csv.write_csv if form == "csv" else pyarrow.parquet.write_table
    write(table(rows, 2 * YEAR, y=rng.integers(0, 2, rows)), folder / f"main.{form}")
    write(table(events, 0, amount=rng.gamma(2, 30, events).round(2), kind=kinds), folder / f"events.{form}")


@contextmanager
def timed(name: str, said: list[str]) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    said.append(f"{name} {cpu:.1f} CPU s ({wall:.0f} s), peak {peak:.2f} GiB")


def ours(folder: Path, form: str) -> str:
    related = {"events": {"source": f"events.{form}", "key": "customer", "time": "at"}}
    data = {"source": f"main.{form}", "target": "y", "as_of": "at", "related": related}
    spec, said = Spec.model_validate({"data": data}), list[str]()
    with timed("reading", said):
        table = prepare(read_source(spec.data, folder).frame, spec, None)
        snapshot = read_related("events", spec.data.related["events"], folder).frame
    with timed("validating", said):
        table, typed = with_related(table, "events", snapshot, spec.data, None, None)
        del snapshot
    with timed("features", said):
        rows, size = table.rows.assign(_key=table.rows["_row"]), len(table.rows) // 5
        parts = {"train": rows[: 3 * size], "validation": rows[3 * size : 4 * size], "test": rows[4 * size :]}
        features = PartFeatures(table.contract, rows, parts)
        features.add("events", typed.rows, spec.data)
    digest = hashlib.sha256()
    for part in parts:
        digest.update(pd.util.hash_pandas_object(features.related(part)).to_numpy().tobytes())
    return "; ".join([*said, f"{len(features.contract.made)} features, digest {digest.hexdigest()[:12]}"])


def peer(folder: Path, form: str) -> str:
    read = pyarrow.csv.read_csv if form == "csv" else pyarrow.parquet.read_table
    said: list[str] = []
    with timed("10 features", said):
        main, events = (
            read(folder / f"{name}.{form}").to_pandas().sort_values("at") for name in ("main", "events")
        )
        amounts = events.groupby("customer")["amount"]
        totals = events[["customer", "at"]].assign(count=amounts.cumcount() + 1, sum=amounts.cumsum())
        for days in (0, 7, 30, 90, 365):
            moments = main.assign(at=(main["at"] - pd.Timedelta(days=days)).astype(totals["at"].dtype))
            pd.merge_asof(moments, totals, on="at", by="customer", allow_exact_matches=False)
    return said[0]


def apart(function: Callable[..., Any], *arguments: Any, cores: int | None = None) -> Any:
    """In a new process, which has a peak of its own and sees only that many cores."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(usual)[:cores])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, usual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--form", choices=["parquet", "csv"], default="parquet")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in asked.cases:
            folder = Path(scratch, "even" if case == "even" else "hot")
            if not folder.exists():
                folder.mkdir()
                apart(write_tables, folder, asked.rows, asked.events, case != "even", asked.form)
            cores = 1 if case == "hot_one_core" else None
            print(
                f"{case}: {apart(peer if case == 'peer' else ours, folder, asked.form, cores=cores)}",
                flush=True,
            )


if __name__ == "__main__":
    main()

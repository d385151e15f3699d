"""Time and memory of reading, typing and storing a log in which one key holds a third, and of its features.

python benchmarks/history_scale.py [CASE ...] [--rows 1000000] [--events 20000000] [--form csv] [--keep DIR]

The peer is DuckDB, which gives 52 of the 62 features from the same files in plain SQL, and stores nothing.
"""

import argparse
import hashlib
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from hedgerow.features.part_features import PartFeatures
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import Shelves, read_related
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source
from hedgerow.tasks.pieces import Shelf
from hedgerow.workspace.store import Out
from hedgerow.workspace.workspace import Workspace

YEAR = 365 * 86_400
KINDS = ("card", "cash", "transfer")
DAYS = (1, 7, 30, 90, 365)
WINDOWS = [*(f"{days}d" for days in DAYS), "all"]
WRITTEN_AT_ONCE = 20_000_000


def write_tables(folder: Path, rows: int, events: int, form: str) -> None:
    rng = np.random.default_rng(0)

    def table(size: int, since: int, **columns: Any) -> pa.Table:
        keys = np.where(rng.random(size) < 1 / 3, 0, rng.integers(1, rows // 2, size))
        times = np.datetime64("2022-01-01", "s") + rng.integers(since, 3 * YEAR, size)
        return pa.table({"customer": keys, "at": times, **columns})

    def some_events(size: int) -> pa.Table:
        kinds = pa.array(KINDS).take(rng.integers(0, 3, size))
        return table(size, 0, amount=rng.gamma(2, 30, size).round(2), kind=kinds)

    writer = pyarrow.csv.CSVWriter if form == "csv" else pyarrow.parquet.ParquetWriter
    main = table(rows, 2 * YEAR, y=rng.integers(0, 2, rows))
    with writer(folder / f"main.{form}", main.schema) as file:
        file.write(main)
    with writer(folder / f"events.{form}", some_events(1).schema) as file:
        for done in range(0, events, WRITTEN_AT_ONCE):
            file.write(some_events(min(events - done, WRITTEN_AT_ONCE)))


@contextmanager
def timed(name: str, said: list[str]) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    said.append(f"{name} {cpu:.1f} CPU s ({wall:.0f} s), peak {peak:.2f} GiB")


def ours(folder: Path, form: str, scratch: Path) -> str:
    related = {"events": {"source": f"events.{form}", "key": "customer", "time": "at", "windows": WINDOWS}}
    data = {"source": f"main.{form}", "target": "y", "as_of": "at", "related": related}
    spec, said = Spec.model_validate({"data": data}), list[str]()
    with Workspace.locked(scratch / "workspace") as workspace, timed("in all", said):
        out = Out(workspace.store)
        with timed("reading", said):
            table = prepare(read_source(spec.data, folder).frame, spec, None)
            snapshot = read_related(
                "events", spec.data.related["events"], folder, keep=Shelf(out, "snapshot")
            )
        with timed("validating", said):
            shelves = Shelves(Shelf(out, "events"))
            table, typed = with_related(table, "events", snapshot, spec.data, None, None, shelves)
            del snapshot
        with timed("features", said):
            rows, size = table.rows.assign(_key=table.rows["_row"]), len(table.rows) // 5
            parts = {
                "train": rows[: 3 * size],
                "validation": rows[3 * size : 4 * size],
                "test": rows[4 * size :],
            }
            features = PartFeatures(table.contract, rows, parts)
            features.add("events", typed.events, spec.data)
    digest = hashlib.sha256()
    for part in parts:
        digest.update(pd.util.hash_pandas_object(features.related(part)).to_numpy().tobytes())
    stored = sum(path.stat().st_size for path in workspace.root.glob("store/*")) / 2**30
    made = (
        f"{len(features.contract.made)} features, digest {digest.hexdigest()[:12]}, {stored:.2f} GiB stored"
    )
    return "; ".join([*said, made])


def peer(folder: Path, form: str, scratch: Path) -> str:
    """By running totals and ASOF joins, which cannot give a window's least and greatest amount."""
    totals = {"n": "1", "total": "amount"} | {kind: f"(kind = '{kind}')::INT" for kind in KINDS}
    running = [f"sum({sql}) OVER so_far::DOUBLE AS {name}" for name, sql in totals.items()]
    running += [
        'min("at") OVER so_far AS began',
        "min(amount) OVER so_far AS low",
        "max(amount) OVER so_far AS high",
    ]
    age = 'epoch(main."at" - ever.began) / 86400'
    columns = [
        age,
        'epoch(main."at" - ever."at") / 86400',
        "ever.amount",
        "ever.kind",
        "ever.low",
        "ever.high",
    ]
    for days in (None, *DAYS):
        n, total, *kinds = (
            f"(coalesce(ever.{name}, 0) - coalesce({f'd{days}.{name}' if days else 0}, 0))" for name in totals
        )
        columns += [n, total, *(f"{part} / {n}" for part in (total, *kinds))]
        if days:
            columns += [
                f"{total} / {n} - ever.total / ever.n",
                f"{n} * greatest({age}, {days}) / (ever.n * {days})",
            ]
    joins = [
        f"ASOF LEFT JOIN running {name} ON {name}.customer = main.customer "
        f'AND {name}."at" < main."at" - INTERVAL {days} DAY'
        for name, days in {"ever": 0, **{f"d{days}": days for days in DAYS}}.items()
    ]
    query = f"""
    WITH running AS MATERIALIZED (
      SELECT *, {", ".join(running)} FROM '{folder}/events.{form}'
      WINDOW so_far AS (PARTITION BY customer ORDER BY "at"))
    SELECT {", ".join(f"{sql} AS f{at}" for at, sql in enumerate(columns))}
    FROM '{folder}/main.{form}' main {" ".join(joins)}
    """
    said: list[str] = []
    with timed("in all", said), duckdb.connect(config={"temp_directory": str(scratch)}) as database:
        features = database.execute("SET enable_progress_bar = false").sql(query).to_arrow_table()
    return f"{said[0]}; {features.num_columns} features"


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, which has a peak of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    cases = {"ours": ours, "peer": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--form", choices=["parquet", "csv"], default="parquet")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the tables, which are used again if it has them"
    )
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.keep or Path(scratch)
        if not (folder / f"events.{asked.form}").exists():
            folder.mkdir(exist_ok=True)
            apart(write_tables, folder, asked.rows, asked.events, asked.form)
        for case in asked.cases:
            print(f"{case}: {apart(cases[case], folder, asked.form, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main()

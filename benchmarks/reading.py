"""Times ingest and validation of a large CSV against pandas.read_csv, and reading it for scoring.

    python benchmarks/reading.py [--rows 1000000] [--data FOLDER]

Each measurement runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import importlib
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas
import pyarrow as pa
import pyarrow.csv

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.spec import Spec, TableSpec
from hedgerow.schemas.split import TableSummary
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.scoring_input import read_for_scoring
from hedgerow.tables.validate import validate
from hedgerow.tasks.ingest import Place, ingest
from hedgerow.tasks.step import Aside
from hedgerow.tasks.validate import Start
from hedgerow.tasks.validate import validate as validate_step
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

RULES = {"count_0": {"min": 0, "max": 60}, "amount_0": {"min": 0}}
SPEC = Spec.model_validate({"data": {"source": "table.csv", "target": "y", "id": "id", "columns": RULES}})


def write_table(folder: Path, rows: int) -> None:
    """30 columns: an id, 10 amounts, 6 counts, 8 categories, 2 booleans, 2 dates and a label."""
    random = np.random.default_rng(0)

    def drawn(values: list[str]) -> pa.Array:
        return pa.array(values).take(random.integers(len(values), size=rows))

    days = pd.date_range("2015-01-01", "2024-12-31")
    columns = {"id": pa.array([f"L{row:08}" for row in range(rows)])}
    for at in range(10):
        amounts = random.lognormal(at, 1, rows).round(2 + at % 3)
        columns[f"amount_{at}"] = pa.array(amounts, mask=random.random(rows) < 0.02 * (at % 2))
    columns["amount_9"] = columns["amount_9"].cast(pa.string()).fill_null("NA")
    columns |= {f"count_{at}": pa.array(random.poisson(3 * 4**at, rows)) for at in range(6)}
    for at, size in enumerate((2, 3, 5, 8, 12, 50, 1_000, rows // 10)):
        columns[f"category_{at}"] = drawn([f"kind_{value}" for value in range(size)])
    columns |= {"insured": drawn(["yes", "no"]), "active": drawn(["True", "False"])}
    columns |= {
        "opened": drawn(list(days.strftime("%Y-%m-%d"))),
        "seen": drawn(list(days.strftime("%d/%m/%Y"))),
    }
    columns["y"] = drawn(["good", "good", "bad"])
    pyarrow.csv.write_csv(
        pa.table(columns), folder / "table.csv", pyarrow.csv.WriteOptions(quoting_style="none")
    )


def read_with_pandas(folder: Path) -> None:
    pd.read_csv(folder / "table.csv")


def ingest_and_validate(folder: Path) -> None:
    """The two steps as a first run takes them, with their digests and stored files."""
    store, spec = Workspace(folder / "workspace").store, TableSpec(data=SPEC.data)
    fingerprint = source_fingerprint(spec.data, folder)
    read, _ = ingest.perform(store, False, spec.data, fingerprint, Aside(Place(folder)))
    typed, _ = validate_step.perform(store, False, read.snapshot, {}, spec, Start(generation=1))
    (folder / "contract.json").write_text(load(typed.table.summary, TableSummary).contract.model_dump_json())


def read_to_score(folder: Path) -> None:
    contract = Contract.model_validate_json((folder / "contract.json").read_text())
    for _ in read_for_scoring("table.csv", contract, list(contract.inputs), folder):
        pass


def measured(job: Callable[..., None], *arguments: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak GiB."""
    # Loading code is not measured, for pandas or for the steps.
    pandera.pandas.SeriesSchema().validate(pd.Series([0]))
    for module in ("duckdb", "hedgerow.features.preparation", "hedgerow.holdout.keys"):
        importlib.import_module(module)
    wall, cpu = time.perf_counter(), time.process_time()
    job(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def measured_alone(job: Callable[..., None], *arguments: object) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, job, *arguments).result()


def time_real_tables(folder: Path) -> None:
    print(f"\n{'table':<20}{'rows':>8}{'quarantined':>13}{'seconds':>9}  task")
    for table in json.loads((folder / "datasets.json").read_text())["datasets"]:
        spec = Spec.model_validate({"data": {"source": table["file"], "target": table["target"]}})
        start = time.perf_counter()
        found = validate(read_source(spec.data, folder).frame, spec, None)
        figures = f"{len(found.rows):>8,}{len(found.quarantine):>13}{time.perf_counter() - start:>9.2f}"
        print(f"{table['name']:<20}{figures}  {found.contract.task}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path, help="a folder of real tables, described in its datasets.json")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measured_alone(write_table, folder, arguments.rows)
        print(
            f"{arguments.rows:,} rows x 30 columns, {(folder / 'table.csv').stat().st_size / 2**20:.0f} MiB"
        )
        print(f"{'':<20}{'wall s':>8}{'ratio':>7}{'CPU s':>8}{'ratio':>7}{'peak GiB':>10}")
        peer = None
        for job in (read_with_pandas, ingest_and_validate, read_to_score):
            wall, cpu, peak = measured_alone(job, folder)
            peer = peer or (wall, cpu)
            times = f"{wall:>8.2f}{wall / peer[0]:>7.2f}{cpu:>8.2f}{cpu / peer[1]:>7.2f}"
            print(f"{job.__name__:<20}{times}{peak:>10.2f}")
    if arguments.data:
        time_real_tables(arguments.data)


if __name__ == "__main__":
    main()

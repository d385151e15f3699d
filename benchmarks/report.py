"""How long the report takes to render, and how large it is.

    python benchmarks/report.py --data FOLDER [--only NAME ...] [--effort quick]

Each table is run once. Its report is then rendered twice, each time in a new process that has loaded only
Prefect and the other steps: without the cache, and with it. The targets are 5 s, 0.3 s and 3 MB. The table
"wide" is simulated, with 2,000 columns and 100 classes.
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hedgerow


def render(root: Path, use_cache: bool) -> tuple[float, float, int]:
    """Seconds on the clock, seconds of CPU, and bytes."""

    import hedgerow.flows.steps  # noqa: F401 - A run has loaded these by the time of its report.
    from hedgerow.flows.page import page_of
    from hedgerow.report.evidence import READABLE
    from hedgerow.tasks.report import report
    from hedgerow.workspace.versions import code_digest
    from hedgerow.workspace.workspace import Workspace

    code_digest()
    workspace = Workspace.open(root)
    record = workspace.finished_run()
    files = {name: workspace.artifact(record, name) for name in record.digests if name in READABLE}
    began, cpu = time.perf_counter(), time.process_time()
    drawn, _ = report.perform(workspace.store, use_cache, files, record.resolved)
    size = page_of(workspace, record, files, drawn.sections).path.stat().st_size
    return time.perf_counter() - began, time.process_time() - cpu, size


def cases(folder: Path, effort: str) -> Iterator[tuple[str, dict[str, Any], Any]]:
    import numpy as np
    import pandas as pd
    from real_tables import real_tables

    for table in real_tables(folder):
        data = {
            "source": str(table.file),
            "target": table.target,
            "task": table.task,
            "ignore": table.ignore,
            "missing": table.missing,
            "columns": {name: {"type": "date", "format": form} for name, form in table.dates.items()},
        }
        yield table.name, {"data": data, "search": {"effort": effort}}, None
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(1_500, 2_000)).round(2)).add_prefix("column_")
    wide["y"] = "class " + (wide["column_0"].rank(method="first") % 100).astype(int).astype(str)
    search = {
        "families": ["linear"],
        "folds": "holdout",
        "linear": {"epochs": 3, "l2": 1, "schedule": "cosine"},
    }
    yield "wide", {"data": {"target": "y"}, "search": search}, wide


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--effort", default="quick")
    asked = parser.parse_args()
    print(f"{'table':<20}{'first s':>9}{'CPU s':>7}{'cached s':>10}{'CPU s':>7}{'bytes':>11}")
    for name, spec, frame in cases(asked.data, asked.effort):
        if asked.only and name not in asked.only:
            continue
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            hedgerow.run(spec | {"name": name, "workspace": folder}, frame)
            first, cached = pool.map(render, [Path(folder)] * 2, [False, True])
        times = f"{first[0]:>9.2f}{first[1]:>7.2f}{cached[0]:>10.2f}{cached[1]:>7.2f}"
        print(f"{name:<20}{times}{first[2]:>11,}", flush=True)


if __name__ == "__main__":
    main()

"""The search's speed-up from one Dask worker to two, each held to one core (Linux).

python benchmarks/dask_workers.py [--rows N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from distributed import Client
from sklearn.datasets import make_classification

import hedgerow
from hedgerow.flows.runtime.connection import prefect_connection

ON_LOOPBACK = ["--scheduler-file=scheduler.json", "--host=127.0.0.1", "--no-dashboard"]


def start(stack: ExitStack, folder: Path, *arguments: str, core: int | None = None) -> None:
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    dask = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK, "--dashboard-address=127.0.0.1:0"]
    process = stack.enter_context(subprocess.Popen([*pinned, *dask], cwd=folder, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)


def search(folder: Path, address: str, rows: int) -> tuple[float, str]:
    """The search step's seconds, and the model's digest."""
    features, labels = make_classification(rows, 20, n_informative=10, flip_y=0.05, random_state=0)
    table = pd.DataFrame(features).add_prefix("x").assign(label=labels)
    spec = {
        "workspace": tempfile.mkdtemp(dir=folder),
        "data": {"target": "label"},
        "search": {"dask": address},
    }
    record = hedgerow.run(spec, table, no_test=True)
    assert record.model is not None
    return next(step.seconds for step in record.steps if step.name == "search"), record.model.digest


def main(rows: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["HEDGEROW_HOME"] = str(folder / "home")
        stack.enter_context(prefect_connection()).wait()
        start(stack, folder, "scheduler", "--port=0")
        client = stack.enter_context(
            Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False)
        )
        results = []
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], start=1):
            start(stack, folder, "worker", "--nthreads=1", "--no-nanny", core=core)
            client.wait_for_workers(count, timeout=60)
            search(folder, client.scheduler.address, rows=300)  # Workers import the learners once.
            results.append(search(folder, client.scheduler.address, rows))
            print(
                f"{count} worker(s): the search of {rows:,} rows x 20 took {results[-1][0]:.1f} s", flush=True
            )
    (one, first_digest), (two, second_digest) = results
    print(f"Speed-up: {one / two:.2f}. Same model: {first_digest == second_digest}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    main(parser.parse_args().rows)

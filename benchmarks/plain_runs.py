"""Whole runs that leave nothing in the UI, for benchmarks that measure scores."""

from pathlib import Path

import pandas as pd

from hedgerow.flows.steps import started, train
from hedgerow.schemas.run import RunRecord
from hedgerow.spec_file import load_job
from hedgerow.tasks.ingest import Place


def run_plainly(spec: dict | Path, data: pd.DataFrame | None = None, **options: bool) -> RunRecord:
    """What `hedgerow.run` gives, with each step called as a plain function."""
    job = load_job(spec)
    with started(job) as run:
        train(run, Place(job.folder, data), **options)
    return run.record

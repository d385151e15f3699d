"""A declarative pipeline for tabular machine learning whose test score stays honest."""

import os
import warnings
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from hedgerow.errors import HedgerowError, InputError

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.schemas.monitoring import Monitored
    from hedgerow.schemas.review import RunComparison
    from hedgerow.schemas.run import RunRecord
    from hedgerow.scoring.loaded import Model
    from hedgerow.workspace.named import SpecLike

__all__ = ["HedgerowError", "InputError", "compare", "load", "monitor", "run", "runs"]


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    data: "pd.DataFrame | None" = None,
    *,
    no_test: bool = False,
    no_cache: bool = False,
    resplit: bool = False,
) -> "RunRecord":
    """Runs the pipeline for a spec's path or a dict, on `data` if it is given in place of `data.source`.

    Gives the record that run.json holds, whose `status` is completed or rejected. Raises InputError if the
    spec or the data is at fault.
    """
    from hedgerow.flows.launch import Launch, run_here
    from hedgerow.spec_file import load_job

    return run_here(Launch(load_job(spec), data), no_test, no_cache, resplit)


def load(spec_or_model: "SpecLike", run: str | int | None = None) -> "Model":
    """A spec's champion (its latest run if it has none) or its `run`; or the model in a model.json.

    A spec is a path, a dict or its workspace folder.
    """
    from hedgerow.scoring.loaded import Model
    from hedgerow.serving.choice import choose_model

    chosen = choose_model(spec_or_model, None if run is None else str(run))
    if chosen.warning:
        warnings.warn(f"hedgerow {chosen.warning}", stacklevel=2)
    if chosen.record is None:
        return Model(chosen)
    from hedgerow.monitoring.guard import Guard
    from hedgerow.monitoring.watch import Watch

    return Model(chosen, partial(Watch, Guard(chosen), source="", logs=False))


def runs(spec: "SpecLike") -> "pd.DataFrame":
    """One row for each of a spec's runs, oldest first, with its scores and whether it is the champion."""
    from hedgerow.workspace.named import workspace_named
    from hedgerow.workspace.run_table import run_table

    return run_table(workspace_named(spec))


def compare(spec: "SpecLike", a: str | int, b: str | int) -> "RunComparison":
    """Run `b` against run `a`, on the validation rows that they share. It spends no look."""
    from hedgerow.review.two_runs import compare_runs
    from hedgerow.workspace.named import workspace_named

    return compare_runs(workspace_named(spec), str(a), str(b))


def monitor(spec: "SpecLike", outcomes: "str | os.PathLike[str] | pd.DataFrame | None" = None) -> "Monitored":
    """The recorded scores by period, against their outcomes and the training rows.

    `outcomes` is a table of ids and outcomes, in place of `data.source`.
    """
    from hedgerow.flows.launch import monitor_here
    from hedgerow.workspace.named import job_named

    return monitor_here(
        job_named(spec), os.fspath(outcomes) if isinstance(outcomes, os.PathLike) else outcomes
    )

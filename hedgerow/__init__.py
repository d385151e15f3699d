"""A declarative pipeline for tabular machine learning whose test score stays honest."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hedgerow.errors import HedgerowError, InputError

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.schemas.run import RunRecord
    from hedgerow.scoring.loaded import Model

__all__ = ["HedgerowError", "InputError", "load", "run"]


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
    from hedgerow.flows.handover import Launch
    from hedgerow.flows.launch import run_here
    from hedgerow.schemas.loading import load_job

    return run_here(Launch(load_job(spec), data), no_test, no_cache, resplit)


def load(path: str | os.PathLike[str]) -> "Model":
    """The model in a run's model.json, which is all that it needs."""
    from hedgerow.scoring.loaded import Model

    return Model(path)

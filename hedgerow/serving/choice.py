"""The model that a user means: a model.json, or a run of a spec."""

import json
import os
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.model.file import read_model
from hedgerow.model.reasons import with_reasons
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.scorer import reading_as
from hedgerow.workspace.named import SpecLike, job_named
from hedgerow.workspace.workspace import Workspace


def choose_model(named: SpecLike, run: str | None = None, *, prefer_champion: bool = True) -> ChosenModel:
    """Of a spec: the `run`, or else the champion if that is preferred, or else the latest finished run."""
    if isinstance(named, str | os.PathLike) and _is_model(path := Path(named).expanduser()):
        if run is not None:
            raise InputError(f"{path} is one model, and has no runs. To choose run {run}, give its spec.")
        return ChosenModel(*read_model(path), path)
    job = job_named(named)
    workspace = Workspace.open(job.workspace)
    return model_of(job, workspace, workspace.finished_run(run, prefer_champion=prefer_champion))


def model_of(job: Job, workspace: Workspace, record: RunRecord) -> ChosenModel:
    path = workspace.artifact(record, "model").path
    model, contract = read_model(path)
    is_champion = record.run == workspace.ledger.champion()
    contract = with_reasons(reading_as(contract, job.spec.data.read), job.spec.data.columns)
    return ChosenModel(model, contract, path, job, record, is_champion)


def _is_model(path: Path) -> bool:
    """A model's copy may have any name, and a spec may be written as JSON."""
    if path.suffix.lower() in (".yaml", ".yml") or path.is_dir():
        return False
    try:
        return "data" not in json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError, RecursionError):
        return path.suffix.lower() == ".json"

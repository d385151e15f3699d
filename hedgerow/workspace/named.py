"""What a user may give in place of a spec's path: a dict, or the workspace that its runs made."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.home import local_copy
from hedgerow.schemas.job import Job
from hedgerow.schemas.spec import Spec
from hedgerow.spec_file import load_job
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

SpecLike = str | os.PathLike[str] | Mapping[str, Any]


def workspace_named(spec: SpecLike) -> Workspace:
    return Workspace.open(_folder(spec) or load_job(spec).workspace)


def job_named(spec: SpecLike) -> Job:
    """A workspace stands for the spec of its latest run, with paths taken from the folder that holds it."""
    if (root := _folder(spec)) is None:
        return load_job(spec)
    workspace = Workspace.open(root)
    record = next((record for record in workspace.records() if "spec" in record.artifacts), None)
    if record is None:
        raise InputError(f"{root} holds no runs yet. Make one with `hedgerow run`.")
    stored = load(workspace.artifact(record, "spec").path, Spec)
    folder = Path.cwd() if workspace.url else root.parent
    return Job(spec=stored.model_copy(update={"workspace": workspace.url or str(root)}), folder=folder)


def _folder(spec: SpecLike) -> Path | None:
    if isinstance(spec, Mapping):
        return None
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"A spec is a path or a dict, not {type(spec).__name__}.")
    if isinstance(spec, str) and "://" in spec:
        return local_copy(spec)
    path = Path(spec).expanduser()
    return path.resolve() if path.is_dir() else None

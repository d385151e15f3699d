"""Writing and reading files so that a crash leaves the old content or the new, never a part."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from hedgerow.errors import HedgerowError

R = TypeVar("R", bound=BaseModel)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest


def commit(draft: Path, path: Path) -> None:
    """Renames `draft` to `path`, on disk even if the power then fails."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    os.replace(draft, path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_record(path: Path, record: BaseModel) -> None:
    draft = _draft_of(path)
    draft.write_bytes(record.model_dump_json(indent=1).encode())
    commit(draft, path)


def copy_whole(source: Path, path: Path) -> None:
    draft = _draft_of(path)
    shutil.copyfile(source, draft)
    commit(draft, path)


def read_record(path: Path, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise HedgerowError(f"{path} is missing or damaged. Restore it from a backup.") from None


def _draft_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.draft")

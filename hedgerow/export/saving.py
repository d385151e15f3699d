"""Puts an export at its path: whole or not at all, and never over a file of another kind."""

import re
import tempfile
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.export.exporter import Exporter, ExportRequest

_ORIGIN = re.compile(rb"hedgerow (run \d+, )?model [0-9a-f]{12}")


def save_export(exporter: Exporter, asked: ExportRequest, form: str, path: Path) -> list[str]:
    """Gives what the user must know of it."""
    if not _may_replace(path, exporter, form):
        raise InputError(f"{path} already exists, and will not be replaced. Give -o a new name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
        draft, notes = Path(scratch, path.name), []
        if exporter.save:
            notes = exporter.save(asked, draft)
        elif exporter.write:
            draft.write_bytes(f"{exporter.write(asked)}\n".encode())
        if path.is_dir():
            path.rmdir()
        draft.replace(path)
    return notes


def _may_replace(path: Path, exporter: Exporter, form: str) -> bool:
    if not path.exists():
        return True
    if exporter.is_folder or not path.is_file():
        return exporter.is_folder and path.is_dir() and not any(path.iterdir()) and not path.samefile(".")
    with path.open("rb") as file:
        start = file.read(1_000)
    return path.suffix.lower() == f".{form}" or not start or bool(_ORIGIN.search(start))

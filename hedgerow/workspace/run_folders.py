"""runs/<id>/ shows people each run's record and files. The log and the store are the truth behind it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from hedgerow.disk import draft_beside, is_intact
from hedgerow.workspace.store import Store


def show(path: Path, digest: str, store: Store) -> None:
    if (stored := store.files.get(f"store/{digest}")) and not path.exists():
        _link(stored, path)
    elif stored and not path.samefile(stored):
        shown_or_stored(path, digest, store)


def _link(stored: Path, path: Path) -> None:
    with draft_beside(path) as draft:
        try:
            if path.name == "run.json":  # An edit to it must not reach the store.
                shutil.copyfile(stored, draft)
            else:
                os.link(stored, draft)
        except OSError:  # Some network and FAT drives have no hard links.
            shutil.copyfile(stored, draft)
        os.replace(draft, path)


def shown_or_stored(path: Path, digest: str, store: Store) -> Path | None:
    """A whole copy. One at `path` that a kill or an edit has left behind its commit is put right."""
    if is_intact(path, digest):
        return path
    # A folder that was copied into a bucket without its store has the run's own files there.
    if stored := store.find(digest) or store.find(digest, path.relative_to(store.root).as_posix()):
        with suppress(OSError):  # A reader may have no right to write.
            if stored != path:
                _link(stored, path)
            return path
    return stored

"""Each distinct artifact is kept once, under its digest; the cache says which ones a step's inputs gave."""

import hashlib
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_json

from hedgerow.errors import HedgerowError
from hedgerow.schemas.base import Record
from hedgerow.workspace.files import commit, file_digest, is_intact, read_record, write_record
from hedgerow.workspace.versions import code_digest, library_versions


class _Entry(Record):
    files: dict[str, str]
    """Digests by file name."""


def cache_key(step: str, inputs: object) -> str:
    return hashlib.sha256(to_json([step, inputs, code_digest(), library_versions()])).hexdigest()


@dataclass(frozen=True)
class Store:
    root: Path

    def path(self, digest: str) -> Path:
        return self.root / "store" / digest

    def add(self, draft: Path) -> str:
        """Takes the file in, and gives its digest."""
        digest = file_digest(draft)
        if not is_intact(self.path(digest), digest):
            self.path(digest).parent.mkdir(exist_ok=True)
            commit(draft, self.path(digest))
        return digest

    def link(self, digest: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        try:
            os.link(self.path(digest), path)
        except OSError:  # Some network and FAT drives have no hard links.
            shutil.copyfile(self.path(digest), path)

    def recall(self, key: str) -> dict[str, str] | None:
        """The files remembered under `key`, if every one is whole."""
        try:
            files = read_record(self._entry(key), _Entry).files
        except HedgerowError:
            return None
        return files if all(is_intact(self.path(digest), digest) for digest in files.values()) else None

    def remember(self, key: str, files: dict[str, str]) -> None:
        write_record(self._entry(key), _Entry(files=files))

    def keep_only(self, digests: Collection[str]) -> int:
        """Deletes every other file, and the cache entries that name one. Gives the bytes freed."""
        freed = 0
        for path in (self.root / "store").glob("*"):
            if path.name not in digests:
                freed += path.stat().st_size
                path.unlink()
        for path in (self.root / "cache").glob("*.json"):
            try:
                is_live = all(digest in digests for digest in read_record(path, _Entry).files.values())
            except HedgerowError:
                is_live = False
            if not is_live:
                path.unlink()
        return freed

    def _entry(self, key: str) -> Path:
        return self.root / "cache" / f"{key}.json"

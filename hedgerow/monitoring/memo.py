"""What the last monitoring worked out, under digests of all that it depended on."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic_core import to_json

from hedgerow.errors import HedgerowError
from hedgerow.schemas.base import Record
from hedgerow.workspace.store import load
from hedgerow.workspace.versions import code_digest, library_versions
from hedgerow.workspace.workspace import Workspace

R = TypeVar("R", bound=Record)
_FILE = "monitoring/memo.json"


class _Kept(Record):
    results: dict[str, str]


def key_of(*parts: object) -> str:
    """Of arrays, records and plain values."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.tobytes() if isinstance(part, np.ndarray) else to_json(part)
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()


class Memo:
    """Losing its file costs only time."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._version = workspace, key_of(code_digest(), library_versions())
        self._before: dict[str, str] = {}
        self._used: dict[str, str] = {}
        with suppress(HedgerowError):
            if path := workspace.files.get(_FILE):
                self._before = load(path, _Kept).results

    def find(self, key: str, kind: type[R]) -> R | None:
        with suppress(KeyError, ValidationError):
            name = key_of(self._version, key)
            found = kind.model_validate_json(self._before[name])
            self._used[name] = self._before[name]
            return found
        return None

    def add(self, key: str, result: R) -> R:
        self._used[key_of(self._version, key)] = result.model_dump_json()
        return result

    def recall(self, key: str, kind: type[R], work: Callable[[], R]) -> R:
        return self.find(key, kind) or self.add(key, work())

    def save(self) -> None:
        """Only what was asked for, so that nothing outdated piles up."""
        if self._used != self._before:
            self._workspace.store.put_record(_FILE, _Kept(results=self._used))

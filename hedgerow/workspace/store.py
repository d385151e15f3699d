"""Each distinct artifact is kept once, under its digest; the cache says which result a step's key gave."""

import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hedgerow.disk import file_digest, is_intact
from hedgerow.schemas.handles import AllRows, Artifact, Handle
from hedgerow.workspace.storage import Files, lost

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R", bound=BaseModel)


def load(file: Handle | Path, kind: type[R]) -> R:
    path = file if isinstance(file, Path) else file.path
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise lost(path) from None


@dataclass(frozen=True)
class Store:
    files: Files
    root: Path
    """The workspace's folder on this machine."""

    def find(self, digest: str, *copies: str) -> Path | None:
        """The first whole file among the `copies`, by name, and the store's own."""
        paths = map(self.files.get, (*copies, f"store/{digest}"))
        return next((path for path in paths if path and is_intact(path, digest)), None)

    def add(self, name: str, write: Callable[[Path], object]) -> Artifact:
        with self.drafting() as folder:
            write(folder / name)
            digest = file_digest(folder / name)
            if (path := self.find(digest)) is None:
                self.files.put(f"store/{digest}", folder / name)
                path = self.files.get(f"store/{digest}")
        assert path
        return Artifact(name=name, digest=digest, path=path)

    def put(self, name: str, write: Callable[[Path], object]) -> None:
        """A file outside the store, which pruning leaves."""
        with self.drafting() as folder:
            write(folder / "draft")
            self.files.put(name, folder / "draft")

    def put_record(self, name: str, record: BaseModel) -> None:
        self.put(name, lambda draft: draft.write_bytes(record.model_dump_json().encode()))

    def copy(self, file: Handle, name: str) -> None:
        if not ((path := self.files.get(name)) and is_intact(path, file.digest)):
            self.put(name, lambda draft: shutil.copyfile(file.path, draft))

    def restore(self, digests: Iterable[str]) -> None:
        """Puts back from this machine's copy any file that another has pruned meanwhile."""
        for name in (f"store/{digest}" for digest in digests):
            if (self.root / name).is_file() and not self.files.get(name):
                self.put(name, partial(shutil.copyfile, self.root / name))

    def recall(self, key: str, kind: type[R]) -> R | None:
        """The result remembered under `key`, if each of its files is whole."""
        if (entry := self.files.get(f"cache/{key}.json")) is None:
            return None
        try:
            return kind.model_validate_json(entry.read_bytes(), context={"locate": self.find})
        except ValidationError:
            return None

    def remember(self, key: str, result: BaseModel) -> None:
        self.put_record(f"cache/{key}.json", result)

    def keep_only(self, digests: Collection[str], is_quiet: Callable[[], bool]) -> int:
        """Deletes every other file, and the cache entries that name one. Gives the bytes freed.

        It stops as soon as the workspace is no longer quiet, since a run that begins may need any of them.
        """
        unused = [name for name in self.files.names("store") if name.removeprefix("store/") not in digests]
        for name in self.files.names("cache"):
            entry = self.files.get(name)
            named = re.findall(r'"digest":"(\w+)","path"', entry.read_text(errors="replace")) if entry else []
            if not (named and all(digest in digests for digest in named)):
                self.files.delete(name)
        return sum(map(self.files.delete, takewhile(lambda _: is_quiet(), unused)))

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """An empty folder on this machine, which is deleted afterwards, or by `sweep` after a kill."""
        folder = self.root / "scratch" / token_hex(8)
        try:
            with FileLock(folder.with_suffix(".lock")):
                folder.mkdir()
                yield folder
        finally:
            _remove(folder)

    def sweep(self) -> None:
        """Deletes the drafts of processes that have died. A living one holds its lock."""
        for folder in [path for path in self.root.glob("scratch/*") if path.is_dir()]:
            with suppress(Timeout):
                with FileLock(folder.with_suffix(".lock"), timeout=0):
                    pass
                _remove(folder)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    draft.with_suffix(".lock").unlink(missing_ok=True)


class Out:
    """Where a step writes. It leads to no file that the step was not given."""

    def __init__(self, store: Store) -> None:
        self.file, self.drafting = store.add, store.drafting

    def record(self, name: str, record: BaseModel) -> Artifact:
        return self.file(f"{name}.json", lambda path: path.write_bytes(record.model_dump_json().encode()))

    def table(self, name: str, frame: "pd.DataFrame") -> Artifact:
        from hedgerow.workspace.parquet import write_frame  # A cached run loads no pandas.

        return self.file(f"{name}.parquet", lambda path: write_frame(path, frame))

    def all_rows(self, name: str, frame: "pd.DataFrame") -> AllRows:
        return AllRows.of(self.table(name, frame))

"""All that a workspace asks of the place that keeps it, and a folder that does so."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from hedgerow.disk import put_in_place, write_whole
from hedgerow.errors import HedgerowError

COMMITS = "ledger/commits"


class Files(Protocol):
    """Files that never change: a name such as store/<digest> stands for one content, for good.

    Only what may be lost is ever replaced: a cache entry, the marker, scored.json and the monitoring page.
    """

    def put(self, name: str, draft: Path) -> None:
        """Takes the draft in, whole or not at all. It replaces a damaged file."""

    def get(self, name: str) -> Path | None:
        """Where this machine can read it."""

    def names(self, folder: str) -> list[str]:
        """Of the files that lie directly in `folder`, each in full."""

    def folders(self, folder: str) -> list[str]:
        """Likewise, of the folders."""

    def delete(self, name: str) -> int:
        """Gives the bytes freed."""


class Log(Protocol):
    """Entries numbered from 0, which are only ever appended."""

    def read(self, start: int) -> list[bytes]:
        """The entries from `start` on."""

    def append(self, position: int, entry: bytes) -> bool:
        """Compare and swap: False, with nothing written, if another writer took `position` first."""


def entry_name(position: int) -> str:
    return f"{COMMITS}/{position:06d}.json"


@dataclass(frozen=True)
class Folder:
    """Both of these, on a disk."""

    root: Path

    def put(self, name: str, draft: Path) -> None:
        put_in_place(draft, self.root / name)

    def get(self, name: str) -> Path | None:
        return path if (path := self.root / name).is_file() else None

    def names(self, folder: str) -> list[str]:
        return self._listed(folder, os.DirEntry.is_file)

    def folders(self, folder: str) -> list[str]:
        return self._listed(folder, os.DirEntry.is_dir)

    def _listed(self, folder: str, is_wanted: Callable[[os.DirEntry[str]], bool]) -> list[str]:
        try:
            with os.scandir(self.root / folder) as found:
                names = [one.name for one in found if is_wanted(one) and not one.name.startswith(".")]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(f"{folder}/{name}".lstrip("/") for name in names)

    def delete(self, name: str) -> int:
        size = (self.root / name).stat().st_size
        (self.root / name).unlink()
        return size

    def read(self, start: int) -> list[bytes]:
        numbers = (Path(name).stem for name in self.names(COMMITS))
        length = max((int(number) + 1 for number in numbers if number.isdecimal()), default=0)
        try:
            return [(self.root / entry_name(position)).read_bytes() for position in range(start, length)]
        except FileNotFoundError as error:
            raise lost(error.filename) from None

    def append(self, position: int, entry: bytes) -> bool:
        path = self.root / entry_name(position)
        with FileLock(self.root / "ledger" / ".lock"):
            if path.exists():
                return False
            write_whole(path, entry)
        return True


def lost(path: object) -> HedgerowError:
    return HedgerowError(f"{path} is missing or damaged. Restore it from a backup.")

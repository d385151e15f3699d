"""Which local files a source names, and a digest of them. Light to import, for cached runs."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from hedgerow.schemas.data_spec import DataSpec, Query

PARQUET_PARTS = "**/*.parquet"
"""What a folder stands for."""


def is_url(source: str) -> bool:
    return "://" in source and not source.startswith("file://")


def is_remote(data: DataSpec) -> bool:
    """Whether the source is a query or a URL, which may fail now and answer later."""
    return isinstance(data.source, Query) or (data.source is not None and is_url(data.source))


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted as people number their files.

    >>> in_order(["week10.csv", "week9.csv"])
    ['week9.csv', 'week10.csv']
    """
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))


def is_part(name: str) -> bool:
    """Whether a file belongs to its folder's table. Spark keeps drafts under names like _temporary."""
    return not any(part.startswith(("_", ".")) and "=" not in part for part in PurePath(name).parts)


def local_files(source: str, folder: Path) -> dict[str, Path]:
    """The files that a path, a glob or a folder names, in order, by path from where the glob starts."""
    pattern = Path(os.path.expanduser(source.removeprefix("file://")))
    if os.path.isfile(folder / pattern):
        return {pattern.name: folder / pattern}
    is_folder = os.path.isdir(folder / pattern)
    root, parts = folder, list((pattern / PARQUET_PARTS if is_folder else pattern).parts)
    while len(parts) > 1 and os.path.isdir(root / parts[0]):
        root /= parts.pop(0)
    matches = glob.glob("/".join(parts), root_dir=root, recursive=True)
    # Excel keeps a ~$ file beside each open workbook.
    return {
        name: root / name
        for name in in_order(matches)
        if (root / name).is_file()
        and not Path(name).name.startswith("~$")
        and (is_part(name) or not is_folder)
    }


def source_fingerprint(data: DataSpec, folder: Path) -> str | None:
    """A digest of the names and contents of local files; None where only reading the source can tell."""
    if not isinstance(data.source, str) or is_remote(data):
        return None
    files = local_files(data.source, folder)
    digest = hashlib.sha256()
    try:
        for name, path in files.items():
            with path.open("rb") as file:
                digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None  # Reading the source explains the fault.
    return digest.hexdigest() if files else None

"""Opens packed files, once it is sure that they unpack to no more than the limits allow."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.limits import MAX_UNPACKED_BYTES, check_rows, check_unpacked
from hedgerow.text import quoted_list

_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
_STEP = 2**22


@dataclass
class Sizes:
    """Of a source's packed files so far, so that many small ones cannot do what a large one may not."""

    packed: int = 0
    unpacked: int = 0
    lines: int = 0

    def check(self, path: Path, name: str, is_held_whole: bool) -> None:
        """Unpacks the file and keeps nothing, which takes far less time and memory than parsing it."""
        most = MAX_UNPACKED_BYTES + (0 if is_held_whole else self.unpacked)
        with path.open("rb") as file, unpacked(file, name)[0] as stream:
            while stream is not file and (block := stream.read(_STEP)):
                self.unpacked += len(block)
                self.lines += block.count(b"\n")
                check_unpacked(name, self.unpacked, self.packed + file.tell(), most)
                if is_held_whole:
                    check_rows(name, self.lines - 1)
            self.packed += file.tell()


def unpacked(file: IO[bytes], name: str) -> tuple[IO[bytes], str]:
    """The file's content, and the extension that gives its format."""
    path = PurePosixPath(name.lower())
    if path.suffix in _UNPACKERS:
        return _UNPACKERS[path.suffix](file), path.with_suffix("").suffix
    if path.suffix != ".zip":
        return file, path.suffix
    archive = zipfile.ZipFile(file)
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if len(members) != 1 or members[0].flag_bits & 1:
        held = quoted_list(member.filename for member in members) or "nothing"
        raise InputError(f"{name}: holds {held}. Zip one table alone, without a password.")
    return archive.open(members[0]), PurePosixPath(members[0].filename.lower()).suffix

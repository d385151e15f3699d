"""A workspace's files and log in an S3 bucket, with a copy on this machine of each file that was read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from secrets import token_hex

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from hedgerow.disk import draft_beside, put_in_place, write_whole
from hedgerow.errors import HedgerowError
from hedgerow.text import redact
from hedgerow.workspace.storage import COMMITS, entry_name, lost

_PATIENCE = timedelta(seconds=15)


class Bucket:
    """Every read asks the bucket first, so a copy never outlives its file, nor stands in for another."""

    def __init__(self, url: str, root: Path) -> None:
        self.url, self.root = url, root
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        with self._explained():
            self._store = S3Store.from_url(
                url,
                client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(hours=1)},
                retry_config={"max_retries": 4, "retry_timeout": _PATIENCE},
            )

    def put(self, name: str, draft: Path) -> None:
        with self._explained():
            tag = obstore.put(self._store, name, draft)["e_tag"]
        self._keep(name, draft, tag)

    def get(self, name: str) -> Path | None:
        with self._explained():
            try:
                return self._copy_of(name, obstore.head(self._store, name)["e_tag"])
            except FileNotFoundError:
                return None

    def names(self, folder: str) -> list[str]:
        with self._explained():
            paths = (one["path"] for one in obstore.list_with_delimiter(self._store, folder)["objects"])
        return sorted(path for path in paths if not Path(path).name.startswith("."))

    def folders(self, folder: str) -> list[str]:
        with self._explained():
            return sorted(obstore.list_with_delimiter(self._store, folder or None)["common_prefixes"])

    def delete(self, name: str) -> int:
        with self._explained(), suppress(FileNotFoundError):
            size = obstore.head(self._store, name)["size"]
            obstore.delete(self._store, name)
            (self.root / name).unlink(missing_ok=True)
            return size
        return 0

    def read(self, start: int) -> list[bytes]:
        with self._explained():
            listed = obstore.list(self._store, COMMITS, offset=entry_name(start - 1) if start else None)
            tags = {
                one["path"]: one["e_tag"] for one in listed.collect() if Path(one["path"]).stem.isdecimal()
            }
            names = [entry_name(position) for position in range(start, start + len(tags))]
            if missing := [name for name in names if name not in tags]:
                raise lost(f"{self.url}/{missing[0]}")
            return [self._copy_of(name, tags[name]).read_bytes() for name in names]

    def append(self, position: int, entry: bytes) -> bool:
        if self._create(entry_name(position), entry):
            return True
        # If the answer to a write is lost, the next try meets that very entry. No two writers' are alike.
        with self._explained():
            return bytes(obstore.get(self._store, entry_name(position)).bytes()) == entry

    def check_conditional_writes(self) -> None:
        name = f"ledger/.{token_hex(8)}.probe"
        is_sound = self._create(name, b"first") and not self._create(name, b"second")
        self.delete(name)
        if not is_sound:
            raise HedgerowError(
                f"{self.url}: this store lets one writer overwrite another, since it ignores If-None-Match, "
                "so two runs could lose a look. Use a store with conditional writes, or a folder."
            )

    def _create(self, name: str, content: bytes) -> bool:
        with self._explained():
            try:
                obstore.put(self._store, name, content, mode="create")
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def _copy_of(self, name: str, tag: str | None) -> Path:
        with suppress(OSError):
            if self._note(name).read_text() == self._identity(name, tag):
                return self.root / name
        fetched = obstore.get(self._store, name)
        tag = fetched.meta["e_tag"]
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft_beside(self.root / name) as draft:
            with draft.open("wb") as file:
                file.writelines(fetched.stream())
            return self._keep(name, draft, tag)

    def _keep(self, name: str, draft: Path, tag: str | None) -> Path:
        put_in_place(draft, self.root / name)
        write_whole(self._note(name), self._identity(name, tag).encode())
        return self.root / name

    def _note(self, name: str) -> Path:
        return self.root / "fetched" / name

    def _identity(self, name: str, tag: str | None) -> str:
        """The bucket's version of a file, and this machine's, which an edit or damage would change."""
        copy = (self.root / name).stat()
        return f"{tag} {copy.st_size} {copy.st_mtime_ns}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            cause = redact(str(error).partition("\n\nDebug source")[0])
            raise HedgerowError(
                f"The workspace {self.url} cannot be used: {cause.rstrip('.')}. Nothing is lost: check the "
                "bucket, its server and the AWS_ settings, and run again."
            ) from None

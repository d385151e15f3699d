"""Flow runs that no server watched, kept in HEDGEROW_HOME until hedgerow's own server next starts.

A server takes longer to start than a small table takes to train, so none is started just to keep a record.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout

from hedgerow.disk import write_whole
from hedgerow.flows.pages import Ending, Page
from hedgerow.flows.runtime.own_server import home
from hedgerow.schemas.base import Record


class Stretch(Record):
    """A task run, or a flow run."""

    name: str
    began: datetime
    ended: datetime | None = None
    ending: Ending | None = None
    """None if the process was killed."""


class Entry(Stretch):
    id: UUID
    flow: str
    spec: str
    """Its name."""
    parameters: dict[str, str | bool]
    tasks: tuple[Stretch, ...] = ()
    pages: tuple[Page, ...] = ()
    signs_off: UUID | None = None

    @property
    def path(self) -> Path:
        return home() / "journal" / f"{self.began:%Y%m%dT%H%M%S%f}-{self.id}.json"

    def save(self) -> None:
        write_whole(self.path, self.model_dump_json().encode())


@contextmanager
def held(path: Path) -> Iterator[None]:
    """Raises Timeout if the entry's run, or a server that is reading it, is still at work."""
    lock = path.with_suffix(".lock")
    with FileLock(lock, timeout=0):
        yield
    lock.unlink(missing_ok=True)


def waiting() -> Iterator[Path]:
    """The entries of runs that are over, the oldest first. Each is held while the caller has it."""
    for path in sorted((home() / "journal").glob("*.json")):
        try:
            with held(path):
                if path.exists():
                    yield path
        except Timeout:
            continue


def holds(flow_run: str) -> bool:
    return any((home() / "journal").glob(f"*-{flow_run}.json"))

"""A spec together with the place that it was read from."""

from pathlib import Path

from hedgerow.schemas.base import Record
from hedgerow.schemas.spec import Spec


class Job(Record):
    spec: Spec
    """With `name` and `workspace` filled in."""
    folder: Path
    """Absolute; the spec's paths are relative to it."""
    origin: str
    """What messages call the spec: its file name."""

    @property
    def workspace(self) -> Path:
        return (self.folder / Path(self.spec.workspace).expanduser()).resolve()

"""A spec together with the place that it was read from."""

from pathlib import Path

from hedgerow.home import local_copy
from hedgerow.schemas.base import Record
from hedgerow.schemas.spec import Spec


class Job(Record):
    spec: Spec
    """With `name` and `workspace` filled in."""
    folder: Path
    """Absolute; the spec's paths are relative to it."""
    file: str | None = None
    """The spec's file name, unless it was a dict."""

    @property
    def origin(self) -> str:
        """What messages call the spec."""
        return self.file or "the spec"

    @property
    def workspace(self) -> Path:
        """For one in a bucket, this machine's copy."""
        if "://" in self.spec.workspace:
            return local_copy(self.spec.workspace)
        return (self.folder / Path(self.spec.workspace).expanduser()).resolve()

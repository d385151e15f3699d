"""What tasks pass to each other in place of tables."""

from pathlib import Path
from typing import Self

from hedgerow.schemas.base import Record


class Artifact(Record):
    path: Path
    digest: str
    """SHA-256 of the file."""


class AllRows(Record):
    """A table that holds test rows. It is no `Artifact`, so the steps that learn cannot take it."""

    path: Path
    digest: str

    @classmethod
    def of(cls, file: Artifact) -> Self:
        return cls(path=file.path, digest=file.digest)


class SealedTest(Record):
    """The test rows. It is no `Artifact`, so nothing that reads artifacts takes it: see `Ledger.unseal`."""

    sealed: AllRows
    key_list: Artifact
    """The rows' keys alone, by which the ledger knows earlier looks at them."""
    content: str
    """A digest of the rows that does not depend on their order in the source."""
    rows: int

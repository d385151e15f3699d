"""What steps pass to each other in place of tables."""

from collections.abc import Container
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationInfo, model_validator

from hedgerow.schemas.base import Record


class Handle(Record):
    name: str
    """The file's name in a run's folder, such as train.parquet."""
    digest: str
    """SHA-256 of the file."""
    path: Path
    """Where this machine has it."""

    @model_validator(mode="before")
    @classmethod
    def _located(cls, fields: Any, info: ValidationInfo) -> Any:
        """A result from the cache may have been made when the workspace lay elsewhere."""
        if not info.context:
            return fields
        if (path := info.context["locate"](fields["digest"])) is None:
            raise ValueError("The file is lost.")
        return fields | {"path": str(path)}

    def named(self, name: str) -> Self:
        return self.model_copy(update={"name": name})


class Artifact(Handle):
    """A file with no value of a test row."""


class AllRows(Handle):
    """A table that holds test rows. It is no `Artifact`, so the steps that learn cannot take it."""

    @classmethod
    def of(cls, file: Handle) -> Self:
        return cls(**dict(file))


Pieces = tuple[AllRows, ...]
"""A table of any length. Its pieces are named as payments.events, payments.events.2 and so on."""


def piece_name(table: str, number: int) -> str:
    return table if number == 1 else f"{table}.{number}"


def piece_names(table: str, held: Container[str]) -> list[str]:
    """Those of a table among a run's files."""
    return list(takewhile(held.__contains__, (piece_name(table, number) for number in count(1))))


class SealedTest(Record):
    """The test rows. It is no `Handle`, so nothing that reads files takes it: see `Ledger.unseal`."""

    sealed: AllRows
    key_list: Artifact
    """The rows' keys alone, by which the ledger knows earlier looks at them."""
    content: str
    """A digest of the rows that does not depend on their order in the source."""
    rows: int
    unused: AllRows | None = None
    """The rows in the gaps between the parts, which only what comes after the look may learn from."""

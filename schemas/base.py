"""What all stored records have in common."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, and strict about unknown keys."""

    # Deferred, so that a command pays only for the records that it reads.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """pydantic would take a misspelt field in silence, and store nothing."""
        if unknown := set(update or ()) - set(type(self).model_fields):
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}.")
        return super().model_copy(update=update, deep=deep)


class SpecPart(Record):
    """Its fields' docstrings become the spec's reference. Reading them is slow, so other records do not."""

    model_config = ConfigDict(use_attribute_docstrings=True)

"""The table contract: each column's type and rules, as declared or as inferred once."""

from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import ColumnSpec, ColumnType, ReadOptions, Task


class ColumnContract(ColumnSpec):
    type: ColumnType
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a number column, which settles a value such as 1,234."""
    percent: bool = False
    """Whether its numbers are written with a percent sign."""
    words: bool = False
    """Whether its categories or text are mostly not numbers, so that a change to numbers is noticed."""
    empty: bool = False
    """Whether it is text only because it had no values when it was first read."""


class Contract(Record):
    """All that is needed to type a table the same way again. Names are spelled as in the typed table."""

    task: Task
    target: str
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    part: str | None = None
    """The user's own split column."""
    as_of: str | None = None
    """As declared. `moment` adds the default."""
    ignored: tuple[str, ...] = ()
    columns: dict[str, ColumnContract] = Field(default_factory=dict)
    """Every column of the source, in its order."""
    missing: tuple[str, ...] = ()
    read: ReadOptions = ReadOptions()
    """As declared, with the separator that was found."""

    @property
    def moment(self) -> str | None:
        """The date column that says when each row's prediction is made."""
        return self.as_of or self.time

    @property
    def inputs(self) -> dict[str, ColumnContract]:
        """The columns with no other role, from which features are chosen."""
        taken = {
            self.target,
            self.id,
            self.weight,
            self.group,
            self.time,
            self.part,
            self.as_of,
            *self.ignored,
        }
        return {name: column for name, column in self.columns.items() if name not in taken}

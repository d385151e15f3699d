"""What the steps after the split know about the table: nothing here is learned from test rows."""

from typing import Literal, NamedTuple

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import ColumnType, Task
from hedgerow.schemas.fields import Duration, Span


class Input(Record):
    name: str
    type: ColumnType
    monotone: Literal["increasing", "decreasing"] | None = None
    use: Literal["words"] | None = None

    @property
    def is_usable(self) -> bool:
        return self.type != "text" or self.use is not None


class Timing(NamedTuple):
    """What orders the rows, and what must lie between those that are fitted and those that are predicted."""

    time: str | None = None
    gap: Span | None = None
    window_from: str | None = None


class Problem(Record):
    task: Task
    target: str
    classes: tuple[str, ...] = ()
    """Of two, the positive one is second."""
    inputs: tuple[Input, ...]
    weight: str | None = None
    exposure: str | None = None
    time: str | None = None
    """A column of the parts that holds dates or whole periods, or `_row`."""
    gap: Duration | None = None
    window_from: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Where the gap is the outcome's window, the column of dates on which each row's opens."""

    @property
    def timing(self) -> Timing:
        return Timing(self.time, self.gap, self.window_from)

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def without(self, names: tuple[str, ...]) -> "Problem":
        kept = tuple(column for column in self.inputs if column.name not in names)
        return self.model_copy(update={"inputs": kept})

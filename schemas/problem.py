"""What the steps after the split know about the table: nothing here is learned from test rows."""

from typing import Literal

from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import ColumnType, Task
from hedgerow.schemas.fields import Duration


class Input(Record):
    name: str
    type: ColumnType
    monotone: Literal["increasing", "decreasing"] | None = None
    use: Literal["words"] | None = None

    @property
    def is_usable(self) -> bool:
        return self.type != "text" or self.use is not None


class Problem(Record):
    task: Task
    target: str
    classes: tuple[str, ...] = ()
    """Of two, the positive one is second."""
    inputs: tuple[Input, ...]
    weight: str | None = None
    exposure: str | None = None
    time: str | None = None
    gap: Duration | None = None

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def without(self, names: tuple[str, ...]) -> "Problem":
        kept = tuple(column for column in self.inputs if column.name not in names)
        return self.model_copy(update={"inputs": kept})

"""What the steps after the split know about the table: nothing here is learned from test rows."""

from typing import Literal, NamedTuple

from pydantic import Field

from hedgerow.errors import InputError
from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import ColumnType, Task
from hedgerow.schemas.fields import Duration, Span
from hedgerow.text import did_you_mean


def label_key(label: str) -> tuple[float, str]:
    """Sorts numbers by value and before words, and makes `1` and `1.0`, or `Bad` and `bad`, equal."""
    whole, _, fraction = label.removeprefix("-").partition(".")
    is_number = (whole + fraction).isdecimal() and (len(whole) == 1 or not whole.startswith("0"))
    return (float(label), "") if is_number else (float("inf"), label.strip().casefold())


class Input(Record):
    name: str
    type: ColumnType
    monotone: Literal["increasing", "decreasing"] | None = None
    use: Literal["words"] | None = None
    edges: tuple[float, ...] | None = Field(default=None, exclude_if=lambda edges: edges is None)
    """A scorecard's declared bins, in the feature's units: days for a date, and hours for a time of day."""
    groups: tuple[tuple[str, ...], ...] | None = Field(default=None, exclude_if=lambda groups: groups is None)
    """Or its declared groups of categories."""

    @property
    def has_bins(self) -> bool:
        return self.edges is not None or self.groups is not None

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
    favourable: str | None = Field(default=None, exclude_if=lambda label: label is None)
    """The one of two classes that a person would want, if the spec says."""
    window_from: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """Where the gap is the outcome's window, the column of dates on which each row's opens."""

    @property
    def timing(self) -> Timing:
        return Timing(self.time, self.gap, self.window_from)

    @property
    def has_usable_inputs(self) -> bool:
        return any(column.is_usable for column in self.inputs)

    @property
    def favours_positive(self) -> bool:
        """Otherwise points and adverse reasons take the positive class for the unwanted one."""
        return self.favourable is not None and self.favourable == self.positive

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def position_of(self, label: str, key: str) -> int:
        """Of the class that the spec's `key` names."""
        known = [label_key(name) for name in self.classes]
        if label_key(label) not in known:
            raise InputError(
                f'{key}: "{label}" is not a class of "{self.target}". {did_you_mean(label, self.classes)}'
            )
        return known.index(label_key(label))

    def without(self, names: tuple[str, ...]) -> "Problem":
        kept = tuple(column for column in self.inputs if column.name not in names)
        return self.model_copy(update={"inputs": kept})

"""The figures of each segment of the held-out rows."""

from typing import Literal

from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure

SMALL_SEGMENT = 20
"""A segment of fewer rows is too small to judge: it gets no interval, and no other is set against it."""
HIDDEN_SEGMENT = 5
"""One of fewer rows gets no figures at all, since they would describe single rows."""


class Segment(Record):
    name: str
    rows: int
    figures: dict[str, Figure]

    @property
    def is_small(self) -> bool:
        return self.rows < SMALL_SEGMENT


class Breakdown(Record):
    column: str
    by_period: bool
    segments: tuple[Segment, ...]


class Breakdowns(Record):
    part: Literal["test", "validation"]
    metric: str
    columns: tuple[Breakdown, ...]

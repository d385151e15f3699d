"""Two runs, measured on the same rows."""

from collections.abc import Iterator
from typing import Any

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.schemas.display import Shown
from hedgerow.schemas.review import Verdict
from hedgerow.text import spell_number


class PairedFigure(Record):
    a: float | None
    b: float | None
    difference: float | None
    """b minus a, in the metric's own units."""
    low: float | None
    high: float | None
    """With `low`, the difference's 95% interval."""
    verdict: Verdict
    """How b stands against a."""

    def __str__(self) -> str:
        a, b, difference, low, high = map(
            spell_number, (self.a, self.b, self.difference, self.low, self.high)
        )
        interval = "" if self.low is None else f" (95% interval {low} to {high})"
        return f"{a} to {b}, a change of {difference}{interval}"


class RunComparison(Shown, Record):
    a: str
    b: str
    """The runs' ids."""
    rows: int
    metric: str
    difference: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    """Of `metric`, as are the three before it."""
    message: str
    metrics: dict[str, PairedFigure]
    changed: dict[str, tuple[Any, Any]]
    """The keys in which the two specs differ, with a's value and b's."""

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "Verdict", self.message
        for name, figure in self.metrics.items():
            yield "Metric", f"{METRICS[name].label}: {figure}"
        for key, values in self.changed.items():
            yield "Spec", f"{key}: " + " to ".join("unset" if one is None else str(one) for one in values)

    def _shown(self) -> tuple[str, Iterator[tuple[str, str]]]:
        return f"From run {self.a} to run {self.b}", self.lines()

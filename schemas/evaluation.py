"""How a model scored on some rows: figures and aggregates, never the rows themselves."""

from typing import Literal

from hedgerow.schemas.base import Record

Unit = Literal["row", "group", "time block"]


SMALL_SEGMENT = 20
"""A segment of fewer rows is too small to judge: it gets no interval, and no other is set against it."""
HIDDEN_SEGMENT = 5
"""One of fewer rows gets no figures at all, since they would describe single rows."""
SHARE_RATIOS = ("not_flagged_ratio", "flagged_ratio")
"""By the class's position: a segment's share that is given it, over the highest segment's."""


class Figure(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval."""
    baseline: float | None = None
    """What a constant prediction, learned from the fitted rows, scores on the same rows."""
    reason: str | None = None
    """Why the value or its interval is missing."""

    @property
    def may_be_constant(self) -> bool:
        """Whether its interval includes a constant's score."""
        if self.baseline is None or self.low is None or self.high is None:
            return False
        return self.low <= self.baseline <= self.high


class Benchmark(Record):
    """Another way to predict the same rows, set against the model in the run's metric."""

    name: str
    value: float | None = None
    difference: float | None = None
    """Paired. A positive one favours the model."""
    low: float | None = None
    high: float | None = None
    """With `low`, the difference's 95% interval."""

    @property
    def beats_the_model(self) -> bool:
        return (self.difference or 0) < 0


class Confusion(Record):
    classes: tuple[str, ...]
    rows: tuple[tuple[int, ...], ...]
    """Counts: a line for each actual class, and in it an entry for each predicted class."""
    weighted: tuple[tuple[float, ...], ...] | None = None
    """The same by weight, where weights differ. Weights average 1."""
    unseen: tuple[int, ...] | None = None
    """By predicted class, the rows whose label is none of `classes`, if there are any."""


class Curve(Record):
    x: tuple[float, ...]
    y: tuple[float, ...]


class Band(Record):
    """About a tenth of the weight, in the order of the predictions. Equal predictions share a band."""

    rows: int
    share: float
    """Of the weight."""
    predicted: float
    actual: float
    """Weighted means, as is `predicted`: for a class, its probability and its rate."""


class LiftBand(Band):
    lift: float
    """The class's rate in this band over its rate in all rows."""
    cumulative_share: float
    captured: float
    """The share of the class that lies in this band and those before it."""


class ClassCurves(Record):
    """One class against the rest."""

    label: str
    rate: float
    """The class's share of the weight."""
    roc: Curve
    """x is the false positive rate, y the true positive rate."""
    precision_recall: Curve
    """x is recall, y precision."""
    calibration: tuple[Band, ...]
    """From the lowest probability up."""
    lift: tuple[LiftBand, ...]
    """From the highest probability down."""


class Histogram(Record):
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    """Of the weight, between each edge and the next."""
    below: float
    above: float
    """The shares beyond the first and last edges."""


class Cost(Record):
    """Of the average row, by `decision.costs`."""

    model: Figure
    flag_all: float
    flag_none: float


class Covered(Record):
    """How some rows' ranges did. The figures are weighted means."""

    rows: int
    predicted: float
    share: Figure
    width: float


class Coverage(Record):
    overall: Covered
    bands: tuple[Covered, ...]
    """From the lowest prediction up."""
    constant_width: float
    """The one width for all rows that would cover as many."""


class Assessment(Record):
    metrics: dict[str, Figure]
    rows: int
    units: int
    """How many independent things the intervals rest on."""
    resampled_by: Unit
    cutoff: float | None = None
    """For two classes."""
    ruled: int = 0
    """How many rows a policy rule decided. They count in whatever rests on decisions."""
    confusion: Confusion | None = None
    curves: tuple[ClassCurves, ...] = ()
    """Of two classes, the positive one; of more, the 10 commonest. None for a class with no rows or all."""
    residuals: Histogram | None = None
    """For regression: actual minus predicted."""
    predicted_against_actual: tuple[Band, ...] = ()
    """For regression, from the lowest prediction up."""
    cost: Cost | None = None
    """For two classes."""
    coverage: Coverage | None = None
    """For regression: of the 90% ranges."""
    miscalibration: str | None = None
    """The band that is most clearly off, in words, if the predictions are off beyond noise."""
    trend: str | None = None
    """The trend that they lag behind, in words, if that explains it."""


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

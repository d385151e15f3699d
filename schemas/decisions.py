"""What the decisions come to: against the score in use today, rule by rule, and on the latest rows."""

from typing import Literal

from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Benchmark, Figure
from hedgerow.schemas.review import ColumnDrift

Reading = Literal["rising", "falling", "names rising", "names falling", "rates", "forecast"]
"""How a benchmark goes with the positive class: by its value, by its categories' names or by their rates."""


class Group(Record):
    rows: int
    share: float
    """Of the weight."""
    rate: Figure
    """Of the unwanted class: the positive one, unless that is the favourable one."""


class Swaps(Record):
    """Who passes under the model and under the benchmark, when both pass the same share."""

    both: Group
    newly_passed: Group
    newly_failed: Group
    neither: Group
    under_model: Group
    under_benchmark: Group
    has_ties: bool
    """Whether rows with one benchmark score lie on both sides, and were drawn by lot."""


class Comparison(Record):
    """On the rows that have a benchmark."""

    benchmark: Benchmark
    model: float | None = None
    reason: str | None = None
    """Why the difference or its interval is missing."""
    reading: Reading | None = None
    rows: int = 0
    swaps: Swaps | None = None


class Caught(Group):
    """The rows that one rule decides."""

    when: str
    then: str
    reason: str
    model_agrees: float | None
    """The share of them that the model alone would decide in the same way."""


class Policy(Record):
    rules: tuple[Caught, ...]
    failed_by_model: Group
    passed_by_model: Group
    passed: Group
    passed_by_rules_alone: Group
    """If every row that no rule decides were passed."""


class Decisions(Record):
    part: Literal["test", "validation"]
    rows: int
    metric: str
    comparison: Comparison | None = None
    policy: Policy | None = None


class Stability(Record):
    development: int
    latest: int
    """How many rows each has."""
    basis: Literal["dates", "unlabelled", "test"]
    """What makes the latest rows so."""
    since: str | None = None
    """With dates, the earliest of the latest rows'."""
    score: ColumnDrift
    columns: tuple[ColumnDrift, ...]

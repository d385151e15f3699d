"""Something that the user should know about a run."""

from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from hedgerow.schemas.base import Record

DOUBTS = (
    "target_leak", "oversampled", "near_copies", "hidden_groups", "immature_labels", "time_matters",
    "too_good",
)  # fmt: skip
"""The kinds of warning that put the score itself in doubt, until they are cured or accepted."""
UNDATED = "related_undated"
"""The kind of note that stands beside the score: how much of it rests on tables without a time."""
DROPPABLE = ("conflicts", "suspect_labels", "outliers")
"""The kinds that flag rows, which `audit.drop` may name."""

Severity = Literal["info", "warning"]
Cure = dict[str, JsonValue]
"""Lines for the spec, as in {"split": {"group": "customer"}}. A list adds to the one that the spec has."""


class QuickScores(Record):
    """How a quick model predicts the same training rows, as the split has it and as the cure would."""

    metric: Literal["roc_auc", "brier", "rmse"]
    uncured: float
    cured: float


class Finding(Record):
    kind: str
    severity: Severity
    columns: tuple[str, ...] = ()
    message: str
    """What was found, why it matters and what to do. It is for people: programs read the other fields."""
    evidence: dict[str, int | float | str] = Field(default_factory=dict, exclude_if=not_)
    """What was measured, by name."""
    scores: QuickScores | None = Field(default=None, exclude_if=not_)
    cure: Cure = Field(default_factory=dict, exclude_if=not_)
    """Empty if the table itself must change, or if the cure would replace a split that the spec declares."""

    def __hash__(self) -> int:
        return hash((self.kind, self.columns, self.message))  # Its dicts have no hash.


class Findings(Record):
    findings: tuple[Finding, ...] = ()

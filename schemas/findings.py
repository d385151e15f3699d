"""Something that the user should know about a run."""

import json
from operator import not_
from typing import Any, Literal

from pydantic import Field, JsonValue

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.base import Record
from hedgerow.text import spell_number, yaml_text

OF_THE_SPLIT = ("oversampled", "immature_labels", "hidden_groups", "time_matters", "near_copies")
"""The doubts that the survey weighs, in its order."""
DOUBTS = ("target_leak", *OF_THE_SPLIT)
"""The kinds of warning that mean a false score. Each is cured or accepted, or else the run is refused."""
REFUSING = (*DOUBTS, "related_keys", "related_match", "fine_gap")
"""With those that mean that the model is not the one that the spec asks for."""
LIKE_A_BAD_DELIVERY = ("time_matters", "immature_labels")
"""The doubts that a broken feed or wrong labels would pass for."""
ACCEPTABLE = (*DOUBTS, "too_good", "placeholder")
"""The kinds that `audit.accept` may name."""
UNDATED = "related_undated"
"""The kind of note that stands beside the score: how much of it rests on tables without a time."""
DROPPABLE = ("conflicts", "suspect_labels", "outliers")
"""The kinds that flag rows, which `audit.drop` may name."""

Severity = Literal["info", "warning"]
Cure = dict[str, JsonValue]
"""Lines for the spec, as in {"split": {"group": "customer"}}. A list adds to the one that the spec has."""


class QuickScores(Record):
    """How a quick model predicts the same training rows, as the split has it and as the cure would."""

    metric: Literal["roc_auc", "rmse"]
    uncured: float
    cured: float

    @property
    def change(self) -> str:
        """
        >>> QuickScores(metric="roc_auc", uncured=0.851, cured=0.64).change
        'ROC AUC falls from 0.85 to 0.64'
        """
        spell = spell_number if self.metric == "rmse" else "{:.2f}".format
        before, after = spell(self.uncured), spell(self.cured)
        verb = "goes" if before == after else "falls" if self.cured < self.uncured else "rises"
        return f"{METRICS[self.metric].label} {verb} from {before} to {after}"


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
    """Empty if the table itself must change."""

    def __hash__(self) -> int:
        return hash((self.kind, self.columns, self.message))  # Its dicts have no hash.


class Cured(Record):
    """Something that would have made the score false, and that the run has put right."""

    kind: str
    """That of the finding."""
    columns: tuple[str, ...] = ()
    spec: Cure
    """The lines that would declare it."""
    uncured: float | None = None
    """A quick model's score without the cure, in `metric`. With it, that model scores `cured`."""
    cured: float | None = None
    metric: str | None = None
    message: str
    """What was found, and what was done."""
    evidence: dict[str, int | float | str] = Field(default_factory=dict)

    @property
    def is_from_outside(self) -> bool:
        """Whether its evidence lies outside the run's table, so that it could not be found again there."""
        return self.evidence.get("through") in ("scoring_rows", "rewritten")


class Findings(Record):
    findings: tuple[Finding, ...] = ()


def spell_lines(cure: Cure) -> str:
    """
    >>> spell_lines({"split": {"group": "customer"}, "data": {"ignore": ["paid", "no"]}})
    'split.group: customer and data.ignore: [paid, "no"]'
    """
    sections: Any = cure
    return " and ".join(
        f"{section}.{key}: {_flow(value)}" for section in sections for key, value in sections[section].items()
    )


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{yaml_text(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return yaml_text(value) if isinstance(value, str) else json.dumps(value)

"""Something that the user should know about a run."""

from typing import Literal

from hedgerow.schemas.base import Record

DOUBTS = (
    "target_leak", "oversampled", "near_copies", "hidden_groups", "immature_labels", "time_matters",
    "too_good",
)  # fmt: skip
"""The kinds of warning that put the score itself in doubt, until they are cured or accepted."""


class Finding(Record):
    kind: str
    severity: Literal["info", "warning"]
    columns: tuple[str, ...] = ()
    message: str
    """What was found, why it matters and what to do."""


class Findings(Record):
    findings: tuple[Finding, ...] = ()

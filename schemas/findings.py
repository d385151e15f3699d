"""Something that the user should know about a run."""

from collections.abc import Mapping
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


def doubt(kind: str, columns: tuple[str, ...], message: str) -> Finding:
    way_out = f' If this is as it should be, say why in audit.accept: {{{kind}: "your reason"}}.'
    return Finding(kind=kind, severity="warning", columns=columns, message=message + way_out)


def settled(finding: Finding, accepted: Mapping[str, str]) -> Finding:
    """An accepted doubt becomes a note, which keeps the evidence beside the user's reason."""
    if finding.kind not in accepted or finding.severity != "warning":
        return finding
    evidence = finding.message.partition(" If this is as it should be")[0]
    message = (
        f"audit.accept settles {finding.kind}: {accepted[finding.kind].strip().rstrip('.')}. The doubt was: "
        f"{evidence}"
    )
    return finding.model_copy(update={"severity": "info", "message": message})

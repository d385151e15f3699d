"""Something that the user should know about a run."""

from typing import Literal

from hedgerow.schemas.base import Record


class Finding(Record):
    kind: str
    severity: Literal["info", "warning"]
    columns: tuple[str, ...] = ()
    message: str
    """What was found, why it matters and what to do."""


class Findings(Record):
    findings: tuple[Finding, ...] = ()

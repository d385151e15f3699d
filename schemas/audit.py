"""What the audit found in the training rows, and what `init` and `check` offer for the spec."""

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding


class ExampleRow(Record):
    """A training row that shows a finding. Its values are spelled for display."""

    key: str
    row: int
    """The position among the source's data rows, from 1."""
    target: str
    values: dict[str, str | None]
    """The few columns that bear on the finding, the same for all its examples. None is a missing value."""
    note: str
    """Why this row is shown."""


class AuditSummary(Record):
    findings: tuple[Finding, ...] = ()
    """Leaks come first."""
    unusable: tuple[str, ...] = ()
    """Identifier, free-text, constant and empty columns, which are left out of the features."""
    leaks: tuple[str, ...] = ()
    """Columns that look like leaks and that `audit.allow_leaks` does not name. They stay in the features."""
    skipped: dict[str, str] = Field(default_factory=dict)
    """The checks that could not be made, and why."""
    flagged: dict[str, int] = Field(default_factory=dict)
    """How many rows each of conflicts, suspect_labels and outliers flagged."""
    examples: dict[str, tuple[ExampleRow, ...]] = Field(default_factory=dict)
    """By finding kind: target_leak, conflicts, suspect_labels, outliers. A kind with none is absent."""


class Proposal(Record):
    key: str
    column: str
    why: str
    """Follows the column's name, as in "differs in every row"."""

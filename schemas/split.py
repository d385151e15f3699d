"""What a workspace remembers of its split, and what a run says about it."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.fields import Duration, Time, spell_time
from hedgerow.schemas.findings import Cured, Finding
from hedgerow.schemas.spec import SplitSpec

Method = Literal["random", "group", "time", "column"]

FURTHEST_PART = "exposure"
"""The stored name of the memory's column that says how far towards training a row has ever come."""


class CopyRule(Record):
    columns: tuple[str, ...]
    """Rows that agree on all of these are repeats."""
    ignored: tuple[str, ...]
    """`data.ignore` when this was decided."""
    together: bool
    """Whether repeats are copies, which stay in one part, and not the work of chance."""


class Boundaries(Record):
    """The first moments of the validation and test periods."""

    validation: Time | None = None
    test: Time | None = None


class Precautions(Record):
    """What hedgerow has added to the spec, and what its survey found. A later run starts from the same."""

    cures: tuple[Cured, ...] = ()
    surveyed: str | None = None
    """A digest of the keys of the labelled rows that the survey read."""
    findings: tuple[Finding, ...] = ()
    """The survey's, less those that were cured."""
    unchecked: dict[str, str] = Field(default_factory=dict)


class SplitState(Record):
    """All that was decided once. With the memory of keys, it is the state that a run starts from."""

    generation: int
    settings: SplitSpec
    contract: Contract
    key_columns: tuple[str, ...]
    copies: CopyRule
    classes: tuple[str, ...] = ()
    boundaries: Boundaries = Boundaries()
    outcome: str | None = None
    """How the target is made from events, if it is."""
    precautions: Precautions = Precautions()
    memory: str
    """The digest of the memory's file."""


class Arrangement(Record):
    """What the split already takes care of, so that the audit doubts only the rest."""

    part: str | None = None
    is_grouped: bool = False
    is_thinned: bool = False
    """Whether `split.oversampled` is set."""
    copies: str = "auto"
    moment: str | None = None
    outcome_after: Duration | None = None
    test_length: timedelta | None = None
    """Under split.time, from the last date before the test period to the last in it."""
    apart: tuple[str, ...] = ()
    """The columns of split.group; under split.column, those whose held-out values the training rows lack."""
    ordered: tuple[str, ...] = ()
    """Under split.column, the dates by which the held-out rows are the later ones."""


class RowCounts(Record):
    read: int = 0
    quarantined: int = 0
    filtered: int = 0
    unlabelled: int = 0
    immature: int = 0
    unused: int = 0
    train: int = 0
    validation: int = 0
    test: int = 0


class Protection(Record):
    """One way in which test rows could be known to the model, measured."""

    name: Literal["keys", "history", "copies", "groups", "dates"]
    question: str
    crossing: int
    """The test rows of which the question is true."""
    enforced: bool
    """False where the spec's way to split, or chance, lets such rows be."""


class Spans(Record):
    column: str
    parts: dict[str, tuple[Time, Time]]
    """The first and last dates of the train, validation and test rows."""

    def spell(self, part: str) -> str:
        return " to ".join(spell_time(end).partition(" ")[0] for end in self.parts[part])

    @property
    def is_out_of_time(self) -> bool:
        """Whether every test row is later than every fitted one."""
        ends = [last for part, (_, last) in self.parts.items() if part != "test"]
        return "test" in self.parts and bool(ends) and self.parts["test"][0] > max(ends)  # type: ignore[operator]


class SplitSummary(Record):
    method: Method
    generation: int
    keyed_by: str | None
    """The id column; None where keys are digests of the rows' values."""
    parts: dict[str, int]
    boundaries: Boundaries
    protections: tuple[Protection, ...]
    test_content: str
    spans: Spans | None = None
    gap: Duration | None = None
    findings: tuple[Finding, ...]


class QuarantineReason(Record):
    column: str
    rule: str
    rows: int


class TableSummary(Record):
    contract: Contract
    key_columns: tuple[str, ...]
    read: int
    quarantined: int
    filtered: int = 0
    reasons: tuple[QuarantineReason, ...]
    complete_until: datetime | None = None
    """Outcomes are known up to here, where they take time."""
    findings: tuple[Finding, ...]


class CopiesSummary(Record):
    rule: CopyRule
    findings: tuple[Finding, ...]

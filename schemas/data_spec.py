"""The `data` part of the spec: where the table is and what its columns must hold."""

import re
from os.path import normpath
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from hedgerow.schemas.base import SpecPart
from hedgerow.schemas.fields import Choices, Duration, Moment, Several, Text, Window, usual_length
from hedgerow.text import did_you_mean

Task = Literal["classification", "regression"]
ColumnType = Literal["number", "category", "boolean", "date", "time", "text"]
AS_OF = "as_of"
"""The column of a snapshot's date."""
ROW_ID = "snapshot_id"
"""The id of a row that is named by its key and date."""


class Query(SpecPart):
    url_env: str
    """The environment variable that holds the SQLAlchemy URL, so that no password is in the spec."""
    query: str
    """The SELECT to run."""


class Among(NamedTuple):
    """The rows that are wanted of a source. A reader may give others too."""

    column: str
    numbers: tuple[int, ...]
    """Those that it may hold, if it holds whole numbers."""
    names: tuple[str, ...] | None
    """If it holds text, the characters that a wanted value has in order, in any case. None if unknown."""


class ReadOptions(SpecPart):
    separator: str | None = None
    """The character between fields; " " is any run of spaces. Default: found from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: found from the values."""
    encoding: str = "utf-8"
    """The text encoding, such as cp1252."""
    sheet: Text | None = None
    """The Excel sheet."""
    header_row: int | None = Field(default=None, ge=1)
    """The line that holds the column names, from 1. Default: found from the file."""
    names: Several[Text] = ()
    """The column names of a file that has no header. With header_row, they replace that line's."""


class ColumnSpec(SpecPart):
    type: ColumnType | None = None
    """Default: inferred on the first run, then remembered. Text is a feature only with `use: words`."""
    min: Text | None = None
    """The least number or date allowed."""
    max: Text | None = None
    """The greatest number or date allowed."""
    nullable: bool = True
    """Whether a value may be missing."""
    missing: Several[Text] = ()
    """Spellings of a missing value in this column alone, such as 0 or -999."""
    values: Several[Text] | None = None
    """The categories allowed."""
    format: str | None = None
    """A date's strptime format, such as "%d/%m/%Y"."""
    monotone: Literal["increasing", "decreasing"] | None = None
    """The prediction may only rise, or only fall, as this number grows."""
    bins: tuple[Text | tuple[Text, ...], ...] | None = Field(
        default=None, exclude_if=lambda bins: bins is None
    )
    """A scorecard's bins, kept exactly: upper ends, as in [20, 40], or groups, as in [[CA, WA], [TX]]."""
    use: Literal["words"] | None = None
    """Learn from the words of a text column."""
    reason: Text | None = None
    """What `predict --adverse` says when this column counts against a row. Default: its name."""

    @model_validator(mode="after")
    def _words_are_text(self) -> Self:
        if self.use and self.type not in (None, "text"):
            raise ValueError(f"use: words needs type text, not {self.type}. Change one of them.")
        return self


def as_pairs(key: Any) -> Any:
    names = key if isinstance(key, list | tuple) else [key]
    return {name: name for name in names} if all(isinstance(name, str | int) for name in names) else key


class RelatedSpec(SpecPart):
    source: str | Query
    """A path, a glob, an fsspec URL or a query."""
    key: Annotated[
        dict[Text, Text],
        Field(min_length=1),
        BeforeValidator(as_pairs),
        WithJsonSchema({"type": ["string", "array", "object"]}),
    ]
    """The column or columns that both tables have, or a mapping from our names to theirs."""
    time: Text | None = None
    """The date column that says when each row became known. Without it, a key must have one row."""
    id: Text | None = None
    """The column that names each event, so that one delivered twice counts once. Default: looked for."""
    period: Literal["moment", "day", "week", "month", "quarter", "year"] | None = None
    """What each `time` stands for. A period is known when it is over. Default: found from the times."""
    known_after: Duration | None = None
    """How long a row takes to reach this table, as in 2d."""
    windows: Annotated[Choices[Window], Field(max_length=12)] | None = None
    """The periods to summarise, as in [30d, 12mo, all]. Default: chosen from the gaps between events."""
    ignore: Several[Text] = ()
    """Columns that give no features, such as those that are filled in later."""
    read: ReadOptions = ReadOptions()
    """As `data.read`, for this table."""
    columns: dict[Text, ColumnSpec] = Field(default_factory=dict)
    """As `data.columns`, for this table."""

    @model_validator(mode="after")
    def _timed(self) -> Self:
        if self.time is None and (self.known_after or self.windows or self.id or self.period):
            raise ValueError(
                "windows, known_after, period and id need a date column. Set time, or remove them."
            )
        return self


class SnapshotsSpec(SpecPart):
    model_config = ConfigDict(serialize_by_alias=True)

    of: Text
    """A table under related. Its key is the row's key."""
    every: Duration
    """How far apart the dates are, as in 1w or 1mo."""
    start: Moment | None = Field(default=None, alias="from")
    """The first date. Default: the first Monday or first of a month that has active_within of history."""
    active_within: Duration | None = None
    """A key gets a row if it has an event this long before the date. Default: any earlier event."""

    @model_validator(mode="after")
    def _lasting(self) -> Self:
        if not self.every or (self.active_within is not None and not self.active_within):
            raise ValueError("every and active_within must be longer than zero, as in 1mo.")
        return self


class OutcomeSpec(SpecPart):
    of: Text
    """A table under related."""
    within: Duration
    """The events from as_of until this much later count, as in 90d."""
    value: Text
    """SQL over those events, as in count(*) = 0. NULL leaves the row unlabelled."""

    @model_validator(mode="after")
    def _lasting(self) -> Self:
        if not self.within:
            raise ValueError("within must be longer than zero, as in 90d.")
        return self


class DataSpec(SpecPart):
    source: str | Query | None = None
    """A path, a glob, an fsspec URL or a query. Required, but for snapshots or a DataFrame in Python."""
    snapshots: SnapshotsSpec | None = None
    """In place of source: a row for each active key and date, whose column is `as_of`."""
    outcome: OutcomeSpec | None = None
    """Makes the target from each row's later events. The id, the split by time and its gap follow."""
    target: Text
    """The column to predict."""
    task: Task | None = None
    """Default: inferred on the first run, then remembered."""
    positive: Text | None = None
    """The class of interest among two. Default: 1, true or yes, and otherwise the rarer one."""
    id: Text | None = None
    """The column that names each row for good, so that an edited row keeps its part."""
    weight: Text | None = None
    """The column of row weights, for fitting and for every metric."""
    as_of: Text | None = None
    """The date column that says when each row's prediction is made. Default: split.time."""
    outcome_after: Duration | None = None
    """How long an outcome takes to be known, as in 12mo. Younger rows are immature, and are not used."""
    complete_until: Moment | None = None
    """Outcomes are known up to this date. Default: the latest date in the table or its events."""
    exposure: Text | None = None
    """The target is a count or amount over this column's exposure, and predictions grow in step with it."""
    ignore: Several[Text] = ()
    """Columns that are never features."""
    features: Choices[Text] | None = None
    """The only columns to learn from. A related table's name keeps all its features. Default: all."""
    where: Text | None = None
    """SQL over one row, as in age >= 18. Other rows are filtered out, and `predict` does not score them."""
    derive: dict[Text, Text] = Field(default_factory=dict)
    """New columns by name, each as SQL over one row. One may use those before it."""
    related: dict[str, RelatedSpec] = Field(default_factory=dict)
    """Other tables by name. Each gives features from what was known at each row's `as_of`."""
    missing: Several[Text] = ()
    """Further spellings of a missing value."""
    read: ReadOptions = ReadOptions()
    columns: dict[Text, ColumnSpec] = Field(default_factory=dict)
    """Types and rules by column name. A row that breaks one is quarantined."""
    max_quarantined: float = Field(default=0.05, ge=0, le=1)
    """The share of all rows, and of the new ones, that may be quarantined before the run is refused."""

    @property
    def logs(self) -> list[str]:
        """The related tables that the rows and their labels are made from."""
        return list(dict.fromkeys(made.of for made in (self.snapshots, self.outcome) if made))

    @property
    def url_env(self) -> str | None:
        """Of the spec's database: the main table's, or else the first related table's that has one."""
        sources = (self.source, *(table.source for table in self.related.values()))
        return next((source.url_env for source in sources if isinstance(source, Query)), None)

    @model_validator(mode="after")
    def _made_from_events(self) -> Self:
        for key, made in (("snapshots", self.snapshots), ("outcome", self.outcome)):
            if made and made.of not in self.related:
                hint = did_you_mean(made.of, self.related) if self.related else "Describe it there."
                raise ValueError(f'{key}.of is "{made.of}", which is not a table under related. {hint}')
            if made and self.related[made.of].time is None:
                raise ValueError(f"{key} needs the events' dates. Set related.{made.of}.time.")
        if self.snapshots and self.source:
            raise ValueError("source and snapshots each give the rows. Keep one of them.")
        if self.snapshots and not self.outcome:
            raise ValueError(
                "snapshots have no target of their own. Set outcome to make one from the events."
            )
        if self.snapshots and (self.as_of or AS_OF, self.id or ROW_ID) != (AS_OF, ROW_ID):
            raise ValueError("a snapshot is named by its key and its date, as_of. Remove id and as_of.")
        wait = self.outcome_after
        if self.outcome and wait is not None and usual_length(wait) < usual_length(self.outcome.within):
            raise ValueError("outcome_after is shorter than outcome.within. Remove it.")
        return self

    def is_own_history(self, related: str) -> bool:
        """Whether that related table is the main table itself."""
        ours, theirs = self.source, self.related[related].source
        if isinstance(ours, str) and isinstance(theirs, str):
            return normpath(ours) == normpath(theirs)
        return ours == theirs

    @field_validator("related")
    @classmethod
    def _plain_names(cls, related: dict[str, RelatedSpec]) -> dict[str, RelatedSpec]:
        """They name files, features and SQL tables."""
        for name in related:
            if not re.fullmatch(r"[^\W\d_]\w{0,39}", name):
                raise ValueError(f'"{name}" cannot name a table. Use up to 40 letters, digits and _.')
        if len({name.casefold() for name in related}) < len(related):
            raise ValueError("two tables' names differ only in case. Rename one.")
        return related

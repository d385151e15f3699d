"""The `data` part of the spec: where the table is and what its columns must hold."""

from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.fields import Duration, Several, Text

Task = Literal["classification", "regression"]
ColumnType = Literal["number", "category", "boolean", "date", "text"]


class Query(Record):
    url_env: str
    """The environment variable that holds the SQLAlchemy URL, so that no password is in the spec."""
    query: str
    """The SELECT to run."""


class ReadOptions(Record):
    separator: str | None = None
    """The character between fields. Default: found from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: found from the values."""
    encoding: str = "utf-8"
    """The text encoding, such as cp1252."""
    sheet: Text | None = None
    """The Excel sheet."""
    header_row: int | None = Field(default=None, ge=1)
    """The line that holds the column names, from 1. Default: found from the file."""


class ColumnSpec(Record):
    type: ColumnType | None = None
    """Default: inferred on the first run, then remembered. Text is kept, but is never a feature."""
    min: Text | None = None
    """The least number or date allowed."""
    max: Text | None = None
    """The greatest number or date allowed."""
    nullable: bool = True
    """Whether a value may be missing."""
    values: Several[Text] | None = None
    """The categories allowed."""
    format: str | None = None
    """A date's strptime format, such as "%d/%m/%Y"."""
    monotone: Literal["increasing", "decreasing"] | None = None
    """The prediction may only rise, or only fall, as this number grows."""


class DataSpec(Record):
    source: str | Query | None = None
    """A path, a glob, an fsspec URL or a query. Required unless a DataFrame is given in Python."""
    target: Text
    """The column to predict."""
    task: Task | None = None
    """Default: inferred on the first run, then remembered."""
    positive: Text | None = None
    """The class of interest among two. Default: the rarer one."""
    id: Text | None = None
    """The column that names each row for good, so that an edited row keeps its part."""
    weight: Text | None = None
    """The column of row weights, for fitting and for every metric."""
    as_of: Text | None = None
    """The date column that says when each row's prediction is made. Default: split.time."""
    outcome_after: Duration | None = None
    """How long an outcome takes to be known, as in 12mo. Younger rows are immature, and are not used."""
    ignore: Several[Text] = ()
    """Columns that are never features."""
    missing: Several[Text] = ()
    """Further spellings of a missing value."""
    read: ReadOptions = ReadOptions()
    columns: dict[Text, ColumnSpec] = Field(default_factory=dict)
    """Types and rules by column name. A row that breaks one is quarantined."""
    max_quarantined: float = Field(default=0.05, ge=0, le=1)
    """The share of all rows, and of the new ones, that may be quarantined before the run is refused."""

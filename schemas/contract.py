"""The table contract: each column's type and rules, as declared or as inferred once."""

from collections.abc import Iterable, Sequence
from operator import not_
from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import ColumnSpec, ColumnType, ReadOptions, Task
from hedgerow.schemas.fields import Duration
from hedgerow.schemas.problem import Input
from hedgerow.text import quoted_list

ROW_ORDER = "_row"
"""As `split.time`, the order in which the source has its rows."""
RISING = "_rising"
RUNS = (ROW_ORDER, RISING)
"""In `split.group`, they bind neighbouring rows for as long as the other columns stay equal, or rise."""
BLANK_SPELLINGS = ("NA", "N/A", "n/a", "None", "NULL", "null", "NaN", "nan", "<NA>")
"""The words that pandas reads as missing, unless it is told not to."""


class ColumnContract(ColumnSpec):
    type: ColumnType
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a number column, which settles a value such as 1,234."""
    percent: bool = False
    """Whether its numbers are written with a percent sign."""
    words: bool = False
    """Whether its categories or text are mostly not numbers, so that a change to numbers is noticed."""
    empty: bool = False
    """Whether it is text only because it had no values when it was first read."""
    duration: bool = False
    """Whether its numbers are seconds, which may be written as in 1 day 02:30:00."""
    day_numbers: bool = False
    """Whether its dates may be written as a spreadsheet's day numbers, such as 45594."""


class Form(Record):
    """How a column was written, so that a file that departs from it is noticed."""

    header: str | None = None
    """Its name as the source spells it, if that differs."""
    blanks: bool = False
    blank_words: tuple[str, ...] = ()
    """Its categories, such as NA, that pandas reads as missing; the commonest first."""
    padded: bool = False
    """Whether it has categories, such as 007 or 1.10, that change when they are read as numbers."""
    digits: int | None = None
    """The width of its codes, if they have leading zeros and all have one width."""
    marks: tuple[str, ...] = ()
    """Its currencies, and any of %, plain, duration, zone and no zone."""
    units: tuple[str, ...] = ()
    """From the row of units under the header."""


Statistic = Literal[
    "count", "sum", "mean", "min", "max", "share", "latest", "days_since_first", "days_since_latest",
    "count_vs_usual", "mean_vs_usual", "value",
]  # fmt: skip


class Aggregate(Record):
    """What one related feature measures. A `value` comes from a table with one row a key."""

    statistic: Statistic
    column: str | None = None
    window: str = "all"
    category: str | None = None
    """The one whose share it is."""


Period = Literal["day", "week", "month", "quarter", "year"]
SEVERAL_ZONES = "several"


class RelatedContract(Record):
    """All that is needed to read a related table again, and to compute the same features from it."""

    key: dict[str, str]
    """Our columns, and theirs."""
    time: str | None = None
    known_after: Duration | None = None
    columns: dict[str, ColumnContract]
    ignored: tuple[str, ...] = ()
    read: ReadOptions = ReadOptions()
    forms: dict[str, Form] = Field(default_factory=dict, exclude_if=not_)
    """The marks and units of its number columns."""
    daily: bool = False
    """Whether `time` holds days, so that midnight stands for some time that day."""
    zones: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Those whose midnights its days may begin at, if they are written with a zone."""
    period: Period | None = Field(default=None, exclude_if=not_)
    """What `time` stands for, if that is more than `daily` says."""
    also_days: bool = Field(default=False, exclude_if=not_)
    """Whether only the times that begin a period stand for one."""
    zone_doubt: int = Field(default=0, exclude_if=not_)
    """The hours that an event is held back, because it or `as_of` has no zone and the other has."""
    id: str | None = Field(default=None, exclude_if=not_)
    """The column that names each event."""
    id_is_found: bool = Field(default=False, exclude_if=not_)
    max_quarantined: float = 0.05
    features: dict[str, Aggregate] = Field(default_factory=dict)
    """By name. They are chosen after the split."""
    matched: float | None = None
    """The share of the training rows that found a match."""

    def columns_read(self, names: Iterable[str]) -> list[str]:
        """Its own columns, from which the features among these `names` are made."""
        read = (self.features[name].column for name in names if name in self.features)
        return list(dict.fromkeys(filter(None, read)))


class Expression(Record):
    sql: str
    """As the spec has it."""
    reads: tuple[str, ...]
    """The columns that it names."""


class Rule(Record):
    """One of `decision.rules`, checked against the table."""

    when: Expression
    then: int
    """The class's position."""
    reason: str


class Contract(Record):
    """All that is needed to type a table the same way again. Names are spelled as in the typed table."""

    task: Task
    target: str
    id: str | None = None
    weight: str | None = None
    exposure: str | None = None
    group: str | None = None
    group_by: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """In place of `group`, where `split.group` is a list."""
    time: str | None = None
    part: str | None = None
    """The user's own split column."""
    as_of: str | None = None
    """As declared. `moment` adds the default."""
    ignored: tuple[str, ...] = ()
    columns: dict[str, ColumnContract] = Field(default_factory=dict)
    """Every column of the source in its order, then those that are made."""
    missing: tuple[str, ...] = ()
    read: ReadOptions = ReadOptions()
    """As declared, with the separator that was found."""
    forms: dict[str, Form] = Field(default_factory=dict)
    """Of the source's columns. A model's show its fitted rows' blanks and codes; early ones have none."""

    row_key: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """The columns that name a row together with `moment`, where its id is made from them."""

    derived: dict[str, Expression] = Field(default_factory=dict)
    where: Expression | None = None
    related: dict[str, RelatedContract] = Field(default_factory=dict)
    kept: tuple[str, ...] | None = None
    """`data.features`, if it is given."""

    @property
    def made(self) -> list[str]:
        """The derived and related columns. They come and go with the spec, so no row is known by them."""
        return [*self.derived, *(name for table in self.related.values() for name in table.features)]

    @property
    def joined_by(self) -> list[str]:
        """The columns that say which related rows are a row's, and as of when."""
        keys = (name for table in self.related.values() for name in table.key)
        return list(dict.fromkeys([*keys, *filter(None, [self.moment])]))

    @property
    def of_source(self) -> "Contract":
        """As it would be if the spec made no column and kept them all."""
        columns = dict(self.columns)
        for name in self.made:
            del columns[name]
        ignored = tuple(name for name in self.ignored if name in columns or name not in self.columns)
        plain: dict[str, object] = {"derived": {}, "where": None, "related": {}, "kept": None}
        return self.model_copy(update=plain | {"columns": columns, "ignored": ignored})

    def blank_spellings(self, name: str) -> tuple[str, ...]:
        """The words, such as NA, that a category column knows only as blanks, as if pandas had read it."""
        form = self.forms.get(name)
        if form is None or not form.blanks or self.columns[name].type != "category":
            return ()
        known = {word.lower() for word in form.blank_words}
        return tuple(word for word in BLANK_SPELLINGS if word.lower() not in known)

    def missing_in(self, name: str) -> tuple[str, ...]:
        """What is read as a missing value in this column of rows to score."""
        return (*self.missing, *self.columns[name].missing, *self.blank_spellings(name))

    def header(self, name: str) -> str:
        """The column's name as the source spells it."""
        return (name in self.forms and self.forms[name].header) or name

    def needs(self, names: Iterable[str]) -> list[str]:
        """These columns and all that they and `where` are computed from, each after what it reads."""
        keys = {
            name: (*table.key, *([self.moment] if table.time and self.moment else []))
            for table in self.related.values()
            for name in table.features
        }
        reads = {name: expression.reads for name, expression in self.derived.items()} | keys
        needed = dict.fromkeys([*names, *(self.where.reads if self.where else ())])
        for name in reversed(reads):
            needed |= dict.fromkeys(reads[name] if name in needed else ())
        return [*(name for name in needed if name not in reads), *(name for name in reads if name in needed)]

    def raw_columns(self, names: Iterable[str]) -> list[str]:
        """The source's columns from which these are computed."""
        made = set(self.made)
        return [name for name in self.needs(names) if name not in made]

    def definition(self, name: str) -> object:
        """Equal under two contracts if both compute the column in the same way."""
        if expression := self.derived.get(name):
            return expression.sql, [self.definition(read) for read in expression.reads]
        for table in self.related.values():
            if name in table.features:
                keys = [self.definition(key) for key in table.key]
                timing = table.known_after, table.period, table.zone_doubt, bool(set(table.zones) - {"UTC"})
                return table.key, keys, table.time, timing, self.moment, table.features[name]
        return None

    def steady(self, inputs: Iterable[Input]) -> list[Input]:
        """Less the columns that move with the calendar, and so drift however sound the feed is."""
        piling = ("count", "sum", "min", "max", "days_since_first", "days_since_latest")
        moving = {
            name
            for table in self.related.values()
            for name, one in table.features.items()
            if (one.window == "all" and one.statistic in piling) or one.statistic.endswith("_vs_usual")
        }
        for name, expression in self.derived.items():
            if {self.moment, *moving} & set(expression.reads):
                moving.add(name)
        return [column for column in inputs if column.name not in moving]

    @property
    def may_learn_from_time(self) -> bool:
        """Whether `split.time` is a column that the spec leaves free to be a feature."""
        if self.time not in self.columns or self.time in self.ignored or self.columns[self.time].monotone:
            return False
        return self.kept is None or self.time in self.kept

    @property
    def has_history_by_date(self) -> bool:
        """Whether equal rows on either side of a time split have different histories, and are no copies."""
        return self.moment == self.time and any(table.time for table in self.related.values())

    @property
    def population(self) -> object:
        """Equal under two contracts if `where` keeps the same rows."""
        return self.where and (self.where.sql, [self.definition(read) for read in self.where.reads])

    @property
    def moment(self) -> str | None:
        """The date column that says when each row's prediction is made."""
        return self.as_of or (self.time if self.is_split_by_date else None)

    @property
    def is_split_by_date(self) -> bool:
        """False where `time` is unset, counts periods or is the rows' order."""
        return self.time in self.columns and self.columns[self.time].type == "date"

    @property
    def grouping(self) -> tuple[str, ...]:
        return (self.group,) if self.group else self.group_by

    @property
    def inputs(self) -> dict[str, ColumnContract]:
        """The columns with no other role, from which features are chosen."""
        taken = {
            self.target,
            self.id,
            self.weight,
            self.exposure,
            self.group,
            self.time,
            self.part,
            self.as_of,
            *self.ignored,
        }
        # Of several columns, the numbers also measure what they mark.
        if set(RUNS).isdisjoint(self.group_by):
            taken |= {name for name in self.group_by if self.columns[name].type != "number"}
        if self.kept is not None:
            taken = (taken - {self.time, self.as_of}) | (self.columns.keys() - set(self.kept))
        return {name: column for name, column in self.columns.items() if name not in taken}


def spell_group(columns: Sequence[str]) -> str:
    """
    >>> spell_group(["customer"]), spell_group(["_row", "sex"])
    ('"customer"', 'run of equal "sex"')
    """
    named = quoted_list([name for name in columns if name not in RUNS])
    if RISING in columns:
        return f"run of rising {named}"
    return (
        f"run of equal {named}" if ROW_ORDER in columns else named if len(columns) == 1 else f"set of {named}"
    )

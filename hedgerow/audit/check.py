"""What every check takes and gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hedgerow.audit.strength import column_strengths
from hedgerow.holdout.audit_context import AuditContext
from hedgerow.holdout.copies import Twins
from hedgerow.holdout.folds import fold_numbers
from hedgerow.holdout.hashing import Digests, row_digests
from hedgerow.learners.interface import Examples, Flags, Floats, Ints
from hedgerow.model.examples import learn_examples
from hedgerow.model.features import Feature
from hedgerow.schemas.audit import ExampleRow
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec

FOLDS = 5
FEWEST_MEASURED = 60
SAMPLE_ROWS = 20_000
SHOWN_ROWS = 6
SHOWN_COLUMNS = 5
_CHUNK_ROWS = 20_000
_SAMPLED_OF_EACH_CLASS = 50
_SHOWN_CHARACTERS = 60
_LARGEST = 1e30


@dataclass(frozen=True)
class Subject:
    """The rows under audit, with what several checks need from them. The problem has usable inputs only."""

    rows: pd.DataFrame
    problem: Problem
    seed: int
    spec: AuditSpec = field(default_factory=AuditSpec)
    unusable: tuple[str, ...] = ()
    """The inputs that were left out of the problem."""
    context: AuditContext = field(default_factory=AuditContext)
    raised: tuple[str, ...] = ()
    """The kinds of doubt that earlier checks raised."""
    related: Ints | None = None
    """The sets of rows that one of those found to belong together."""
    is_by_time: bool = False
    """Whether the survey has chosen a split by time, which the problem does not yet show."""
    margin: float = 1
    """How many times the usual gap a doubt needs. A table that grows must not cross the line by chance."""

    def after(self, kind: str, related: Ints | None) -> Self:
        """Each doubt is weighed in the light of the earlier ones, so that one accident draws one finding."""
        related = self.related if self.related is not None else related
        informed = replace(self, raised=(*self.raised, kind), related=related)
        kept = {name: value for name, value in vars(self).items() if name not in ("folds", "strengths")}
        vars(informed).update(kept | vars(informed))  # What is cached and does not depend on `related`.
        return informed

    @cached_property
    def in_order(self) -> Ints:
        """Row positions as the source has them."""
        return np.argsort(self.rows["_row"].to_numpy(), kind="stable")

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _learned(self) -> tuple[tuple[Feature, ...], Examples]:
        return learn_examples(self.rows, self.problem, self.seed)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._learned[0]

    @cached_property
    def examples(self) -> Examples:
        examples = self._learned[1]
        # A placeholder such as 1e308 must not overflow a sum of squares; it is an outlier all the same.
        for numbers in (examples.values, examples.target):
            numbers.clip(-_LARGEST, _LARGEST, out=numbers)
        return examples

    @cached_property
    def folds(self) -> Ints:
        """Regardless of time: the audit estimates no score, and the earliest rows need judging too."""
        return fold_numbers(self.rows.assign(_group=self.related_rows), self.problem, FOLDS, self.seed)

    @property
    def split_by(self) -> str | None:
        """The key that decides the split, unless it is at random."""
        split = self.context.arrangement
        keys = {"time": self.problem.time, "column": split.part, "group": split.is_grouped}
        return next((f"split.{key}" for key, is_set in keys.items() if is_set), None)

    @property
    def related_rows(self) -> Ints:
        return self.rows["_group"].to_numpy() if self.related is None else self.related

    @cached_property
    def other_columns(self) -> pd.DataFrame:
        """All that may describe a row, whether or not the model may use it."""
        inputs = self.rows[[*(column.name for column in self.problem.inputs), *self.unusable]]
        others = self.context.other_columns.drop(columns=["_key", *inputs], errors="ignore")
        return pd.concat([inputs.reset_index(drop=True), others], axis=1)

    @cached_property
    def row_digests(self) -> Digests:
        return row_digests(self.rows, [column.name for column in self.problem.inputs])

    @cached_property
    def twins(self) -> Twins:
        return Twins.among(self.rows, [column.name for column in self.problem.inputs], self.seed)

    def cannot_measure(self, after: str | None = None) -> str | None:
        """Why a doubt cannot be measured on these rows. One of the kind `after` would pass for it."""
        if len(self) < FEWEST_MEASURED:
            return "there are too few rows"
        if not self.features:
            return "no column can be used"
        return f"the {after} finding would pass for it" if after in self.raised else None

    @cached_property
    def strengths(self) -> Floats:
        """For each feature, the share of the target's variation that it explains alone."""
        rows = self.sample(SAMPLE_ROWS)
        return column_strengths(self.examples, rows, self.folds[rows])

    def strongest(self, count: int) -> Ints:
        """Positions of features, the strongest first."""
        return np.argsort(-self.strengths, kind="stable")[:count]

    def sample(self, size: int, among: Flags | None = None) -> Ints:
        """About `size` row positions at random, and enough more that no rare class is lost."""
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        if len(rows) <= size:
            return rows
        rows = np.random.default_rng(self.seed).permutation(rows)
        chosen = np.arange(len(rows)) < size
        if self.problem.classes:
            labels = pd.Series(self.examples.target[rows])
            quota = min(_SAMPLED_OF_EACH_CLASS, size // len(self.problem.classes))
            chosen |= labels.groupby(labels).cumcount().to_numpy() < quota
        return np.sort(rows[chosen])

    def chunks(self) -> Iterator[Ints]:
        """Every row's position, a few at a time to bound memory."""
        for start in range(0, len(self), _CHUNK_ROWS):
            yield np.arange(start, min(start + _CHUNK_ROWS, len(self)))

    def show(self, notes: Mapping[int, str], columns: Sequence[str] = ()) -> tuple[ExampleRow, ...]:
        """The rows at the positions in `notes`, in `columns` or else in the strongest ones."""
        columns = columns or [self.features[at].source for at in self.strongest(SHOWN_COLUMNS)]
        return tuple(
            ExampleRow(
                key=self.rows["_key"].iloc[at],
                row=int(self.rows["_row"].iloc[at]),
                target=spell(self.rows[self.problem.target].iloc[at]) or "",
                values={name: spell(self.rows[name].iloc[at]) for name in columns},
                note=note,
            )
            for at, note in notes.items()
        )


@dataclass(frozen=True)
class FlaggedRows:
    columns: Mapping[str, Any]
    """A check's columns of the row audit, each with a value for every row."""
    flagged: Flags
    droppable: Flags
    """The rows that `audit.drop` leaves out."""


@dataclass(frozen=True)
class CheckResult:
    findings: tuple[Finding, ...] = ()
    examples: tuple[ExampleRow, ...] = ()
    rows: FlaggedRows | None = None
    """None from a check that judges columns or the whole table."""
    related: Ints | None = None
    """A number for each row, shared by those that belong together although the split divides them."""
    left_out: Callable[[pd.DataFrame], Flags] | None = None
    """Which rows of a table the finding's cure would not use."""
    skipped: str | None = None
    """Why the check could not be made."""


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    sentence: str
    """Without its full stop."""
    evidence: dict[str, int | float | str]


@dataclass(frozen=True)
class Check:
    title: str
    looks_for: str
    """What the report's list of checks calls it."""
    run: Callable[[Subject], CheckResult]


def worst(scores: Floats, flagged: Flags) -> list[int]:
    """Positions of the few flagged rows that score highest."""
    rows = np.flatnonzero(flagged)
    return [int(at) for at in rows[np.argsort(-scores[rows], kind="stable")[:SHOWN_ROWS]]]


def spell(value: Any) -> str | None:
    """A typed value as a person would write it.

    >>> spell(3.0), spell(np.True_), spell(pd.Timestamp("2024-05-01")), spell(pd.NA)
    ('3', 'yes', '2024-05-01', None)
    """
    if pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    text = str(value).removesuffix(" 00:00:00")
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"


def share_of_rows(flagged: Flags) -> str:
    """How many training rows are flagged, in words.

    >>> share_of_rows(np.arange(2000) < 3)
    '3 of 2,000 training rows'
    """
    return f"{int(flagged.sum()):,} of {len(flagged):,} training rows"

"""Scores a table of any size, a chunk at a time: one output row for each input row, in order."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.scoring_rows import ColumnMaker, RelatedTables
from hedgerow.learners.interface import UNSEEN, Floats, Ints
from hedgerow.model.caution import cautions, watched_columns
from hedgerow.model.explain_time import clock_of, describe_reach
from hedgerow.model.features import time_as_number
from hedgerow.model.fitted import FittedModel, Prediction
from hedgerow.model.outputs import check_interval, columns_read, id_name, output_columns, range_columns
from hedgerow.model.reasons import ADVERSE_REASONS, adverse_columns, check_adverse, reason_columns
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import Query, ReadOptions
from hedgerow.tables.names import find, fold
from hedgerow.tables.scoring_input import KEPT, Departures, read_for_scoring
from hedgerow.text import counted, quoted_list

_CELLS_AT_ONCE = 2**22
_MOST_TOLD = 20


def reading_as(contract: Contract, read: ReadOptions) -> Contract:
    """With the spec's present encoding and sheet, which describe today's files and not the model."""
    today = contract.read.model_copy(update={"encoding": read.encoding, "sheet": read.sheet})
    return contract.model_copy(update={"read": today})


def _read_ahead(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The next chunk is read while this one is scored and written."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


@dataclass
class Scorer:
    """Counts, as it goes, what the user should hear about."""

    model: FittedModel
    contract: Contract
    reasons: int = 0
    adverse: bool = False
    interval: float | None = None
    rows: int = 0
    undecided: int = 0
    cautioned: int = 0
    ruled: int = 0
    problems: int = 0
    first_problem: str = ""
    unseen: Counter[str] = field(default_factory=Counter)
    """By column: the scored rows whose category the model does not know."""
    unseen_examples: dict[str, str] = field(default_factory=dict)
    latest: float = -math.inf
    """The latest time among the scored rows, for a model that reads it."""
    departures: Departures = field(default_factory=Departures)
    watch: Callable[[pd.DataFrame, Floats], None] | None = None
    """Gets each chunk's typed rows and their outputs, which are NaN where there is no prediction."""
    also: Sequence[str] = ()
    """Further columns to read for it, if the table has them."""
    related: RelatedTables = field(default_factory=RelatedTables)
    keep: Sequence[str] = ()
    """Columns of the input to copy to the output."""

    def __post_init__(self) -> None:
        if self.adverse:
            check_adverse(self.model)
        if self.interval is not None:
            check_interval(self.model, self.interval)

    @cached_property
    def maker(self) -> ColumnMaker:
        return ColumnMaker(self.contract, columns_read(self.model), self.related)

    @property
    def _naming(self) -> list[str]:
        contract = self.contract
        names = [*contract.row_key, contract.moment or ""] if contract.row_key else []
        return [name for name in names if name not in contract.made]

    @property
    def _kept(self) -> list[str]:
        """The id and a snapshot's date are in the output already, as they were typed."""
        typed = {
            fold(self.contract.id or ""),
            *(fold(name) for name in self._naming if name == self.contract.moment),
        }
        names: dict[str, str] = {}
        for name in (*self._naming, *self.keep):
            names.setdefault(fold(name), name)
        return [name for folded, name in names.items() if folded not in typed]

    @property
    def kept_columns(self) -> list[str]:
        """As `watch` sees them."""
        return [KEPT + name for name in self._kept]

    def chunks(self, source: str | Path | pd.DataFrame | Query, folder: Path) -> Iterator[pd.DataFrame]:
        """One at least, even of no rows. Their index counts the input's rows from 0."""
        step = _CELLS_AT_ONCE // (len(self.model.features) + len(self.model.problem.classes) + 1)
        needed = self.contract.raw_columns(columns_read(self.model))
        if self.contract.row_key:  # They head the output, and say whose outcome to look for.
            needed = list(dict.fromkeys([*needed, *self.contract.raw_columns(self._naming)]))
        typed = read_for_scoring(
            source, self.contract, needed, folder, self.also, self.departures, self._kept
        )
        for rows in self.maker.completed(_read_ahead(typed)):
            rows.index = rows["_row"].to_numpy() - 1
            for start in range(0, max(len(rows), 1), step):
                yield self._score(rows.iloc[start : start + step])

    def plain_row(self, row: Mapping[str, Any]) -> pd.DataFrame:
        """The scores that `chunks` would give a row that `PlainRows` has typed. It has no adverse reasons."""
        prediction, columns = self.model.predict_one(row), dict[str, Any]()
        if self.contract.id and self.contract.id in row:
            key: str | None = row[self.contract.id]
            columns[id_name(self.model, self.contract)] = pd.array([key], dtype="str")
        columns |= self._outputs(prediction) | {
            name: pd.array([None], dtype="str") for name in ("problem", "caution")
        }
        if self.reasons:
            columns |= reason_columns(self.model, prediction.values, prediction.outputs, self.reasons)
        return pd.DataFrame(columns, index=pd.RangeIndex(1), copy=False)

    def notes(self) -> Iterator[str]:
        yield from self.maker.notes()
        if self.problems:
            yield (
                f"No prediction for {counted(self.problems, 'row')}; the `problem` column says why. "
                f"The first is {self.first_problem}."
            )
        if clock := clock_of(self.model):
            yield from describe_reach(clock, self.latest)
        changed = self.departures.by_column()
        yield from list(changed.values())[:_MOST_TOLD]
        if others := list(changed)[_MOST_TOLD:]:
            yield f"The form of {quoted_list(others, most=50)} has changed too."
        for name, count in self.unseen.most_common(5):
            yield (
                f'"{name}" holds a category that the model does not know, such as '
                f'"{self.unseen_examples[name][:80]}", in {counted(count, "scored row")}.'
            )
        if others := [name for name, _ in self.unseen.most_common()[5:]]:
            yield f"Unknown categories were also scored in {quoted_list(others)}."
        if self.cautioned:
            yield (
                f"The `caution` column names blanks or categories that the model never met, in "
                f"{counted(self.cautioned, 'row')}."
            )
        if self.ruled:
            yield f"The rules decided {counted(self.ruled, 'row')}; the `rule` column has each one's reason."
        if self.undecided:
            yield f"The tree is undecided on {counted(self.undecided, 'row')}."

    def _score(self, rows: pd.DataFrame) -> pd.DataFrame:
        model, problems = self.model, rows["_problem"]
        broken = problems.notna()
        sound = rows[~broken] if broken.any() else rows
        values, predicted, undecided = prediction = model.predict(sound)
        columns = self._outputs(prediction, self._fitting_rules(sound))
        place = len(columns)
        columns["caution"] = cautions(watched_columns(model, self.contract), sound, values)
        self.cautioned += int(pd.notna(columns["caution"]).sum())
        if self.adverse:
            columns |= adverse_columns(model, self.contract, sound, values, self.reasons or ADVERSE_REASONS)
        elif self.reasons:
            columns |= reason_columns(model, values, predicted, self.reasons)
        scores = pd.DataFrame(columns, index=sound.index).reindex(rows.index)
        scores.insert(place, "problem", problems)
        for place, name in enumerate(dict.fromkeys([*self._naming, *self._kept])):
            if find(name, scores.columns):
                raise InputError(f'"{name}" cannot be kept, since the scores have a column of that name.')
            scores.insert(place, name, rows.get(KEPT + name, rows.get(name)))
        if self.contract.id in rows:
            scores.insert(0, id_name(model, self.contract), rows[self.contract.id].astype("str"))

        if self.watch:
            self.watch(rows, pd.DataFrame(predicted, sound.index).reindex(rows.index).to_numpy())
        if broken.any() and not self.problems:
            first = int(broken.argmax())
            self.first_problem = f"row {rows.index[first] + 1:,}: {problems.iloc[first]}"
        self.rows += len(rows)
        self.problems += len(rows) - len(sound)
        self.undecided += int(undecided.sum())
        self._count_unseen(sound, values)
        if clock := clock_of(model):
            self.latest = np.nanmax(time_as_number(sound[clock.source]), initial=self.latest)
        return scores

    def _fitting_rules(self, rows: pd.DataFrame) -> Ints | None:
        if not self.model.output.rules:
            return None
        from hedgerow.features.policy import first_fitting  # Only then are DuckDB and sqlglot needed.

        fitting = first_fitting(self.model.output.rules, rows, self.contract)
        self.ruled += int((fitting >= 0).sum())
        return fitting

    def _outputs(self, prediction: Prediction, fitting: Ints | None = None) -> dict[str, Any]:
        columns = output_columns(self.model, prediction.outputs, fitting)
        if self.interval is not None:
            columns |= range_columns(self.model, prediction.values, prediction.outputs, self.interval)
        return columns | {"undecided": pd.array(prediction.undecided, dtype="boolean")}

    def _count_unseen(self, rows: pd.DataFrame, values: Floats) -> None:
        for feature, codes in zip(self.model.features, values.T, strict=True):
            if feature.kind == "category" and len(unseen := np.flatnonzero(codes == UNSEEN)):
                self.unseen[feature.source] += len(unseen)
                self.unseen_examples.setdefault(feature.source, rows[feature.source].iloc[unseen[0]])

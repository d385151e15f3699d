"""Gives rows that are to be scored the derived and related columns that their model reads."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hedgerow.features.aggregates import Lookup
from hedgerow.features.attach import respelled, respelling_advice
from hedgerow.features.timeline import Timeline
from hedgerow.features.todays_tables import RelatedTables
from hedgerow.schemas.contract import Contract
from hedgerow.tables.arrow_types import as_text
from hedgerow.tables.rules import failures, in_words
from hedgerow.text import counted, percent

_ROWS_AT_ONCE = 500_000
"""Each lookup passes over the whole related table, so small chunks are gathered."""


class ColumnMaker:
    """Counts, as it goes, what the user should hear about."""

    def __init__(self, contract: Contract, names: Sequence[str], tables: RelatedTables) -> None:
        self.contract, self.needed, self._tables = contract, contract.needs(names), tables
        self._counts: Counter[tuple[str, str]] = Counter()
        self._timelines: dict[str, Timeline] = {
            name: tables.timeline(name, contract)
            for name, table in contract.related.items()
            if table.features.keys() & set(self.needed)
        }

    def completed(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Their rows are typed, and have `_problem`."""
        waiting: list[pd.DataFrame] = []
        for chunk in chunks:
            waiting.append(chunk)
            if not self._timelines or sum(map(len, waiting)) >= _ROWS_AT_ONCE:
                yield self._completed(waiting)
                waiting = []
        if waiting:
            yield self._completed(waiting)

    def _completed(self, chunks: list[pd.DataFrame]) -> pd.DataFrame:
        rows = chunks[0] if len(chunks) == 1 else pd.concat(chunks, ignore_index=True)
        contract = self.contract
        if contract.derived or contract.where:
            rows = self._with_derived(rows.copy(deep=False))
        if any(timeline.table.time for timeline in self._timelines.values()):
            undated = rows[contract.moment].isna() & rows["_problem"].isna()
            rows = rows.assign(
                _problem=rows["_problem"].mask(undated, f"{contract.moment} {in_words('nullable')}")
            )
        for name, timeline in self._timelines.items():
            lookup, sound = Lookup(timeline, rows), rows["_problem"].isna().to_numpy()
            wanted = {
                feature: one for feature, one in timeline.table.features.items() if feature in self.needed
            }
            self._counts[name, "rows"] += int(sound.sum())
            self._counts[name, "matched"] += int(lookup.matched[sound].sum())
            self._counts[name, "respelled"] += respelled(timeline, rows)
            rows = pd.concat([rows, pd.DataFrame(lookup.features(wanted), rows.index)], axis=1)
        return rows

    def notes(self) -> Iterator[str]:
        for name, timeline in self._timelines.items():
            rows, matched = self._counts[name, "rows"], self._counts[name, "matched"]
            table = timeline.table
            said = f'{matched:,} of {counted(rows, "scored row")} found a match in "{name}"'
            said += f"; {percent(table.matched or 0)} of the training rows did."
            if table.time and timeline.rows[table.time].notna().any():
                said += f" Its latest row is of {timeline.rows[table.time].max():%Y-%m-%d}."
            yield said
            if count := self._tables.quarantined[name]:
                yield f'{counted(count, "row")} of "{name}" broke the contract and gave no features.'
            if count := self._counts[name, "respelled"]:
                yield respelling_advice(name, count)

    def _with_derived(self, rows: pd.DataFrame) -> pd.DataFrame:
        from hedgerow.features.derived import OUTSIDE, evaluate, is_within, typed

        columns, problems = self.contract.columns, rows["_problem"].copy()
        for name, expression in self.contract.derived.items():
            if name not in self.needed:
                continue
            values = evaluate(expression, f"data.derive.{name}", rows, columns)[0]
            converted = typed(values, columns[name])
            rows[name] = converted.values
            for (_, rule), failing in failures({name: converted}, {name: columns[name]}).items():
                at, words = (
                    np.flatnonzero(failing & problems.isna().to_numpy()),
                    in_words(rule, columns[name]),
                )
                problems.iloc[at] = [
                    f"{name} {words}" if cell is None else f'{name}: "{cell[:80]}" {words}'
                    for cell in as_text(values.take(at).combine_chunks()).to_pylist()
                ]
        if where := self.contract.where:
            problems = problems.mask(~is_within(where, rows, columns) & problems.isna().to_numpy(), OUTSIDE)
        return rows.assign(_problem=problems)

"""Gives rows that are to be scored the derived and related columns that their model reads."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.aggregates import Lookup
from hedgerow.features.attach import respelled, respelling_advice
from hedgerow.features.related import about, read_as_fitted
from hedgerow.features.timeline import Timeline
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import DataSpec, Query, ReadOptions
from hedgerow.schemas.job import Job
from hedgerow.tables.arrow_types import as_text
from hedgerow.tables.names import resolve
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.rules import failures, in_words
from hedgerow.text import counted, percent


@dataclass(frozen=True, eq=False)
class RelatedSource:
    source: str | Query | pd.DataFrame
    folder: Path
    read: ReadOptions | None = None
    """None for a file that the spec does not describe."""


def related_sources(
    contract: Contract, job: Job | None, given: Mapping[str, str | Path | pd.DataFrame] | None = None
) -> dict[str, RelatedSource]:
    """Today's sources from the spec, and in their place those that are `given`, from the current folder."""
    sources = {
        name: RelatedSource(table.source, job.folder, table.read)
        for name, table in (job.spec.data.related.items() if job else ())
        if job
    }
    for name, source in (given or {}).items():
        if not contract.related:
            raise InputError(f'This model reads no related table, so "{name}" has no use. Leave it out.')
        found = resolve(name, contract.related, "The name", "this model", "related table")
        sources[found] = RelatedSource(source if isinstance(source, pd.DataFrame) else str(source), Path.cwd())
    return sources


class ColumnMaker:
    """Reads each related table once, and counts what the user should hear about."""

    def __init__(self, contract: Contract, names: Sequence[str], sources: Mapping[str, RelatedSource]) -> None:
        self.contract, self.needed = contract, contract.needs(names)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._timelines = {
            name: self._read(name, sources.get(name))
            for name, table in contract.related.items()
            if table.features.keys() & set(self.needed)
        }

    def completed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` are typed, and have `_problem`."""
        contract = self.contract
        if contract.derived or contract.where:
            rows = self._with_derived(rows.copy(deep=False))
        if any(timeline.table.time for timeline in self._timelines.values()):
            undated = rows[contract.moment].isna() & rows["_problem"].isna()
            rows = rows.assign(_problem=rows["_problem"].mask(undated, f"{contract.moment} {in_words('nullable')}"))
        for name, timeline in self._timelines.items():
            lookup, sound = Lookup(timeline, rows), rows["_problem"].isna().to_numpy()
            wanted = {feature: one for feature, one in timeline.table.features.items() if feature in self.needed}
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
            if count := self._counts[name, "quarantined"]:
                yield f'{counted(count, "row")} of "{name}" broke the contract and gave no features.'
            if count := self._counts[name, "respelled"]:
                yield respelling_advice(name, count)

    def _read(self, name: str, given: RelatedSource | None) -> Timeline:
        if given is None:
            raise InputError(
                f'The model reads the related table "{name}", and no spec says where it is today. '
                f'Give it with --related {name}=SOURCE or, in Python, related={{"{name}": SOURCE}}.'
            )
        table = self.contract.related[name]
        read = given.read or table.read.model_copy(update={"separator": None, "header_row": None})
        frame = given.source if isinstance(given.source, pd.DataFrame) else None
        source = None if isinstance(given.source, pd.DataFrame) else given.source
        with about(name):
            data = DataSpec(source=source, target=next(iter(table.key.values())), read=read)
            related = read_as_fitted(read_source(data, given.folder, frame).frame, table, self.contract)
        self._counts[name, "quarantined"] = related.quarantine["_row"].nunique()
        return Timeline(related.rows, table, self.contract)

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
                at, words = np.flatnonzero(failing & problems.isna().to_numpy()), in_words(rule, columns[name])
                problems.iloc[at] = [
                    f"{name} {words}" if cell is None else f'{name}: "{cell[:80]}" {words}'
                    for cell in as_text(values.take(at).combine_chunks()).to_pylist()
                ]
        if where := self.contract.where:
            problems = problems.mask(~is_within(where, rows, columns) & problems.isna().to_numpy(), OUTSIDE)
        return rows.assign(_problem=problems)

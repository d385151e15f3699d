"""Gives rows that are to be scored the derived and related columns that their model reads."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.aggregates import history_of
from hedgerow.features.delivery import as_datetime
from hedgerow.features.event_table import Events
from hedgerow.features.keys import respelling_advice
from hedgerow.features.related import about, read_as_fitted, read_related
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import Query, ReadOptions, RelatedSpec
from hedgerow.schemas.job import Job
from hedgerow.tables.names import resolve
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.rules import describe_rule
from hedgerow.text import counted, percent

GivenTables = Mapping[str, pd.DataFrame | str | os.PathLike[str]]
_ROWS_AT_ONCE = 500_000
"""Each lookup passes over the whole related table, so small chunks are gathered."""


@dataclass(frozen=True, eq=False)
class _Source:
    source: str | Query | pd.DataFrame
    folder: Path
    read: ReadOptions | None = None
    """None for a file that the spec does not describe."""


@dataclass
class RelatedTables:
    """Each is read once, when it is first needed."""

    sources: dict[str, _Source] = field(default_factory=dict)
    quarantined: dict[str, int] = field(default_factory=dict)
    changed_forms: dict[str, list[str]] = field(default_factory=dict)
    snapshots: dict[str, RawPieces] = field(default_factory=dict)
    """Of each table that has been read, as its source has it."""
    _read: dict[str, Events] = field(default_factory=dict)
    _asked: Mapping[str, RelatedSpec] = field(default_factory=dict)

    @classmethod
    def of(cls, contract: Contract, job: Job | None, given: GivenTables | None = None) -> Self:
        """The spec's sources, and in their place those that are `given`, from the current folder."""
        sources = {}
        if job:
            sources = {
                name: _Source(one.source, job.folder, one.read) for name, one in job.spec.data.related.items()
            }
        if not isinstance(given, Mapping | None):
            raise InputError('related takes tables by name, as in related={"payments": payments}.')
        for name, source in (given or {}).items():
            if not contract.related:
                raise InputError(f'This model reads no related table, so "{name}" has no use. Leave it out.')
            found = resolve(name, contract.related, "The name", "this model", "related table")
            if isinstance(source, pd.DataFrame):
                sources[found] = _Source(source, Path.cwd())
            elif not isinstance(source, str | os.PathLike):
                raise InputError(f'Give "{name}" as a DataFrame or a path, not as {type(source).__name__}.')
            elif re.match(r"(?is)\s*(select|with)\s.*\bfrom\b", os.fspath(source)):
                sources[found] = _Source(*query_on(job, os.fspath(source), found))
            else:
                sources[found] = _Source(os.fspath(source), Path.cwd())
        return cls(sources, _asked=job.spec.data.related if job else {})

    def events(self, name: str, contract: Contract) -> Events:
        if name not in self._read:
            self._read[name] = self._events(name, contract)
        return self._read[name]

    def _events(self, name: str, contract: Contract) -> Events:
        if name not in self.sources:
            raise InputError(
                f'The model reads the related table "{name}", and no spec says where it is today. '
                f'Give it with --related {name}=SOURCE or, in Python, related={{"{name}": SOURCE}}.'
            )
        given, table = self.sources[name], contract.related[name]
        read = given.read or table.read.model_copy(update={"separator": None, "header_row": None})
        source, frame = ("", given.source) if isinstance(given.source, pd.DataFrame) else (given.source, None)
        snapshot = read_related(
            name, RelatedSpec(source=source, key=table.key, read=read), given.folder, frame
        )
        with about(name):
            related = read_as_fitted(snapshot, table, contract, self._asked.get(name))
        self.quarantined[name] = related.quarantined
        self.changed_forms[name] = [one.message for one in related.findings if one.kind == "changed_form"]
        self.snapshots[name] = snapshot
        return replace(related.events, table=table)


def query_on(job: Job | None, sql: str, related: str | None = None) -> tuple[Query, Path]:
    """On the database of that related table, or else of the main one, or else the first that the spec has."""
    if job:
        data = job.spec.data
        own = [data.related[related].source] if related in data.related else []
        for source in (*own, data.source, *(table.source for table in data.related.values())):
            if isinstance(source, Query):
                return Query(url_env=source.url_env, query=sql), job.folder
    raise InputError(
        "A query runs on the database that the spec names in data.source.url_env, and there is none. "
        "Give such a spec, or save the rows to a file."
    )


class ColumnMaker:
    """Counts, as it goes, what the user should hear about."""

    def __init__(self, contract: Contract, names: Sequence[str], tables: RelatedTables) -> None:
        self.contract, self.needed, self._tables = contract, contract.needs(names), tables
        self._counts: Counter[tuple[str, str]] = Counter()
        self.tables_read: dict[str, Events] = {
            name: tables.events(name, contract)
            for name, table in contract.related.items()
            if table.features.keys() & set(self.needed)
        }

    def completed(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Their rows are typed, and have `_problem`."""
        waiting: list[pd.DataFrame] = []
        for chunk in chunks:
            waiting.append(chunk)
            if not self.tables_read or sum(map(len, waiting)) >= _ROWS_AT_ONCE:
                yield self._completed(waiting)
                waiting = []
        if waiting:
            yield self._completed(waiting)

    def _completed(self, chunks: list[pd.DataFrame]) -> pd.DataFrame:
        rows = chunks[0] if len(chunks) == 1 else pd.concat(chunks, ignore_index=True)
        contract = self.contract
        if contract.derived or contract.where:
            from hedgerow.features.derived import with_derived  # Only then are DuckDB and sqlglot needed.

            rows = with_derived(rows, contract, self.needed)
        if any(events.table.time for events in self.tables_read.values()):
            undated = rows[contract.moment].isna() & rows["_problem"].isna()
            rows = rows.assign(
                _problem=rows["_problem"].mask(undated, f"{contract.moment} {describe_rule('nullable')}")
            )
        for name, events in self.tables_read.items():
            sound = rows["_problem"].isna().to_numpy()
            wanted = {
                feature: one for feature, one in events.table.features.items() if feature in self.needed
            }
            features, matched = history_of(events, rows, wanted)
            self._counts[name, "rows"] += int(sound.sum())
            self._counts[name, "matched"] += int(matched[sound].sum())
            self._counts[name, "respelled"] += events.respelled(rows)
            rows = pd.concat([rows, pd.DataFrame(features, rows.index, copy=False)], axis=1)
        return rows

    def notes(self) -> Iterator[str]:
        for name, events in self.tables_read.items():
            rows, matched = self._counts[name, "rows"], self._counts[name, "matched"]
            table = events.table
            said = f'{matched:,} of {counted(rows, "scored row")} found a match in "{name}"'
            said += f"; {percent(table.matched or 0)} of the training rows did."
            if table.time and len(events.days):
                said += f" Its latest row is of {as_datetime(events.days['max'].iloc[-1]):%Y-%m-%d}."
            yield said
            yield from (f'In "{name}": {change}' for change in self._tables.changed_forms[name])
            if count := self._tables.quarantined[name]:
                yield f'{counted(count, "row")} of "{name}" broke the contract and gave no features.'
            if count := self._counts[name, "respelled"]:
                yield respelling_advice(name, count)

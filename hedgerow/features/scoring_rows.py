"""Gives rows that are to be scored the derived and related columns that their model reads."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.aggregates import history_of
from hedgerow.features.delivery import as_datetime
from hedgerow.features.event_table import Events
from hedgerow.features.few_keys import FewKeys
from hedgerow.features.keys import respelling_advice
from hedgerow.features.related import Related, about, as_written_today, read_as_fitted, read_related
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import Query, ReadOptions, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.job import Job
from hedgerow.tables.names import resolve
from hedgerow.tables.pieces import Scratch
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


class TableRead(NamedTuple):
    snapshot: RawPieces
    related: Related
    events: Events
    """Under the model's contract."""


@dataclass
class RelatedTables:
    """Each is read when it is first needed, and kept if it was read whole."""

    sources: dict[str, _Source] = field(default_factory=dict)
    _read: dict[str, TableRead] = field(default_factory=dict)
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

    def source_of(self, name: str) -> _Source:
        if name not in self.sources:
            raise InputError(
                f'The model reads the related table "{name}", and no spec says where it is today. '
                f'Give it with --related {name}=SOURCE or, in Python, related={{"{name}": SOURCE}}.'
            )
        return self.sources[name]

    def read(self, name: str, contract: Contract, rows: pd.DataFrame | None = None) -> TableRead:
        """Whole or, if only a few `rows` are to be scored, perhaps just their events."""
        if name in self._read:
            return self._read[name]
        given, table = self.source_of(name), as_written_today(contract.related[name], self._asked.get(name))
        options = given.read or table.read.model_copy(update={"separator": None, "header_row": None})
        source, frame = ("", given.source) if isinstance(given.source, pd.DataFrame) else (given.source, None)
        asked, snapshot = RelatedSpec(source=source, key=table.key, read=options), None

        def typed(snapshot: RawPieces, **narrowing: Any) -> TableRead:
            with about(name):
                related = read_as_fitted(snapshot, table, contract)
            return TableRead(snapshot, related, replace(related.events, table=table, **narrowing))

        if few := rows is not None and FewKeys.of(table, contract, rows):
            with suppress(InputError):  # Only the whole table tells whether it is unsound, and where.
                some = RawPieces.of(few.blocks(as_data(asked), given.folder, frame), Scratch())
                if few.is_narrowed:
                    return typed(some, is_narrowed=True, all_days=few.days)
                snapshot = some
        self._read[name] = typed(
            read_related(name, asked, given.folder, frame) if snapshot is None else snapshot
        )
        return self._read[name]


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
        self._related = {
            name: table
            for name, table in contract.related.items()
            if table.features.keys() & set(self.needed)
        }
        for name in self._related:
            tables.source_of(name)
        self._read: dict[str, TableRead] = {}

    @property
    def tables_read(self) -> dict[str, Events]:
        return {name: read.events for name, read in self._read.items()}

    def completed(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Their rows are typed, and have `_problem`."""
        waiting: list[pd.DataFrame] = []
        for chunk in chunks:
            waiting.append(chunk)
            if not self._related or sum(map(len, waiting)) >= _ROWS_AT_ONCE:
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
        if any(table.time for table in self._related.values()):
            undated = rows[contract.moment].isna() & rows["_problem"].isna()
            rows = rows.assign(
                _problem=rows["_problem"].mask(undated, f"{contract.moment} {describe_rule('nullable')}")
            )
        for name in self._related:
            self._read[name] = self._tables.read(name, contract, rows)
            events, sound = self._read[name].events, rows["_problem"].isna().to_numpy()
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
        for name, (_, related, events) in self._read.items():
            rows, matched = self._counts[name, "rows"], self._counts[name, "matched"]
            table = events.table
            said = f'{matched:,} of {counted(rows, "scored row")} found a match in "{name}"'
            said += f"; {percent(table.matched or 0)} of the training rows did."
            if table.time and (events.all_days or not events.is_narrowed) and len(events.days):
                said += f" Its latest row is of {as_datetime(events.days['max'].iloc[-1]):%Y-%m-%d}."
            yield said
            yield from (
                f'In "{name}": {one.message}' for one in related.findings if one.kind == "changed_form"
            )
            if count := related.quarantined:
                yield f'{counted(count, "row")} of "{name}" broke the contract and gave no features.'
            if count := self._counts[name, "respelled"]:
                yield respelling_advice(name, count)

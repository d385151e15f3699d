"""Where the related tables are when rows are scored, and their rows as the model's contract reads them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.related import about, read_as_fitted, read_related
from hedgerow.features.timeline import Timeline
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import Query, ReadOptions, RelatedSpec
from hedgerow.schemas.job import Job
from hedgerow.tables.names import resolve

GivenTables = Mapping[str, pd.DataFrame | str | os.PathLike[str]]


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
    _read: dict[str, Timeline] = field(default_factory=dict)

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
        return cls(sources)

    def timeline(self, name: str, contract: Contract) -> Timeline:
        if name not in self._read:
            self._read[name] = self._timeline(name, contract)
        return self._read[name]

    def _timeline(self, name: str, contract: Contract) -> Timeline:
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
            related = read_as_fitted(snapshot.frame, table, contract)
        self.quarantined[name] = related.quarantine["_row"].nunique()
        return Timeline(related.rows, table, contract)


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

"""Snapshots of the sources as they are written, before any typing."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.errors import SourceUnavailableError
from hedgerow.schemas.data_spec import DataSpec, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.handles import AllRows
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.step import Aside, Result, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out

if TYPE_CHECKING:
    import pandas as pd

    from hedgerow.tables.reading.sources import Snapshot


class Place(NamedTuple):
    folder: Path
    """Where the spec's paths start."""
    frame: "pd.DataFrame | None" = None
    """Given in place of the source."""


class Ingested(Result):
    snapshot: AllRows
    rows: int
    columns: tuple[str, ...]
    table: str | None = None
    """A related table's name."""

    def told(self) -> str:
        return f"Read {counted(self.rows, 'row')}" + (f' of "{self.table}".' if self.table else ".")


@step(sees_test_rows=True, is_retried=True)
def ingest(out: Out, asked: DataSpec, fingerprint: str | None, place: Aside[Place]) -> Ingested:
    """Snapshots the source as written, before any typing."""
    from hedgerow.tables.reading.sources import read_source

    folder, frame = place.value
    return _kept(out, read_source(asked, folder, frame), None, asked, fingerprint, folder)


@step(sees_test_rows=True, is_retried=True)
def ingest_related(
    out: Out, name: str, asked: RelatedSpec, fingerprint: str | None, place: Aside[Place]
) -> Ingested:
    """Snapshots a related table as written."""
    from hedgerow.features.related import read_related

    folder = place.value.folder
    return _kept(out, read_related(name, asked, folder), name, as_data(asked), fingerprint, folder)


def _kept(
    out: Out, read: "Snapshot", table: str | None, asked: DataSpec, fingerprint: str | None, folder: Path
) -> Ingested:
    if fingerprint and source_fingerprint(asked, folder) != fingerprint:
        source = f'"{table}"' if table else "The source"
        raise SourceUnavailableError(f"{source} changed while it was read. Run again once it is written.")
    return Ingested(
        snapshot=out.all_rows(f"{table}.snapshot" if table else "snapshot", read.frame),
        rows=len(read.frame),
        columns=tuple(read.frame.columns),
        table=table,
        findings=read.findings,
    )

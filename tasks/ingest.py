"""Snapshots of the sources as they are written, before any typing."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.errors import SourceUnavailableError
from hedgerow.schemas.data_spec import DataSpec, RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.handles import AllRows, Pieces
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.step import Aside, Result, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out

if TYPE_CHECKING:
    import pandas as pd


class Place(NamedTuple):
    folder: Path
    """Where the spec's paths start."""
    frame: "pd.DataFrame | None" = None
    """Given in place of the source."""


class Ingested(Result):
    snapshot: AllRows
    rows: int
    columns: tuple[str, ...]

    def told(self) -> str:
        return f"Read {counted(self.rows, 'row')}."


class IngestedRelated(Result):
    table: str
    snapshot: Pieces
    rows: int
    columns: tuple[str, ...]

    def told(self) -> str:
        return f'Read {counted(self.rows, "row")} of "{self.table}".'


@step(sees_test_rows=True, is_retried=True)
def ingest(out: Out, asked: DataSpec, fingerprint: str | None, place: Aside[Place]) -> Ingested:
    """Snapshots the source as written, before any typing."""
    from hedgerow.tables.reading.sources import read_source

    folder, frame = place.value
    read = read_source(asked, folder, frame)
    with ThreadPoolExecutor(1) as pool:  # Writing takes only one core.
        checked = pool.submit(_refuse_if_changed, "The source", asked, fingerprint, folder)
        snapshot = out.all_rows("snapshot", read.frame)
    checked.result()
    return Ingested(
        snapshot=snapshot,
        rows=len(read.frame),
        columns=tuple(read.frame.columns),
        findings=read.findings,
    )


@step(sees_test_rows=True, is_retried=True)
def ingest_related(
    out: Out, name: str, asked: RelatedSpec, fingerprint: str | None, place: Aside[Place]
) -> IngestedRelated:
    """Snapshots a related table as written."""
    from hedgerow.features.related import read_related
    from hedgerow.tasks.pieces import Shelf

    folder, shelf = place.value.folder, Shelf(out, f"{name}.snapshot")
    read = read_related(name, asked, folder, keep=shelf)
    _refuse_if_changed(f'"{name}"', as_data(asked), fingerprint, folder)
    return IngestedRelated(
        table=name, snapshot=shelf.pieces, rows=len(read), columns=tuple(read.columns), findings=read.findings
    )


def _refuse_if_changed(source: str, asked: DataSpec, fingerprint: str | None, folder: Path) -> None:
    if fingerprint and source_fingerprint(asked, folder) != fingerprint:
        raise SourceUnavailableError(f"{source} changed while it was read. Run again once it is written.")

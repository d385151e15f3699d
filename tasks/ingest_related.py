from functools import partial
from pathlib import Path

from hedgerow.errors import SourceUnavailableError
from hedgerow.schemas.data_spec import RelatedSpec
from hedgerow.schemas.features import as_data
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import AllRows
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.ingest import RETRYING, Source
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


@step(sees="all rows", **RETRYING)
def ingest_related(scope: StepScope, source: Source) -> dict[str, AllRows]:
    """Snapshots each related table as written."""
    snapshots = {}
    for name, asked in source.data.related.items():
        fingerprint = source_fingerprint(as_data(asked), source.folder)
        write = partial(_write, name, asked, source.folder, fingerprint)
        files = scope.produce(fingerprint and [name, fingerprint], write)
        scope.add_findings(load(files[f"{name}.ingest_summary"], Findings).findings)
        snapshots[name] = AllRows.of(files[f"{name}.snapshot"])
    return snapshots


def _write(name: str, asked: RelatedSpec, root: Path, fingerprint: str | None, folder: Path) -> None:
    from hedgerow.features.related import read_related
    from hedgerow.workspace.parquet import write_frames

    snapshot = read_related(name, asked, root)
    if fingerprint and source_fingerprint(as_data(asked), root) != fingerprint:
        raise SourceUnavailableError(f'"{name}" changed while it was read. Run again once it is written.')
    write_frames(folder, **{f"{name}.snapshot": snapshot.frame})
    save(folder, **{f"{name}.ingest_summary": Findings(findings=snapshot.findings)})

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.errors import SourceUnavailableError
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import AllRows
from hedgerow.schemas.job import Job
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope

if TYPE_CHECKING:
    import pandas as pd

RETRY_DELAYS = [1, 2, 4]


class Source:
    """A class of its own, which Prefect does not look inside: it may hold a password or a DataFrame."""

    def __init__(self, job: Job, frame: "pd.DataFrame | None" = None) -> None:
        self.data, self.folder, self.frame = job.spec.data, job.folder, frame

    def fingerprint(self) -> str | None:
        return source_fingerprint(self.data, self.folder) if self.frame is None else None


def _is_flaky(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


RETRYING: dict[str, Any] = {
    "retries": len(RETRY_DELAYS),
    "retry_delay_seconds": RETRY_DELAYS,
    "retry_condition_fn": _is_flaky,
}


@step(sees="all rows", **RETRYING)
def ingest(scope: StepScope, source: Source) -> AllRows:
    """Snapshots the source as written, before any typing."""
    data, fingerprint = source.data, source.fingerprint()

    def write(folder: Path) -> None:
        from hedgerow.tables.reading.sources import read_source
        from hedgerow.workspace.parquet import write_frames

        snapshot = read_source(data, source.folder, source.frame)
        if fingerprint and source.fingerprint() != fingerprint:
            raise SourceUnavailableError(
                "The source changed while it was read. Run again once it is written."
            )
        write_frames(folder, snapshot=snapshot.frame)
        save(folder, ingest_summary=Findings(findings=snapshot.findings))

    files = scope.produce(fingerprint, write)
    scope.add_findings(load(files["ingest_summary"], Findings).findings)
    return AllRows.of(files["snapshot"])

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.errors import SourceUnavailableError
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.job import Job
from hedgerow.tables.reading.fingerprint import source_fingerprint
from hedgerow.tasks.step import step
from hedgerow.workspace.run import Run, load, save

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


@partial(step, retries=len(RETRY_DELAYS), retry_delay_seconds=RETRY_DELAYS, retry_condition_fn=_is_flaky)
def ingest(run: Run, source: Source) -> Artifact:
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

    files = run.produce("ingest", fingerprint and [fingerprint, data.source, data.read, data.target], write)
    run.add_findings(load(files["ingest_summary"], Findings).findings)
    return files["snapshot"]

"""From the sources' snapshots to the main table of a spec whose labels come from events."""

from hedgerow.schemas.handles import AllRows, Pieces
from hedgerow.schemas.spec import TableSpec
from hedgerow.tasks.ingest import Ingested
from hedgerow.tasks.step import Workers, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out


class Labelled(Ingested):
    def told(self) -> str:
        return f"Looked for the outcomes of {counted(self.rows, 'row')}."


@step(sees_test_rows=True)
def label(
    out: Out, source: AllRows | None, related: dict[str, Pieces], spec: TableSpec, workers: Workers
) -> Labelled:
    """Makes the rows, if no source has them, and each one's target from the events in its window."""
    from hedgerow.events.table import made_table
    from hedgerow.tasks.pieces import snapshot_in
    from hedgerow.workspace.parquet import read_frame

    logs = {name: snapshot_in(related[name]) for name in spec.data.logs}
    with out.drafting() as scratch:
        made = made_table(None if source is None else read_frame(source), logs, spec, scratch, workers.value)
    return Labelled(
        snapshot=out.all_rows("snapshot", made.frame),
        rows=len(made.frame),
        columns=tuple(made.frame.columns),
        findings=made.findings,
    )

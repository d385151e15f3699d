"""From the snapshots to typed rows with their keys."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import AllRows, Artifact, Pieces
from hedgerow.schemas.spec import TableSpec
from hedgerow.schemas.split import RowCounts, SplitState
from hedgerow.tasks.step import Result, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out

if TYPE_CHECKING:
    import pandas as pd


class Start(Record):
    """The remembered split that a run starts from."""

    generation: int
    state: SplitState | None = None
    """None for the first run of a generation, as is `memory`."""
    memory: AllRows | None = None

    def read_memory(self) -> "pd.DataFrame":
        from hedgerow.holdout.memory import empty_memory
        from hedgerow.workspace.parquet import read_frame

        return empty_memory() if self.memory is None else read_frame(self.memory)


class Table(Record):
    rows: AllRows
    quarantine: AllRows
    summary: Artifact


class Validated(Result):
    table: Table
    related: dict[str, Pieces]
    """Each related table's valid rows."""
    related_quarantine: dict[str, AllRows]
    counts: RowCounts
    columns: int
    labelled: str
    """A digest of the labelled rows' keys, in any order."""
    news: tuple[Finding, ...]
    """What has happened since `start`, which a later run does not tell again."""

    def told(self) -> str:
        read = counted(self.counts.read, "row")
        return (
            f"Typed {counted(self.columns, 'column')}, and quarantined {self.counts.quarantined:,} of {read}."
        )


@step(sees_test_rows=True)
def validate(
    out: Out,
    snapshot: AllRows,
    related: dict[str, Pieces],
    spec: TableSpec,
    start: Start,
    relied_on: Contract | None = None,
) -> Validated:
    """Types and derives the columns, applies the contract, and quarantines the rows that break it."""
    from pandas.util import hash_pandas_object

    from hedgerow.features.preparation import prepare, with_related
    from hedgerow.features.related import Shelves
    from hedgerow.holdout.compatibility import refuse_new_settings
    from hedgerow.holdout.keys import admit
    from hedgerow.tables.pieces import Scratch
    from hedgerow.tasks.pieces import Shelf, snapshot_in
    from hedgerow.workspace.parquet import columns_of, read_frame

    if start.state is not None:
        refuse_new_settings(spec, start.state, columns_of(snapshot))
    remembered = start.state.contract if start.state else None
    table = prepare(read_frame(snapshot), spec, remembered, relied_on)
    events, refused = {}, {}
    for name, theirs in related.items():
        with out.drafting() as scratch:
            shelves = Shelves(shelf := Shelf(out, f"{name}.events"), Scratch(scratch))
            table, typed = with_related(
                table, name, snapshot_in(theirs), spec.data, remembered, relied_on, shelves
            )
        events[name] = shelf.pieces
        refused[name] = out.all_rows(f"{name}.quarantine", typed.quarantine)
    rows, summary, news = admit(table, spec.data.max_quarantined, start.state, start.read_memory())
    labelled = rows["_key"][rows[summary.contract.target].notna()]
    with ThreadPoolExecutor(1) as pool:  # Writing takes only one core.
        digests = pool.submit(hash_pandas_object, labelled, index=False, categorize=False)
        stored = out.all_rows("rows", rows)
    return Validated(
        table=Table(
            rows=stored,
            quarantine=out.all_rows("quarantine", table.quarantine),
            summary=out.record("table_summary", summary),
        ),
        related=events,
        related_quarantine=refused,
        counts=RowCounts(read=summary.read, quarantined=summary.quarantined, filtered=summary.filtered),
        columns=len(summary.contract.columns),
        labelled=f"{digests.result().sum():x}",
        findings=summary.findings,
        news=news.findings,
    )

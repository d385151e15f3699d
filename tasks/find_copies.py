from pathlib import Path
from typing import NamedTuple

from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.schemas.spec import SplitSpec
from hedgerow.schemas.split import CopiesSummary, TableSummary
from hedgerow.tasks.start import Start
from hedgerow.tasks.step import step
from hedgerow.tasks.validate import ValidatedTable
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope


class Copies(NamedTuple):
    rows: AllRows
    summary: Artifact


@step(sees="all rows")
def find_copies(scope: StepScope, table: ValidatedTable, settings: SplitSpec, start: Start) -> Copies:
    """Finds the rows that are copies of each other, without reading a label."""

    def write(folder: Path) -> None:
        from hedgerow.holdout import copies
        from hedgerow.workspace.parquet import read_frame, write_frames

        whole = load(table.summary, TableSummary).contract
        contract = whole.of_source  # So that no idea moves a row.
        rows = read_frame(
            table.rows, ["_key", "_row", *(c for c in contract.columns if c != contract.target)]
        )
        found, summary = copies.find_copies(
            rows,
            contract,
            settings.copies,
            start.state.copies if start.state else None,
            start.read_memory() if settings.copies == "near" else None,
        )
        if whole.has_history_by_date:
            summary = summary.model_copy(update={"findings": ()})
        write_frames(folder, copies=found)
        save(folder, copies_summary=summary)

    inputs = [table.rows.digest, table.summary.digest]
    files = scope.produce_from_state(inputs, start.identity, write)
    scope.add_findings(load(files["copies_summary"], CopiesSummary).findings)
    return Copies(AllRows.of(files["copies"]), files["copies_summary"])

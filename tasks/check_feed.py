from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.errors import HedgerowError
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope
from hedgerow.workspace.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = "Correct those rows in the source or remove them, or list the column under data.ignore."


class ChampionRows(NamedTuple):
    rows: AllRows
    assignments: Artifact
    model: Artifact


def champion_rows(workspace: Workspace, today: AllRows) -> ChampionRows | None:
    """None where there is nothing to check. The review tells of a champion that cannot be read."""
    if (name := workspace.ledger.champion()) is None:
        return None
    try:
        record = workspace.record(name)
        if record.digests["rows"] == today.digest:
            return None
        rows, assignments, model = (workspace.artifact(record, file) for file in ChampionRows._fields)
    except HedgerowError:
        return None
    return ChampionRows(AllRows.of(rows), assignments, model)


@step(sees="all rows")
def check_feed(scope: StepScope, rows: AllRows, parts: Parts, champion: ChampionRows) -> None:
    """Looks for a broken feed in the inputs of the rows that arrived. It hands on nothing but the finding."""

    def write(folder: Path) -> None:
        from pyarrow.parquet import read_schema

        from hedgerow.model.file import read_model
        from hedgerow.review.feed import breaks_since, broken_feed

        model, before = read_model(champion.model.path)
        now = load(parts.contract, Contract)
        stored = set(read_schema(rows.path).names) & set(read_schema(champion.rows.path).names)
        # A column that the spec now makes or reads in another way is no news about the feed.
        offered = {
            (name, column.type)
            for name, column in now.inputs.items()
            if name in stored and now.derived.get(name) == before.derived.get(name)
        }
        inputs = [column for column in model.problem.inputs if (column.name, column.type) in offered]
        names = [column.name for column in inputs]
        breaks = breaks_since(
            _placed(champion.rows, champion.assignments, names, before),
            _placed(rows, parts.assignments, names, now),
            inputs,
        )
        save(folder, feed_summary=Findings(findings=tuple(broken_feed(breaks, _ADVICE))))

    digests = [file.digest for file in (rows, parts.assignments, parts.contract, *champion)]
    scope.add_findings(load(scope.produce(digests, write)["feed_summary"], Findings).findings)


def _placed(rows: AllRows, assignments: Artifact, inputs: list[str], contract: Contract) -> "pd.DataFrame":
    from hedgerow.review.feed import placed
    from hedgerow.workspace.parquet import read_frame

    columns = dict.fromkeys(["_key", "_row", *inputs, *([contract.moment] if contract.moment else [])])
    places = read_frame(assignments, ["_key", "part", "group", "first_run"])
    return placed(read_frame(rows, list(columns)), places, contract.moment)

from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.schemas.contract import Aggregate, Contract
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.tables.names import find
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load
from hedgerow.workspace.step_scope import StepScope
from hedgerow.workspace.workspace import Workspace

Unchosen = dict[str, dict[str, Aggregate]]
"""By table, and then by name."""


def unchosen_features(workspace: Workspace, contract: Artifact, data: DataSpec) -> Unchosen:
    """The champion's related features that this run lacks only because it has other windows or categories.

    One that the spec now leaves out, perhaps as a leak, is not among them.
    """
    try:
        name = workspace.ledger.champion()
        before = load(workspace.artifact(workspace.record(name), "contract"), Contract) if name else None
    except HedgerowError:
        return {}  # The review tells of a champion that cannot be read.
    now, unchosen = load(contract, Contract), Unchosen()
    for name, table in now.related.items():
        if before is None or name not in before.related or not find(name, data.features or [name]):
            continue
        theirs, used = before.related[name], {one.column for one in table.features.values()}
        as_theirs = table.model_copy(update={"features": theirs.features})
        alike = now.model_copy(update={"related": {name: as_theirs}})
        for feature, one in theirs.features.items():
            is_typed_alike = one.column in used and (
                one.column is None or table.columns[one.column].type == theirs.columns[one.column].type
            )
            is_left_out = feature in now.columns or find(feature, data.ignore)
            if is_typed_alike and not is_left_out and alike.definition(feature) == before.definition(feature):
                unchosen.setdefault(name, {})[feature] = one
    return unchosen


@step(sees="all rows")
def champion_features(
    scope: StepScope, rows: AllRows, events: dict[str, AllRows], parts: Parts, unchosen: Unchosen
) -> Artifact:
    """Computes, for the train and validation rows, what else the review needs to score the champion."""

    def write(folder: Path) -> None:
        import pandas as pd

        from hedgerow.features.aggregates import Lookup
        from hedgerow.features.part_features import PartFeatures, with_own_categories
        from hedgerow.features.timeline import Timeline
        from hedgerow.workspace.parquet import read_frame, write_frames

        contract = load(parts.contract, Contract)
        sides = (read_frame(part, ["_key", "_row"]) for part in (parts.train, parts.validation))
        keys = pd.concat(sides, ignore_index=True)
        fitted = read_frame(rows, ["_row", *PartFeatures.reads(contract)]).set_index("_row").loc[keys["_row"]]
        made: dict[str, pd.Series] = {}
        for name, wanted in unchosen.items():
            timeline = Timeline(read_frame(events[name]), contract.related[name], contract)
            made |= Lookup(timeline, fitted).features(wanted)
        write_frames(
            folder, champion_features=keys.assign(**{n: with_own_categories(v) for n, v in made.items()})
        )

    read: list[Artifact | AllRows] = [rows, *events.values(), *parts]
    digests = [file.digest for file in read]
    made = scope.produce([digests, unchosen], write)["champion_features"]
    scope.release([made])
    return made

"""The columns that a run makes from related tables: its own, and those that only its champion reads."""

from hedgerow.schemas.contract import Aggregate, Contract
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.handles import AllRows, Artifact, Handle, Pieces, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.tables.names import find
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, Workers, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out, load

Unchosen = dict[str, dict[str, Aggregate]]
"""By table, and then by name."""


class Featured(Result):
    parts: Parts
    test: SealedTest
    features: Artifact
    columns: int

    def told(self) -> str:
        return f"Computed {counted(self.columns, 'column')}."


class ForChampion(Result):
    features: Artifact


@step(sees_test_rows=True)
def features(
    out: Out,
    rows: AllRows,
    events: dict[str, Pieces],
    parts: Parts,
    test: SealedTest,
    data: DataSpec,
    workers: Workers,
) -> Featured:
    """Gives each part what its rows knew of the related tables. Only training rows choose the features."""
    import numpy as np
    import pandas as pd

    from hedgerow.features.part_features import PartFeatures
    from hedgerow.holdout.classes import inputs_of
    from hedgerow.holdout.hashing import mix, row_digests
    from hedgerow.tasks.pieces import events_in
    from hedgerow.workspace.parquet import read_frame

    contract = load(parts.contract, Contract)
    files: dict[str, Handle] = {"train": parts.train, "validation": parts.validation, "test": test.sealed}
    files |= {"unused": test.unused} if test.unused else {}
    made = PartFeatures(
        contract,
        read_frame(rows, ["_row", *PartFeatures.reads(contract)]),
        {part: read_frame(file, ["_key", "_row"]) for part, file in files.items()},
    )
    for name, table in events.items():
        made.add(name, events_in(table, name, contract, workers.value), data)
    contract = made.contract
    if events:
        wider = {
            part: out.table(part, pd.concat([read_frame(file), made.related(part)], axis=1))
            for part, file in files.items()
        }
        problem = load(parts.problem, Problem).model_copy(update={"inputs": inputs_of(contract)})
        parts = Parts(
            train=wider["train"],
            validation=wider["validation"],
            problem=out.record("problem", problem),
            contract=out.record("contract", contract),
            assignments=parts.assignments,
        )
        # With other history, they are other rows to the ledger.
        history = int(mix(row_digests(made.made("test"), ["_key", *contract.made])).sum(dtype=np.uint64))
        sealed = {"sealed": AllRows.of(wider["test"]), "unused": test.unused and AllRows.of(wider["unused"])}
        test = test.model_copy(update={**sealed, "content": f"{test.content}{history:016x}"})
    return Featured(
        parts=parts,
        test=test,
        features=out.table("features", made.fitted()),
        columns=len(contract.made),
        findings=tuple(made.findings),
    )


def unchosen_features(before: Contract, now: Contract, data: DataSpec) -> Unchosen:
    """The champion's related features that this run lacks only because it has other windows or categories.

    One that the spec now leaves out, perhaps as a leak, is not among them.
    """
    unchosen = Unchosen()
    for name, table in now.related.items():
        if name not in before.related or not find(name, data.features or [name]):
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


@step(sees_test_rows=True)
def champion_features(
    out: Out, rows: AllRows, events: dict[str, Pieces], parts: Parts, unchosen: Unchosen, workers: Workers
) -> ForChampion:
    """Computes, for the train and validation rows, what else the review needs to score the champion."""
    import pandas as pd

    from hedgerow.features.aggregates import history_of
    from hedgerow.features.part_features import PartFeatures
    from hedgerow.tasks.pieces import events_in
    from hedgerow.workspace.parquet import read_frame

    contract = load(parts.contract, Contract)
    sides = (read_frame(part, ["_key", "_row"]) for part in (parts.train, parts.validation))
    keys = pd.concat(sides, ignore_index=True)
    fitted = read_frame(rows, ["_row", *PartFeatures.reads(contract)]).set_index("_row").loc[keys["_row"]]
    made: dict[str, pd.Series] = {}
    for name, wanted in unchosen.items():
        made |= history_of(events_in(events[name], name, contract, workers.value), fitted, wanted)[0]
    table = keys.assign(**made)
    return ForChampion(features=out.table("champion_features", table))

from pathlib import Path

from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.features import FeaturesSummary
from hedgerow.schemas.handles import AllRows, Artifact, SealedTest
from hedgerow.schemas.problem import Problem
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load, save
from hedgerow.workspace.step_scope import StepScope

_WIDENED = ("train", "validation", "problem", "contract")


@step(sees="all rows")
def features(
    scope: StepScope,
    rows: AllRows,
    events: dict[str, AllRows],
    parts: Parts,
    test: SealedTest,
    data: DataSpec,
) -> tuple[Parts, SealedTest]:
    """Gives each part what its rows knew of the related tables. Only training rows choose the features."""
    read: list[Artifact | AllRows] = [rows, *events.values(), *parts, test.sealed]
    digests = [file.digest for file in read]
    inputs = [digests, [name for name in data.related if data.is_own_history(name)]]
    files = scope.produce(inputs, lambda folder: _write(folder, rows, events, parts, test, data))
    summary = load(files["features_summary"], FeaturesSummary)
    scope.add_findings(summary.findings)
    if not events:
        return parts, test
    parts = parts._replace(**{name: files[name] for name in _WIDENED})
    scope.release(parts)
    changes = {"sealed": AllRows.of(files["test"]), "content": test.content + summary.test_content}
    return parts, test.model_copy(update=changes)


def _write(
    folder: Path, rows: AllRows, events: dict[str, AllRows], parts: Parts, test: SealedTest, data: DataSpec
) -> None:
    import numpy as np
    import pandas as pd

    from hedgerow.features.part_features import PartFeatures
    from hedgerow.holdout.classes import inputs_of
    from hedgerow.holdout.hashing import mix, row_digests
    from hedgerow.workspace.parquet import read_frame, write_frames

    contract = load(parts.contract, Contract)
    files: dict[str, Artifact | AllRows] = {
        "train": parts.train,
        "validation": parts.validation,
        "test": test.sealed,
    }
    features = PartFeatures(
        contract,
        read_frame(rows, ["_row", *PartFeatures.reads(contract)]),
        {part: read_frame(file, ["_key", "_row"]) for part, file in files.items()},
    )
    for name, table in events.items():
        features.add(name, read_frame(table), data)
    contract, content = features.contract, ""
    if events:
        for part, file in files.items():
            write_frames(folder, **{part: pd.concat([read_frame(file), features.related(part)], axis=1)})
        sealed = features.made("test")
        content = f"{int(mix(row_digests(sealed, ['_key', *contract.made])).sum(dtype=np.uint64)):016x}"
        problem = load(parts.problem, Problem).model_copy(update={"inputs": inputs_of(contract)})
        save(folder, contract=contract, problem=problem)
    write_frames(folder, features=features.fitted())
    save(folder, features_summary=FeaturesSummary(test_content=content, findings=tuple(features.findings)))

"""Whether today's spec and table can go on with the remembered split."""

import pandas as pd

from hedgerow.errors import InputError, counted, some
from hedgerow.holdout.memory import TEST, positions, valid_rows
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import SplitState

RESPLIT = (
    "run with --resplit to start a new generation of the split, "
    "in which rows that earlier models were fitted on may be tested"
)


def refuse_new_settings(spec: Spec, state: SplitState) -> None:
    was = _settings(state.settings.model_dump(mode="json"), state.contract.id, state.contract.target)
    now = _settings(spec.split.model_dump(mode="json"), spec.data.id, spec.data.target)
    changed = [
        f"{name} was {was[name]} and is now {now[name]}"
        for name in was
        if was[name].casefold().strip() != now[name].casefold().strip()
    ]
    if changed:
        raise InputError(f"The split's settings changed: {'; '.join(changed)}. Put them back, or {RESPLIT}.")


def refuse_lost_key_columns(contract: Contract, state: SplitState) -> None:
    lost = [name for name in state.key_columns if name not in contract.columns]
    if lost and contract.id is None:
        raise InputError(
            f"The table no longer has {some(lost)}, and without data.id rows are known by all their values. "
            f"Bring it back, or set data.id and {RESPLIT}."
        )


def check_keys(keys: pd.Series, contract: Contract, state: SplitState, memory: pd.DataFrame) -> list[Finding]:
    """Without an id, an edited row looks like one deleted and one new, and the new one may be tested."""
    known = valid_rows(memory).dropna(subset="key")
    if contract.id is not None or not (new := int((positions(keys, known["key"]) < 0).sum())):
        return []
    fitted = known[known["present"] & (known["exposure"] > TEST)]
    if not (vanished := int((positions(fitted["key"], keys) < 0).sum())):
        return []
    if _reading(contract, state.key_columns) != _reading(state.contract, state.key_columns):
        raise InputError(
            f"A column's type or format, or data.missing, changed, so {counted(vanished, 'fitted row')} "
            f"can no longer be recognised by their values. Put it back, or {RESPLIT}."
        )
    message = (
        f"{counted(vanished, 'row')} that earlier models were fitted on vanished as {new:,} new ones "
        "appeared. If they are the same rows edited, some may now be test rows. Set data.id to a column that "
        "names each row for good, and run once with --resplit."
    )
    return [Finding(kind="unstable_keys", severity="warning", message=message)]


def _settings(split: dict[str, object], id_column: str | None, target: str) -> dict[str, str]:
    named = {f"split.{key}": value for key, value in split.items()} | {
        "data.id": id_column,
        "data.target": target,
    }
    return {name: "unset" if value is None else str(value) for name, value in named.items()}


def _reading(contract: Contract, columns: tuple[str, ...]) -> object:
    return set(contract.missing), [
        (contract.columns[name].type, contract.columns[name].format) for name in columns
    ]

"""Whether today's spec and table can go on with the remembered split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.holdout.memory import TEST, positions, valid_rows
from hedgerow.learners.interface import Flags, Ints
from hedgerow.schemas.contract import ROW_ORDER, Contract
from hedgerow.schemas.fields import spell_duration, spell_time
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import TableSpec
from hedgerow.schemas.split import FURTHEST_PART, Boundaries, SplitState
from hedgerow.tables.names import RESERVED, find
from hedgerow.tables.typing.roles import name_roles
from hedgerow.text import counted, quoted_list

FEW_MOVES = 20
RESPLIT = (
    "run with --resplit to start a new generation of the split, "
    "in which rows that earlier models were fitted on may be tested"
)


def refuse_new_settings(spec: TableSpec, state: SplitState, header: Iterable[str] = ()) -> None:
    """A name that today's `header` lacks is a slip, for which no new split would help."""
    if columns := [name for name in header if name not in RESERVED]:
        name_roles([*columns, *spec.data.derive], spec, "the table")
    was = _settings(state.settings.model_dump(mode="json"), state.contract.id, state.contract.target)
    now = _settings(spec.split.model_dump(mode="json"), spec.data.id, spec.data.target)
    was["data.outcome"], now["data.outcome"] = state.outcome or "unset", outcome_of(spec) or "unset"
    changed = [
        f"{name} was {was[name]} and is now {now[name]}"
        for name in was
        if find(now[name], [was[name]]) is None
    ]
    if changed:
        raise InputError(f"The split's settings changed: {'; '.join(changed)}. Put them back, or {RESPLIT}.")


def outcome_of(spec: TableSpec) -> str | None:
    """Another outcome is another target."""
    if (made := spec.data.outcome) is None:
        return None
    return f"{' '.join(made.value.split())} of {made.of} within {spell_duration(made.within)}"


def refuse_lost_key_columns(contract: Contract, state: SplitState) -> None:
    lost = [name for name in state.key_columns if name not in contract.columns]
    if lost and contract.id is None:
        raise InputError(
            f"The table no longer has {quoted_list(lost)}, and without data.id rows are known by all their "
            f"values. Bring it back, or set data.id and {RESPLIT}."
        )


def check_keys(keys: pd.Series, contract: Contract, state: SplitState, memory: pd.DataFrame) -> list[Finding]:
    """A row whose key has changed looks like one deleted and one new, and the new one may be tested."""
    known = valid_rows(memory).dropna(subset="key")
    new = keys[positions(keys, known["key"]) < 0]
    fitted = known["key"][known["present"] & (known[FURTHEST_PART] > TEST)]
    vanished = fitted[positions(fitted, keys) < 0]
    if new.empty or vanished.empty:
        return []
    if contract.id is not None:
        _refuse_respelled_ids(new, vanished, contract.id)
        if len(vanished) <= len(fitted) / 2:
            return []
        advice = f'Check that "{contract.id}" names each row for good.'
    elif _reading(contract, state.key_columns) != _reading(state.contract, state.key_columns):
        raise InputError(
            f"A column's type or format, data.read or data.missing changed, so "
            f"{counted(len(vanished), 'fitted row')} can no longer be recognised by their values. "
            f"Put it back, or {RESPLIT}."
        )
    else:
        advice = "Set data.id to a column that names each row for good, and run once with --resplit."
    if contract.population != state.contract.population:
        return []  # Another data.where takes other rows.
    message = (
        f"{counted(len(vanished), 'row')} that earlier models were fitted on vanished as {len(new):,} new "
        f"ones appeared. If they are the same rows edited, some may now be test rows. {advice}"
    )
    return [Finding(kind="unstable_keys", severity="info", message=message)]


def refuse_lost_test_rows(placed: pd.DataFrame, contract: Contract) -> None:
    """Moves are for ever, so one bad delivery must not use up the test rows."""
    was_test = placed["was"] == TEST
    moved = int((was_test & (placed["part"] > TEST)).sum())
    if contract.time is None and contract.part is None and moved > max(FEW_MOVES, was_test.sum() / 2):
        related = f"{quoted_list(contract.grouping)} or their values" if contract.grouping else "their values"
        raise InputError(
            f"{moved:,} of the {was_test.sum():,} test rows now share {related} with fitted rows, and could "
            f"never be tested again. Check the table and data.ignore, or {RESPLIT}."
        )


def refuse_leap(times: pd.Series, before: Boundaries, now: Boundaries) -> None:
    """Boundaries never roll back, so mistyped years must not carry them off."""
    if before.test is None or now.test is None or times.name == ROW_ORDER:
        return
    dates = times[times <= now.test].drop_duplicates().sort_values(ignore_index=True)
    gaps, history = dates.diff(), dates.shift() - dates.min()
    least = pd.Timedelta(days=366) if times.dtype.kind == "M" else 1
    leaps = dates[(dates > before.test) & (gaps > history.clip(lower=least))]
    if len(leaps):
        before_it, after_it = spell_time(dates[leaps.index[0] - 1]), spell_time(leaps.iloc[0])
        raise InputError(
            f'"{times.name}" leaps from {before_it} to {after_it}, '
            f"and the test period would follow it for good. Correct the dates, or {RESPLIT}."
        )


def refuse_reordered(furthest: Ints, is_new: Flags) -> None:
    """Under `split.time: _row`, a table grows at its end. Both arrays are in the order of the rows."""
    end = int(np.flatnonzero(furthest > TEST).max(initial=0))
    early = int(((furthest == TEST) | is_new)[:end].sum())
    if early > max(FEW_MOVES, is_new.sum() / 2):
        raise InputError(
            f"split.time is the rows' order, and it has changed: {counted(early, 'new or test row')} now "
            f"stand above rows that were fitted on. Keep the oldest rows first, or {RESPLIT}."
        )


def _refuse_respelled_ids(new: pd.Series, vanished: pd.Series, column: str) -> None:
    """As when a spreadsheet drops leading zeros."""
    now, was = (ids.str.lower().str.replace(r"^0+|\.0+$|[ ,]", "", regex=True) for ids in (new, vanished))
    found = positions(now, was)
    if (found >= 0).any():
        first = int((found >= 0).argmax())
        raise InputError(
            f'"{column}" is spelled differently in {counted(int((found >= 0).sum()), "fitted row")}: '
            f'"{vanished.iloc[found[first]]}" is now "{new.iloc[first]}". Put the ids back, or {RESPLIT}.'
        )


def _settings(split: dict[str, object], id_column: str | None, target: str) -> dict[str, str]:
    named = {f"split.{key}": value for key, value in split.items()} | {
        "data.id": id_column,
        "data.target": target,
    }
    return {name: "unset" if value is None else str(value) for name, value in named.items()}


def _reading(contract: Contract, columns: tuple[str, ...]) -> object:
    types = [(contract.columns[name].type, contract.columns[name].format) for name in columns]
    return types, set(contract.missing), contract.read.decimal, contract.read.encoding

"""Letting a typed table in: each row gets the key by which the split knows it from week to week."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.holdout.compatibility import check_keys, refuse_lost_key_columns
from hedgerow.holdout.hashing import Digests, row_digests, value_digests
from hedgerow.holdout.memory import TEST, newly_quarantined, positions, valid_rows
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding, Findings
from hedgerow.schemas.split import FURTHEST_PART, QuarantineReason, SplitState, TableSummary
from hedgerow.tables.quarantine import commonest_reasons, refuse_if_too_many
from hedgerow.tables.validate import Validated
from hedgerow.text import counted, quoted_list

# These kinds quote cells, which may be test rows', so a run says them without.
_WITHOUT_VALUES = {
    "case_variants": "has values that differ only in case, and they are read as one",
    "similar_values": "has values that look alike but are read as different ones",
    "merged_spellings": "has values, like 1.1 and 1.10, that are spelled differently but read as one number",
    "mixed_values": "mixes kinds of value, so it may not be read as you mean it",
}


_DIGITS = 16


def admit(
    table: Validated, limit: float, state: SplitState | None, memory: pd.DataFrame
) -> tuple[pd.DataFrame, TableSummary, Findings]:
    """The rows with their keys, their summary, and what happened to the keys since the last run."""
    contract, quarantine = table.contract, table.quarantine
    quarantined = quarantine["_row"].nunique()
    refuse_if_too_many(quarantine, len(table.rows) + quarantined, limit)
    if state is not None:
        refuse_lost_key_columns(contract, state)
    key_columns = state.key_columns if state else first_key_columns(contract)
    rows = table.rows.reset_index(drop=True)
    rows = pd.concat([row_keys(rows, contract, key_columns, state, memory).rename("_key"), rows], axis=1)
    events = check_keys(rows["_key"], contract, state, memory) if state else []
    if state is not None and _has_same_rules(contract, state.contract):
        _refuse_bad_arrivals(rows["_key"], quarantine, memory, limit)
    # No example values: they may be a test row's, and the report shows these.
    reasons = tuple(
        QuarantineReason(column=c, rule=r, rows=n) for c, r, n, _ in commonest_reasons(quarantine)
    )
    summary = TableSummary(
        contract=contract,
        key_columns=key_columns,
        read=len(rows) + quarantined + table.filtered,
        filtered=table.filtered,
        quarantined=quarantined,
        reasons=reasons,
        complete_until=table.complete_until,
        findings=(
            *map(_without_values, table.findings),
            *([_quarantine_finding(quarantined, reasons)] if quarantined else []),
        ),
    )
    return rows, summary, Findings(findings=tuple(events))


def _without_values(finding: Finding) -> Finding:
    if finding.kind not in _WITHOUT_VALUES:
        return finding
    message = f"{quoted_list(finding.columns)} {_WITHOUT_VALUES[finding.kind]}. `hedgerow check` shows them."
    return finding.model_copy(update={"message": message})


def _has_same_rules(contract: Contract, before: Contract) -> bool:
    """A new rule quarantines old rows, which must not pass for a bad delivery."""
    return (contract.where, contract.derived) == (before.where, before.derived) and all(
        contract.columns.get(name, column) == column for name, column in before.columns.items()
    )


def _refuse_bad_arrivals(
    keys: pd.Series, quarantine: pd.DataFrame, memory: pd.DataFrame, limit: float
) -> None:
    known = valid_rows(memory)["key"]
    arrived = newly_quarantined(quarantine, memory)
    arrived = arrived[positions(arrived["_key"], known) < 0]
    bad = arrived["_row"].nunique()
    if bad > 1:  # One bad row in a small delivery is no broken feed.
        refuse_if_too_many(arrived, bad + int((positions(keys, known) < 0).sum()), limit, "new rows")


def _quarantine_finding(rows: int, reasons: tuple[QuarantineReason, ...]) -> Finding:
    columns = tuple(dict.fromkeys(reason.column for reason in reasons if reason.column))
    message = (
        f"{counted(rows, 'row')} broke the contract{f' in {quoted_list(columns)}' if columns else ''} and "
        f"{'was' if rows == 1 else 'were'} set aside. `hedgerow check` gives the reasons."
    )
    return Finding(kind="quarantined", severity="info", columns=columns, message=message)


def first_key_columns(contract: Contract) -> tuple[str, ...]:
    """Ignored columns count, as they tell rows apart; a row that changes its label or part is the same."""
    return tuple(name for name in contract.of_source.columns if name not in (contract.target, contract.part))


def later_columns(contract: Contract, key_columns: Sequence[str]) -> list[str]:
    """Those that are in no key: the user's split column, and any that came after the first run."""
    return sorted(set(contract.of_source.columns) - {*key_columns, contract.target})


def row_keys(
    rows: pd.DataFrame,
    contract: Contract,
    columns: Sequence[str],
    state: SplitState | None,
    memory: pd.DataFrame,
) -> pd.Series:
    """The id; or else a digest of `columns`, a dash, and which of the rows with those values this is."""
    if contract.id is not None:
        return rows[contract.id].astype("str")
    digests = row_digests(rows, columns)
    stems = _in_hex(digests)
    keys = _joined(stems, pd.Series(digests).groupby(digests, sort=False).cumcount() + 1)
    if state is None:
        return keys

    # Rows with equal keyed values may still differ in these.
    marks = pd.DataFrame({"label": value_digests(rows[contract.target])})
    if (later := later_columns(contract, columns)) == later_columns(state.contract, columns):
        marks["later"] = row_digests(rows, later)
    memory = valid_rows(memory).dropna(subset="key")
    found, is_fitted = positions(memory["key"], keys), memory[FURTHEST_PART] > TEST
    differs = (marks.to_numpy()[found] != memory[marks.columns].to_numpy()).any(axis=1)
    lost = memory["key"][np.where(found < 0, is_fitted | memory["present"], is_fitted & differs)]
    unsure = positions(stems, lost.str[:_DIGITS]) >= 0
    if unsure.any():
        known = memory.assign(stem=memory["key"].str[:_DIGITS])
        repeats = pd.concat([stems.rename("stem"), marks], axis=1)[unsure]
        keys[unsure] = _rematched(repeats, known[positions(known["stem"], repeats["stem"]) >= 0])
    return keys


def _rematched(repeats: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Keys for rows with equal values whose order no longer says which is which.

    Rows take the keys that agree with them in most. Where there is a choice they take the furthest: a
    row that may have been fitted on is taken to have been.
    """
    known = known.assign(number=known["key"].str[_DIGITS + 1 :].astype("int64"))
    free = known.sort_values([FURTHEST_PART, "present", "number"], ascending=[False, False, True])
    marks, waiting, matched = list(repeats.columns), repeats, []
    for shared in (marks[:count] for count in range(len(marks), 0, -1)):
        taken = free.loc[_paired(waiting, free, shared)].sort_values("number")
        pairs = _paired(waiting, taken, shared)
        matched.append(pairs.map(taken["number"]))
        waiting, free = waiting.drop(index=pairs.index), free.drop(index=taken.index)
    last = waiting["stem"].map(known.groupby("stem")["number"].max()).astype("int64")
    numbers = pd.concat([*matched, last + waiting.groupby("stem").cumcount() + 1]).astype("int64")
    # Rows alike in everything are numbered in their order, so that the next run finds the same keys.
    in_order = _paired(repeats, repeats.loc[numbers.sort_values(kind="stable").index], marks)
    return _joined(repeats["stem"], in_order.map(numbers).sort_index())


def _paired(asking: pd.DataFrame, offered: pd.DataFrame, shared: list[str]) -> pd.Series:
    """For the nth row of `asking` with some `shared` values, the index of the nth such row of `offered`."""
    left, right = (
        side[shared].assign(turn=side.groupby(shared).cumcount()).reset_index(names=name)
        for side, name in ((asking, "asking"), (offered, "offered"))
    )
    return left.merge(right, on=[*shared, "turn"]).set_index("asking")["offered"]


def _in_hex(digests: Digests) -> pd.Series:
    digits = np.frombuffer(digests.astype(">u8").tobytes().hex().encode(), dtype=f"S{_DIGITS}")
    return pd.Series(pa.array(digits).cast(pa.large_string()), dtype="str")


def _joined(stems: pd.Series, numbers: pd.Series) -> pd.Series:
    spelled = pa.array(numbers.to_numpy()).cast(pa.large_string())
    return stems + "-" + pd.Series(spelled, dtype="str", index=stems.index)

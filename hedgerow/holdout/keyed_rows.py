"""Letting a typed table in: its rows get their keys, unless too many were quarantined."""

import pandas as pd

from hedgerow.holdout.compatibility import check_keys, refuse_lost_key_columns
from hedgerow.holdout.keys import first_key_columns, row_keys
from hedgerow.holdout.memory import newly_quarantined, positions, valid_rows
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding, Findings
from hedgerow.schemas.split import QuarantineReason, SplitState, TableSummary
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

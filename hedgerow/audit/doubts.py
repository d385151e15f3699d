"""Doubts as the user meets them: open or accepted, and the one that only the search's score can raise."""

from collections.abc import Mapping

from hedgerow.schemas.findings import DOUBTS, Finding
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.search_result import Importance
from hedgerow.schemas.spec import AuditSpec
from hedgerow.text import listed, quoted, spell_number, yaml_text

_NEARLY_PERFECT = 0.99
_FEWEST_ROWS = 30
_CARRYING_SHARE = 0.1
_MOST_NAMED = 4
_EXPLAINING = ("target_leak", "oversampled", "near_copies", "hidden_groups")


def settled(doubt: Finding, accepted: Mapping[str, str]) -> Finding:
    """An accepted doubt becomes a note, with the user's reason. An open one says how to accept it."""
    if doubt.kind not in DOUBTS or doubt.severity != "warning":
        return doubt
    if doubt.kind in accepted:
        reason = accepted[doubt.kind].strip().rstrip(".")
        message = f"audit.accept settles {doubt.kind}: {reason}. The doubt was: {doubt.message}"
        return doubt.model_copy(update={"severity": "info", "message": message})
    if doubt.kind == "target_leak":  # It offers audit.allow_leaks, which settles one column and not all.
        return doubt
    way_out = f'If this is as it should be, say why in audit.accept: {{{doubt.kind}: "your reason"}}.'
    return doubt.model_copy(update={"message": f"{doubt.message} {way_out}"})


def too_good(record: RunRecord, importance: tuple[Importance, ...], spec: AuditSpec) -> list[Finding]:
    """Doubts a nearly perfect validation score that no other finding explains."""
    assert record.resolved and record.validation and record.rows
    name, label = ("roc_auc", "ROC AUC") if record.resolved.classes else ("r2", "R²")
    figure = record.validation.metrics.get(name)
    is_explained = any(
        found.kind in _EXPLAINING
        and (found.severity == "warning" or found.kind in (*spec.accept, "target_leak"))
        for found in record.findings
    )
    if figure is None or figure.value is None or figure.value < _NEARLY_PERFECT or is_explained:
        return []
    if record.rows.train + record.rows.validation < 4 * _FEWEST_ROWS:
        return []  # A handful of rows is often all right by luck, and the interval says so.
    top = importance[:_MOST_NAMED]
    columns = tuple(one.column for one in top if one.value > max(0, _CARRYING_SHARE * top[0].value))
    carried = f" It rests on {listed(map(quoted, columns))}." if columns else ""
    message = (
        f"The validation {label} is {spell_number(figure.value)}, and real outcomes are seldom that "
        f"predictable.{carried} Check that each input is known before the outcome is, and list any that is "
        f"not, as in data.ignore: [{yaml_text(columns[0]) if columns else 'COLUMN'}]."
    )
    doubt = Finding(
        kind="too_good", severity="warning", columns=columns, message=message, evidence={name: figure.value}
    )
    return [settled(doubt, spec.accept)]

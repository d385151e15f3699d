"""Doubts a nearly perfect validation score that no other finding explains."""

from hedgerow.schemas.findings import Finding, doubt, settled
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.search_result import Importance
from hedgerow.schemas.spec import AuditSpec
from hedgerow.text import listed, quoted, spell_number, yaml_text

_NEARLY_PERFECT = 0.99
_FEWEST_ROWS = 30
_CARRYING_SHARE = 0.1
_MOST_NAMED = 4
_EXPLAINING = ("target_leak", "oversampled", "near_copies", "hidden_groups")


def too_good(record: RunRecord, importance: tuple[Importance, ...], spec: AuditSpec) -> list[Finding]:
    assert record.resolved and record.validation and record.rows
    name, label = ("roc_auc", "ROC AUC") if record.resolved.classes else ("r2", "R²")
    figure = record.validation.metrics.get(name)
    is_explained = any(
        found.kind in _EXPLAINING
        and (found.severity == "warning" or found.kind in (*spec.accept, "target_leak"))
        for found in record.findings
    )
    if figure is None or (figure.value or 0) < _NEARLY_PERFECT or is_explained:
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
    return [settled(doubt("too_good", columns, message), spec.accept)]

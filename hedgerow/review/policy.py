"""Whether a run may become the champion."""

from collections.abc import Mapping

from hedgerow.review.gates import broken_gates
from hedgerow.schemas.review import Changes, Comparison
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Gate
from hedgerow.text import quoted_list


def objections(
    record: RunRecord, gates: Mapping[str, Gate], champion: RunRecord | None, changes: Changes | None
) -> list[str]:
    """The reasons to reject the run that `record` describes so far."""
    reasons = broken_gates(gates, record.validation.metrics if record.validation else {})
    if champion is not None:
        known = {name for f in champion.findings if f.kind == "target_leak" for name in f.columns}
        leaks = (f for f in record.findings if f.kind == "target_leak" and f.severity == "warning")
        if new := sorted({name for finding in leaks for name in finding.columns} - known):
            reasons.append(
                f"A leak that the champion's run did not have: {quoted_list(new)}. "
                "Settle it with data.ignore or audit.allow_leaks."
            )
    if changes and changes.comparison and changes.comparison.verdict == "worse":
        reasons.append(changes.comparison.message)
    return reasons


def no_comparison(metric: str, reason: str) -> Comparison:
    message = f"There was no comparison with the champion. {reason}"
    return Comparison(metric=metric, rows=0, verdict="not_compared", message=message)

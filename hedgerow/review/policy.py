"""Whether a run may become the champion, and what is said of it. It loads no table unless rows changed."""

from collections.abc import Callable, Iterator, Mapping

from hedgerow.errors import HedgerowError
from hedgerow.review.gates import broken_gates
from hedgerow.review.past import COMPARED, EarlierRun, Past
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.review import Changes, Comparison
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Gate, ServeSpec
from hedgerow.text import quoted_list


class Measured(Record):
    changes: Changes
    findings: tuple[Finding, ...] = ()


def stale_feed(assignments: Artifact, latest: EarlierRun | None, serve: ServeSpec) -> Iterator[Finding]:
    if latest and not _has_new_rows(assignments, latest):
        message = f"No row was added since run {latest.facts.run}. If new rows were due, check the feed."
        is_due = serve.cron or serve.interval
        yield Finding(kind="no_new_rows", severity="warning" if is_due else "info", message=message)


def against_champion(
    ours: RunRecord, past: Past, metric: str, measure: Callable[[Mapping[str, Artifact], str], Measured]
) -> Measured | None:
    """`measure` takes the champion's files and id, and is called only where there is something to compare."""
    if (name := past.champion_id) is None:
        return None
    damage = past.damage
    if champion := past.champion:
        if obstacle := _obstacle(ours, champion.facts):
            return Measured(changes=_uncompared(name, metric, obstacle))
        try:
            return measure({file: champion.file(file) for file in COMPARED}, name)
        except HedgerowError as error:
            damage = str(error)
    lost = Finding(
        kind="champion_unreadable", severity="warning", message=f"The champion, run {name}: {damage}"
    )
    return Measured(changes=_uncompared(name, metric, "Its files cannot be read."), findings=(lost,))


def objections(record: RunRecord, gates: Mapping[str, Gate], champion: RunRecord | None) -> list[str]:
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
    if record.changes and (comparison := record.changes.comparison) and comparison.verdict == "worse":
        reasons.append(comparison.message)
    return reasons


def no_comparison(metric: str, reason: str) -> Comparison:
    message = f"There was no comparison with the champion. {reason}"
    return Comparison(metric=metric, rows=0, verdict="not_compared", message=message)


def _obstacle(ours: RunRecord, champion: RunRecord) -> str | None:
    if all(champion.digests[name] == ours.digests[name] for name in ("assignments", "contract")):
        return "No rows have arrived since."
    if champion.split and ours.split and champion.split.generation != ours.split.generation:
        return "It belongs to another generation of the split."
    return None


def _uncompared(champion: str, metric: str, reason: str) -> Changes:
    return Changes(since=champion, comparison=no_comparison(metric, reason))


def _has_new_rows(assignments: Artifact, latest: EarlierRun) -> bool:
    if latest.facts.digests["assignments"] == assignments.digest:
        return False
    from hedgerow.holdout.memory import positions
    from hedgerow.workspace.parquet import read_frame

    try:
        before = latest.file("assignments")
    except HedgerowError:
        return True
    return bool(
        (positions(*(read_frame(file, ["_key"])["_key"] for file in (assignments, before))) < 0).any()
    )

"""Whether a run may become the champion, and what is said of it. It loads no table unless rows changed."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hedgerow.audit.cures import cured_spec
from hedgerow.errors import HedgerowError
from hedgerow.learners.metrics import METRICS
from hedgerow.review.gates import broken_gates
from hedgerow.review.past import EarlierRun, Past
from hedgerow.schemas.base import Record
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.review import Changes, Comparison
from hedgerow.schemas.run import RunRecord
from hedgerow.schemas.spec import Gate, ServeSpec, Spec
from hedgerow.schemas.spec_keys import modelling_digest
from hedgerow.text import counted, spell_number
from hedgerow.workspace.store import load

NO_ROWS = "No rows have arrived since."
_COMPARED = ("assignments", "train", "validation", "held_out")
REJECTING = ("broken_feed", "labels_changed", "rekeyed_rows", "no_skill")
"""The warnings that keep a run from replacing a champion."""


class Measured(Record):
    changes: Changes | None = None
    findings: tuple[Finding, ...] = ()


class Rival(Record):
    """The champion, as far as the comparison may know it: its model, its fitted rows, and no test row."""

    run: str
    files: dict[str, Artifact]
    leaks: tuple[str, ...]
    has_same_spec: bool
    metric: str
    is_feed_broken: bool

    def fairly(self, changes: Changes) -> Changes:
        """A model that has learned a broken column beats one that has not, and is none the better for it."""
        comparison = no_comparison(self.metric, "The new rows look broken, so they cannot judge it.")
        return changes.model_copy(update={"comparison": comparison}) if self.is_feed_broken else changes


class Unmatched(NamedTuple):
    """What is said in place of a comparison."""

    changes: Changes | None
    findings: tuple[Finding, ...] = ()


def stale_feed(assignments: Artifact, latest: EarlierRun | None, serve: ServeSpec) -> Iterator[Finding]:
    # After a rejection, the same rows come again corrected.
    if latest and latest.facts.status != "rejected" and not _has_new_rows(assignments, latest):
        message = f"No row was added since run {latest.facts.run}. If new rows were due, check the feed."
        is_due = serve.cron or serve.interval
        yield Finding(kind="no_new_rows", severity="warning" if is_due else "info", message=message)


def rival_of(ours: RunRecord, spec: Spec, past: Past) -> Rival | Unmatched | None:
    """None while there is no champion."""
    assert ours.resolved
    name, champion, metric = past.champion_id, past.champion, ours.resolved.metric
    if name is None or champion is None:
        return unreadable(name, metric, str(past.damage)) if name else None
    if obstacle := _obstacle(ours, champion.facts):
        return Unmatched(_uncompared(name, metric, obstacle))
    try:
        theirs = cured_spec(load(champion.file("spec"), Spec), champion.facts.cures)
        return Rival(
            run=name,
            has_same_spec=modelling_digest(spec) == modelling_digest(theirs),
            files={file: champion.file(file) for file in _COMPARED}
            | {"model": champion.file(champion.facts.scored_model)},
            leaks=tuple(sorted(_leaks(champion.facts) | (_left_out(ours) - _left_out(champion.facts)))),
            metric=metric,
            is_feed_broken=any(finding.kind == "broken_feed" for finding in ours.findings),
        )
    except HedgerowError as error:
        return unreadable(name, metric, str(error))


def unreadable(champion: str, metric: str, damage: str) -> Unmatched:
    message = f"The champion, run {champion}: {damage}"
    lost = Finding(kind="champion_unreadable", severity="warning", message=message)
    return Unmatched(_uncompared(champion, metric, "Its files cannot be read."), (lost,))


def objections(record: RunRecord, gates: Mapping[str, Gate], past: Past) -> list[str]:
    """The reasons to reject the run that `record` describes so far."""
    if record.refusals:  # Its figures are false, so no gate or comparison means anything.
        return [finding.message for finding in record.refusals]
    reasons = broken_gates(gates, record.validation.metrics if record.validation else {})
    champion = past.champion.facts if past.champion else None
    # The champion's own model, fitted again, takes nothing better away.
    excused = ["no_skill"] if champion and _has_same_model(record, champion) else []
    rejecting = REJECTING if past.champion_id else ("no_skill",)
    faults = [f.message for f in record.findings if f.kind in rejecting and f.kind not in excused]
    comparison = record.changes.comparison if record.changes else None
    if comparison and (comparison.verdict, comparison.basis) == ("worse", "new_rows"):
        faults.append(comparison.message)
    command = record.promote_command
    way_out = "If the change is real, accept it" if past.champion_id else "To use it all the same, promote it"
    return reasons + [f"{fault} {way_out} with `{command}`." for fault in faults]


def too_many_specs(scored: int, limit: int | None) -> list[str]:
    """The reason to refuse one more spec a look at the test rows."""
    if limit is None or scored < limit:
        return []
    return [
        f"These test rows have already scored {counted(scored, 'different spec')}, and "
        f"evaluate.max_specs is {limit}. Compare specs with --no-test, or wait for new rows."
    ]


def refit_gone_wrong(fault: str, record: RunRecord | None) -> str:
    """`record` is given if the run holds that fit all the same."""
    accept = f"accept it with `{record.promote_command}`, or " if record else ""
    return (
        f"The last fit, on the newest rows, went wrong: {fault}. Check the newest outcomes. If they are "
        f"right, {accept}set evaluate.refit: false to use the tested model."
    )


def reused_test_rows(specs: int) -> Iterator[Finding]:
    if specs > 1:
        message = (
            f"{specs} different specs have now been scored on these test rows. Keeping whichever "
            "scores best there tunes the model to those rows, and its score will be better than new rows "
            "give. Compare specs on validation with --no-test, and test only the one that you choose."
        )
        yield Finding(kind="test_reuse", severity="warning", message=message)


def below_constant(metric: str, figure: Figure) -> Iterator[Finding]:
    """Of a test figure, so it warns and never rejects."""
    if figure.value is None or figure.baseline is None or math.isclose(figure.value, figure.baseline):
        return
    if (figure.value < figure.baseline) == METRICS[metric].higher_is_better:
        message = (
            f"On the test rows the model does worse than a constant prediction: {METRICS[metric].label} "
            f"{spell_number(figure.value)} against {spell_number(figure.baseline)}. Do not rely on it. Check "
            "whether the test rows differ from the others, as later rows can."
        )
        yield Finding(kind="below_constant", severity="warning", message=message)


def _leaks(record: RunRecord) -> set[str]:
    return {name for finding in record.findings if finding.kind == "target_leak" for name in finding.columns}


def _left_out(record: RunRecord) -> set[str]:
    return {name for cure in record.cures if cure.kind == "target_leak" for name in cure.columns}


def _has_same_model(ours: RunRecord, champion: RunRecord) -> bool:
    return bool(ours.model and champion.model and ours.model.scored_digest == champion.model.scored_digest)


def no_comparison(metric: str, reason: str) -> Comparison:
    message = f"There was no comparison with the champion. {reason}"
    return Comparison(metric=metric, rows=0, verdict="not_compared", message=message)


def _obstacle(ours: RunRecord, champion: RunRecord) -> str | None:
    is_same_table = all(champion.digests[name] == ours.digests[name] for name in ("assignments", "contract"))
    if is_same_table and _has_same_model(ours, champion):
        return NO_ROWS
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

"""The first screen: the score, how far it can be trusted, and what became of the run."""

from collections.abc import Iterator
from dataclasses import dataclass

from hedgerow.learners.metrics import METRICS
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import direction
from hedgerow.report.plots import Scale
from hedgerow.report.sections.fairness import widest_gap
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.findings import OF_THE_SPLIT, UNDATED
from hedgerow.schemas.run import Resolved, RunRecord
from hedgerow.schemas.split import SplitSummary
from hedgerow.summaries import (
    NO_BETTER,
    asking_for_sign_off,
    spell_backtest,
    spell_benchmark,
    spell_cure,
    spell_fitted_through,
    spell_looks,
    spell_naive,
    spell_unchecked,
)
from hedgerow.text import percent, sentences, spell_number

_STANDINGS = {"better": "Better", "no_different": "Within noise", "worse": "Worse"}


@dataclass(frozen=True)
class FirstScreen:
    task: str
    standing: str
    heading: str
    figure: Figure
    scale: Scale | None
    """On which the figure, its interval and its baseline are drawn."""
    meaning: str
    doubt: str
    """Why the figure cannot be relied on. Only the first releases gave a score beside a doubt."""
    cures: tuple[str, ...]
    facts: dict[str, str]


def first_screen(record: RunRecord, evidence: Evidence) -> FirstScreen:
    assert record.resolved and record.rows
    name = record.resolved.metric
    label, scale = METRICS[name].label, None
    if record.test:
        figure = record.test.metrics[name]
        heading = f"Test {label}"
        meaning = sentences(
            _plain_meaning(record.resolved, figure), _against_constant(name, figure), figure.reason
        )
        if (naive := record.test.naive) and naive.beats_the_model:
            meaning = sentences(spell_naive(naive), figure.reason)
        elif naive:
            meaning = sentences(meaning, spell_naive(naive))
        if figure.value is not None:
            marks = (figure.value, figure.low, figure.high, figure.baseline)
            perfect = [METRICS[name].best]
            scale = Scale.over(direction(name), perfect + [mark for mark in marks if mark is not None])
    else:
        figure = shown.metrics.get(name, Figure()) if (shown := record.validation_shown) else Figure()
        heading = "No test score" if figure.value is None else f"Validation {label}, optimistic"
        meaning = _why_untested(record, figure)
    return FirstScreen(
        _task(record.resolved),
        _standing(record),
        heading,
        figure,
        scale,
        meaning,
        "Do not rely on this score: see the warnings." if record.test and record.doubts else "",
        tuple(map(spell_cure, record.cures)),
        dict(_facts(record, evidence)),
    )


def _task(resolved: Resolved) -> str:
    if resolved.positive is not None:
        return f'Predicts whether "{resolved.target}" is "{resolved.positive}".'
    if resolved.classes:
        return f'Predicts which of {len(resolved.classes):,} classes "{resolved.target}" is.'
    return f'Predicts the number "{resolved.target}".'


def _standing(record: RunRecord) -> str:
    if record.champion == record.run:
        return "Completed, and made champion"
    if record.sign_offs:
        return f"{record.status.capitalize()}, then made champion by hand"
    if record.awaits_sign_off:
        return "Completed; waits for sign-off"
    kept = f"run {record.champion} stays champion" if record.champion else "no champion yet"
    return f"{record.status.capitalize()}; {kept}"


def _plain_meaning(resolved: Resolved, figure: Figure) -> str:
    if figure.value is None:
        return ""
    if resolved.metric == "roc_auc" and resolved.positive is not None:
        row = f'"{resolved.positive}" row'
        share = percent(figure.value)
        return f"Given one {row} and one other, the model ranks the {row} higher {share} of the time."
    if METRICS[resolved.metric].best == 0 and figure.baseline and figure.value < figure.baseline:
        return (
            f"The error is {percent(1 - figure.value / figure.baseline)} less than a constant prediction's."
        )
    return ""


def _against_constant(metric: str, figure: Figure) -> str:
    if figure.baseline is None or figure.low is None or figure.high is None:
        return ""
    if figure.may_be_constant:
        # On rows that are hard for the model, a constant's error is large too. Only its ROC AUC is fixed.
        return NO_BETTER if metric == "roc_auc" else "The interval includes the constant's score."
    if (figure.low > figure.baseline) == METRICS[metric].higher_is_better:
        return "The whole interval is better than a constant's score."
    return "The whole interval is worse than a constant's score."


def _why_untested(record: RunRecord, validation: Figure) -> str:
    assert record.rows
    if record.refusals:
        why = "Any score would be false, so this run has no model, and the test rows stay sealed."
    elif not record.rows.test:
        why = "No row is held out for a test, so there is no fair estimate of how the model will do."
    elif record.status == "rejected":
        why = "The run was rejected, so the test rows stay sealed."
    else:
        why = "The run was made with --no-test, so the test rows stay sealed."
    caveat = "This figure comes from the rows that chose the winner, and new rows are likely to score worse."
    return sentences(why, caveat if validation.value is not None else "")


def _facts(record: RunRecord, evidence: Evidence) -> Iterator[tuple[str, str]]:
    assert record.rows and record.resolved
    yield from (("Depends on", found.message) for found in record.findings if found.kind == UNDATED)
    if record.model:
        yield "The model", sentences(evidence.description, spell_fitted_through(record.model))
    if record.test and record.test.backtest:
        yield "What to expect", spell_backtest(record.test.backtest)
    if test := record.test:
        others = f"{test.specs:,} different specs have" if test.specs > 1 else "Only this spec has"
        yield "Looks at the test rows", f"This is {spell_looks(test)}. {others} been scored on these rows."
    elif record.rows.test:
        yield "Looks at the test rows", "This run spent none."
    tested = (
        f"{record.rows.test:,} {'tested' if record.test else 'sealed'}"
        if record.rows.test
        else "none held out"
    )
    used = evidence.fit.rows if record.model else record.rows.train + record.rows.validation
    aside = record.rows.read - used - record.rows.test
    rows = f"{record.rows.read:,} read: {used:,} {'fitted on' if record.model else 'to fit on'}, {tested}"
    yield "Rows", rows + (f", {aside:,} set aside." if aside else ".")
    if record.rows.test:
        protections = evidence.split.protections
        crossed = [f"{one.question}: {one.crossing:,}." for one in protections if one.crossing]
        clear = f"All {len(protections)} checks for exact overlap with this model's fitted rows pass."
        if any(doubt.kind in OF_THE_SPLIT for doubt in record.doubts):
            clear = "In doubt: the test rows resemble the fitted ones more than new rows will."
        generation = evidence.split.generation
        again = (
            f"This is generation {generation} of the split. {_fitted_before(record)}"
            if generation > 1
            else ""
        )
        yield "The split", sentences(_in_time(evidence.split), *crossed or [clear], again)
    if record.test and (benchmark := record.test.declared_benchmark):
        yield "Against today's score", spell_benchmark(benchmark)
    if gap := widest_gap(evidence.segments, record.resolved):
        yield "Segments", gap
    if accepted := [
        f"{kind}: {reason.strip().rstrip('.')}." for kind, reason in evidence.spec.audit.accept.items()
    ]:
        yield "Accepted in the spec", " ".join(accepted)
    if record.unchecked:
        yield "Not checked", spell_unchecked(record)
    if (
        record.test
        and record.validation
        and (value := record.validation.metrics.get(record.resolved.metric, Figure()).value) is not None
    ):
        yield "Validation", f"{spell_number(value)}, optimistic since it chose the winner."
    if (changes := record.changes) and changes.comparison and changes.comparison.verdict != "not_compared":
        standing = _STANDINGS[changes.comparison.verdict]
        which = "new" if changes.comparison.basis == "new_rows" else "shared"
        yield (
            f"Against run {changes.since}",
            f"{standing}, on {changes.comparison.rows:,} {which} held-out rows.",
        )
    if record.awaits_sign_off:
        yield "Sign-off", asking_for_sign_off(record)
    if record.sign_offs:
        yield "Signed off", " ".join(one.sentence for one in record.sign_offs)


def _fitted_before(record: RunRecord) -> str:
    assert record.split and record.rows
    if (count := record.split.fitted_before) is None:
        return "Earlier ones may have fitted on these test rows."
    return f"Earlier ones fitted on {count:,} of these {record.rows.test:,} test rows."


def _in_time(split: SplitSummary) -> str:
    if split.spans and split.spans.is_out_of_time:
        return f"The test is out of time: {split.spans.spell('test')}, after every fitted row."
    return "The test is not out of time."

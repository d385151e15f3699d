"""Results in a few labelled lines, for a terminal, a notebook, the UI and the report's first screen."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Benchmark, Figure
from hedgerow.schemas.findings import DOUBTS, UNDATED, Cured, spell_lines
from hedgerow.schemas.following import Backtest
from hedgerow.schemas.monitoring import LiveFigure, Monitored, Period
from hedgerow.schemas.review import PairedFigure, RunComparison
from hedgerow.schemas.run import ModelFacts, Resolved, RunRecord, TestFacts
from hedgerow.text import counted, listed, percent, quoted_list, sentences, spell_length, spell_number

Line = tuple[str, str, str]
"""A label, its style in a terminal, and the text."""

PERIOD_HEADER = [
    "Period", "Run", "Rows", "Flagged", "Labelled", "Live score", "95% interval", "Promised", "Estimated",
    "Actual", "Expected", "Coverage", "Alerts",
]  # fmt: skip


_SOUGHT = {
    "target_leak": "leaks",
    "oversampled": "oversampling",
    "near_copies": "near copies",
    "hidden_groups": "hidden groups",
    "immature_labels": "immature outcomes",
    "time_matters": "change over time",
}
NO_BETTER = "The interval includes the constant's score, so the model may be no better than a constant."


def summary_lines(record: RunRecord) -> Iterator[Line]:
    assert record.rows and record.resolved
    warnings = (f.message for f in record.findings if f.severity == "warning")
    yield from (("Warning", "bold yellow", text) for text in warnings if text not in " ".join(record.reasons))
    yield from (("Cured", "bold cyan", spell_cure(cure)) for cure in record.cures)
    parts = ", ".join(f"{count:,} {name}" for name, count in record.rows if count and name != "read")
    yield "Rows", "bold", f"{record.rows.read:,} read: {parts}"
    yield "Task", "bold", _task(record.resolved)
    yield from (
        ("Note", "cyan", _first_sentence(f.message))
        for f in record.findings
        if f.severity == "info" and f.kind != UNDATED
    )
    if record.model:
        yield "Winner", "bold", record.model.description
    name, validation = record.resolved.metric, record.validation_shown
    label = METRICS[name].label
    if validation and name in validation.metrics:
        best = ", ".join(f"{family} {spell_number(score)}" for family, score in validation.families.items())
        score = spell_number(validation.metrics[name].value)
        yield (
            "Validation",
            "bold",
            f"{label} {score}, optimistic since it chose the winner. Best by family: {best}",
        )
    if validation and validation.readable_cost:
        yield "Readable", "bold", validation.readable_cost
    if record.changes and (changes := record.changes).comparison and changes.comparison.verdict != "worse":
        yield "Champion", "bold", changes.comparison.message
    if record.test:
        naive = record.test.naive
        is_too_good = any((one.kind, one.severity) == ("too_good", "warning") for one in record.findings)
        is_beaten = naive is not None and naive.beats_the_model
        figure = record.test.metrics[name]
        may_be_chance = name == "roc_auc" and figure.may_be_constant
        yield (
            "Test",
            "bold yellow" if is_beaten or is_too_good or may_be_chance else "bold green",
            f"{label} {spell_figure(figure)}, {spell_looks(record.test)}"
            + (f". {NO_BETTER}" if may_be_chance else ""),
        )
        if benchmark := record.test.declared_benchmark:
            yield (
                "Benchmark",
                "bold" if (benchmark.low or 0) > 0 else "bold yellow",
                spell_benchmark(benchmark),
            )
        if naive:
            yield "Naive", "bold yellow" if is_beaten else "bold", spell_naive(naive)
    else:
        why = (
            "The test rows stay sealed."
            if record.rows.test
            else "There are no test rows, so there is no estimate."
        )
        yield "Test", "bold", why
    if record.test and record.test.backtest:
        yield "Backtest", "bold", spell_backtest(record.test.backtest)
    if record.model and (fitted := spell_fitted_through(record.model)):
        yield "In use" if record.champion == record.run else "Model", "bold", fitted
    yield from (("Depends on", "bold yellow", f.message) for f in record.findings if f.kind == UNDATED)
    if unchecked := spell_unchecked(record):
        yield "Not checked", "cyan", unchecked
    yield from (("Rejected", "bold red", reason) for reason in record.reasons)
    if record.champion == record.run:
        yield "Run", "bold", f"{record.run} completed, and is the champion."
    else:
        standing = (
            f"The champion is still run {record.champion}."
            if record.champion
            else "There is no champion yet."
        )
        yield "Run", "bold", f"{record.run} {record.status}. {standing}"
    if record.awaits_sign_off:
        command = f"{record.promote_command} --by NAME"
        yield "Sign-off", "bold yellow", f"It waits for `{command}`."
    yield "Report", "bold", str(record.artifacts["report"])


def _task(resolved: Resolved) -> str:
    task = f'{resolved.task} of "{resolved.target}"'
    if resolved.positive is not None:
        return f'{task}; "{resolved.positive}" is positive, predicted above {resolved.cutoff:.3g}'
    return (
        f"{task} into {len(resolved.classes)} classes: {quoted_list(resolved.classes)}"
        if resolved.classes
        else task
    )


def _first_sentence(message: str) -> str:
    """The report has the rest.

    >>> _first_sentence('"No. of rooms" is empty. It is left out.')
    '"No. of rooms" is empty.'
    """
    found = re.match(r'(?:"[^"]*"|[^"])*?\.(?= [A-Z"`]|$)', message)
    return found[0] if found else message


def spell_backtest(backtest: Backtest) -> str:
    """What to expect next period, and how fast a model that is left alone goes stale."""
    scores = [one.retrained for one in backtest.periods if one.retrained is not None]
    if backtest.fresh is None or not scores:
        return "The periods are too small to score."
    length, oldest = spell_length(backtest.length, backtest.unit), backtest.periods[-1].age
    said = f"Just after retraining, expect {METRICS[backtest.metric].label} {spell_number(backtest.fresh)}"
    if len(scores) == 1:
        return f"{said}. The test holds one period, so it cannot show how fast a model goes stale."
    ends = f"{spell_number(min(scores))} to {spell_number(max(scores))}"
    age, stale = spell_length(oldest, backtest.unit), spell_number(backtest.at_age(oldest))
    ageing = f"A model left alone did no worse at {age} old."
    if stale != spell_number(backtest.fresh):
        ageing = f"Left alone, expect {stale} once it is {age} old."
    said += f" over the next {length.removeprefix('1 ')}"
    return f"{said} ({ends} in the last {len(scores)} periods). {ageing}"


def spell_fitted_through(model: ModelFacts) -> str:
    through = f" through {model.fitted_through}" if model.fitted_through else ""
    if model.tested_digest:
        return f"Fitted again after the test, on every usable row{through}."
    return through and f"Fitted{through}. It has not learned from the later rows."


def spell_cure(cure: Cured) -> str:
    """
    >>> spell_cure(Cured(kind="time_matters", message="Done.", spec={"split": {"time": "day"}}))
    'Done. To declare it: split.time: day.'
    >>> spell_cure(Cured(kind="time_matters", message="", spec={}, metric="rmse", uncured=2, cured=1))[:19]
    'It is a precaution:'
    """
    scores = None
    if cure.metric and cure.uncured is not None and cure.cured is not None:
        metric, uncured, cured = METRICS[cure.metric], spell_number(cure.uncured), spell_number(cure.cured)
        scores = f"Uncured, a quick model shows {metric.label} {uncured} in place of {cured}."
        if uncured == cured or (cure.uncured > cure.cured) != metric.higher_is_better:
            scores = f"It is a precaution: a quick model's {metric.label} is no kinder without it."
    return sentences(cure.message, scores, f"To declare it: {spell_lines(cure.spec)}.")


def is_doubted(record: RunRecord, records: Iterable[RunRecord]) -> bool:
    """Whether its score stood beside a doubt, or lacks a cure that the latest of these runs needed."""
    latest = max((one for one in records if one.test), key=lambda one: int(one.run), default=record)
    had = {(cure.kind, cure.columns) for cure in record.cures}
    needed = {(cure.kind, cure.columns) for cure in latest.cures if cure.kind in DOUBTS}
    return bool(record.doubts or (int(record.run) < int(latest.run) and needed - had))


def spell_unchecked(record: RunRecord) -> str:
    """Empty if every check was made."""
    by_reason: dict[str, list[str]] = {}
    for kind, reason in record.unchecked.items():
        by_reason.setdefault(reason, []).append(_SOUGHT.get(kind, kind))
    return " ".join(f"{listed(names).capitalize()}, since {reason}." for reason, names in by_reason.items())


def spell_looks(test: TestFacts) -> str:
    """A rerun of an earlier model keeps its look's number, so the total is told too.

    >>> [spell_looks(TestFacts(look=n, looks=3, specs=1, metrics={})) for n in (3, 1)]
    ['look 3', 'look 1 (these test rows have had 3 looks)']
    """
    if test.looks is None or test.looks == test.look:
        return f"look {test.look:,}"
    if test.looks < test.look:
        among = "the only one" if test.looks == 1 else f"one of {test.looks:,}"
        return f"look {test.look:,} in this workspace, and {among} at this test set"
    return f"look {test.look:,} (these test rows have had {counted(test.looks, 'look')})"


def spell_figure(figure: Figure) -> str:
    """
    >>> spell_figure(Figure(value=0.77, low=0.7, high=0.83, baseline=0.5))
    '0.770 (95% interval 0.700 to 0.830; a constant scores 0.500)'
    """
    if figure.value is None:
        return f"undefined. {figure.reason or ''}".strip()
    interval = f"95% interval {spell_number(figure.low)} to {spell_number(figure.high)}"
    why = (figure.reason or "").removeprefix("No interval: ").rstrip(".")
    facts = [interval if figure.low is not None else f"no interval{why and ': '}{why}"]
    if figure.baseline is not None:
        facts.append(f"a constant scores {spell_number(figure.baseline)}")
    return f"{spell_number(figure.value)} ({'; '.join(facts)})"


def spell_benchmark(benchmark: Benchmark) -> str:
    """
    >>> spell_benchmark(Benchmark(name="fico", value=0.7, difference=0.02, low=-0.01, high=0.05))[:65]
    'Not proven: the model may be better or worse than "fico", which s'
    """
    name, low, high = f'"{benchmark.name}"', benchmark.low, benchmark.high
    if benchmark.difference is None:
        return f"Not proven: the model could not be compared with {name} on these rows."
    verdict = f"Not proven: the model may be better or worse than {name}"
    if low is not None and high is not None and low * high > 0:
        verdict = f"The model is {'better' if low > 0 else 'worse'} than {name}"
    ends = "no interval" if low is None else f"95% interval {spell_number(low)} to {spell_number(high)}"
    return (
        f"{verdict}, which scores {spell_number(benchmark.value)}. The difference in the model's favour is "
        f"{spell_number(benchmark.difference)} ({ends})."
    )


def spell_naive(naive: Benchmark) -> str:
    """
    >>> spell_naive(Benchmark(name="the last known value", value=8, difference=-2, low=-3, high=-1))[:91]
    'The model loses to a naive forecast, the last known value, which scores 8.000. It is behind'
    """
    is_clear = naive.low is not None and naive.high is not None and naive.low * naive.high > 0
    side = "behind" if naive.beats_the_model else "ahead"
    verb = "beats" if is_clear else "does not clearly beat"
    if naive.beats_the_model:
        verb = "loses to" if is_clear else "does not beat"
    said = f"The model {verb} a naive forecast, {naive.name}, which scores {spell_number(naive.value)}."
    said += f" It is {side} by {spell_number(abs(naive.difference or 0))}"
    if naive.low is None or naive.high is None:
        return f"{said}."
    ends = (-naive.high, -naive.low) if naive.beats_the_model else (naive.low, naive.high)
    return f"{said} (95% interval {' to '.join(map(spell_number, ends))})."


def run_in_notebook(record: RunRecord) -> tuple[str, list[tuple[str, str]]]:
    title = f"{record.name}, run {record.run}: {record.status}"
    if "report" not in record.artifacts:
        return title, [("Reason", reason) for reason in record.reasons]
    return title, [(label, text) for label, _, text in summary_lines(record)]


def comparison_lines(comparison: RunComparison) -> Iterator[tuple[str, str]]:
    yield "Verdict", comparison.message
    for name, figure in comparison.metrics.items():
        yield "Metric", f"{METRICS[name].label}: {spell_change(figure)}"
    for key, values in comparison.changed.items():
        yield "Spec", f"{key}: " + " to ".join("unset" if one is None else str(one) for one in values)


def spell_change(figure: PairedFigure) -> str:
    a, b, change, low, high = map(
        spell_number, (figure.a, figure.b, figure.difference, figure.low, figure.high)
    )
    interval = "" if figure.low is None else f" (95% interval {low} to {high})"
    return f"{a} to {b}, a change of {change}{interval}"


def comparison_in_notebook(comparison: RunComparison) -> tuple[str, list[tuple[str, str]]]:
    return f"From run {comparison.a} to run {comparison.b}", list(comparison_lines(comparison))


def period_cells(period: Period) -> list[str]:
    """Under PERIOD_HEADER."""
    live = period.metrics.get(period.metric, LiveFigure())
    means = [
        "-" if mean is None else percent(mean) if period.of_class else spell_number(mean)
        for mean in (period.actual, period.expected)
    ]
    return [
        period.period,
        period.run + (f" and {len(period.other_runs)} more" if period.other_runs else ""),
        f"{period.rows:,}",
        "-" if period.flag_share is None else percent(period.flag_share),
        f"{period.labelled:,}",
        "-" if live.value is None else f"{METRICS[period.metric].label} {spell_number(live.value)}",
        "-" if live.low is None else f"{spell_number(live.low)} to {spell_number(live.high)}",
        spell_number(live.promised),
        spell_number(live.estimated),
        *means,
        "-" if period.coverage is None else percent(period.coverage),
        ", ".join(alert.kind + ("" if alert.is_open else " (past)") for alert in period.alerts) or "none",
    ]


def period_table(periods: Sequence[Period]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, without the columns that no period fills."""
    rows = [period_cells(period) for period in periods]
    shown = [
        at
        for at, name in enumerate(PERIOD_HEADER)
        if name == "Live score" or any(row[at] != "-" for row in rows)
    ]
    return [PERIOD_HEADER[at] for at in shown], [[row[at] for at in shown] for row in rows]


def monitored_lines(found: Monitored) -> Iterator[tuple[str, str]]:
    yield from (("Alert", alert) for alert in found.alerts)
    yield from (("Note", note) for note in found.notes)
    yield "Report", str(found.report)


def monitored_in_notebook(found: Monitored) -> tuple[str, list[tuple[str, str]]]:
    periods = (
        (one.period, "; ".join(map(" ".join, zip(PERIOD_HEADER[1:], period_cells(one)[1:], strict=True))))
        for one in found.periods
    )
    return f"{found.name}, live", [*periods, *monitored_lines(found)]


def asking_for_sign_off(record: RunRecord) -> str:
    standing = f"Run {record.champion} stays champion" if record.champion else "There is no champion"
    return f"{standing} until someone signs this run off, with: {record.promote_command} --by NAME"


def score_on_test(record: RunRecord) -> str:
    if not (record.test and record.resolved):
        return "The test rows were not scored."
    metric = record.resolved.metric
    figure = spell_figure(record.test.metrics[metric])
    return f"Test {METRICS[metric].label}: {figure}, {spell_looks(record.test)}."


def score_on_validation(record: RunRecord) -> str:
    validation = record.validation_shown
    if not (validation and record.resolved and record.resolved.metric in validation.metrics):
        return ""
    metric = record.resolved.metric
    score = spell_number(validation.metrics[metric].value)
    return f"Validation {METRICS[metric].label}, which is optimistic: {score}."


def not_checked(record: RunRecord) -> str:
    return f"Not checked: {spell_unchecked(record)}" if record.unchecked else ""

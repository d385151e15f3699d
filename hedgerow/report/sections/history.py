"""The score over the workspace's runs, failed ones included."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Chart, Table
from hedgerow.report.phrases import axis_label, interval
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.run import RunRecord, TestFacts, ValidationFacts
from hedgerow.summaries import is_doubted
from hedgerow.text import spell_number

_MOST_RUNS = 200
_MOST_LINES = 30


def runs_up_to(record: RunRecord, records: Iterable[RunRecord]) -> list[RunRecord]:
    """`records` come the newest first, and these the oldest first. Later runs play no part."""
    earlier = (other for other in records if int(other.run) < int(record.run))
    return [*reversed(list(islice(earlier, _MOST_RUNS))), record]


def history_blocks(runs: Sequence[RunRecord]) -> list[Chart | Table]:
    repeats = [list(same) for _, same in groupby(runs, _outcome)][-_MOST_LINES:]
    return [*_history_chart([same[-1] for same in repeats if same[-1].is_finished]), _history_table(repeats)]


def _outcome(run: RunRecord) -> object:
    """Equal for runs that only repeat each other, as cached ones do."""
    return run.status, run.rows, run.model, run.test, () if run.is_finished else run.reasons


def _figure(facts: TestFacts | ValidationFacts | None, metric: str) -> Figure:
    return facts.metrics.get(metric, Figure()) if facts else Figure()


def _is_comparable(run: RunRecord, latest: RunRecord) -> bool:
    assert run.resolved and latest.resolved
    return all(
        getattr(run.resolved, key) == getattr(latest.resolved, key) for key in ("task", "target", "positive")
    )


def _history_chart(runs: Sequence[RunRecord]) -> Iterator[Chart]:
    assert runs[-1].resolved
    metric = runs[-1].resolved.metric
    runs = [run for run in runs if _is_comparable(run, runs[-1]) and not run.refusals]
    doubted = [run.run for run in runs if run.test and is_doubted(run, runs)]
    tests = [_figure(run.test, metric) for run in runs]
    scored = [(at, figure.value) for at, figure in enumerate(tests) if figure.value is not None]
    tested, flattered = (
        [one for one in scored if (runs[one[0]].run in doubted) == side] for side in (False, True)
    )
    ends = [(at, end) for at, f in enumerate(tests) for end in (f.low, f.high) if end is not None]
    validated = [
        (at, v) for at, run in enumerate(runs) if (v := _figure(run.validation, metric).value) is not None
    ]
    if len(runs) < 2 or not (scored or validated):
        return
    caption = "" if doubted else "None of these runs scored the test rows."
    if tested:
        (first, before), (last, after) = tested[0], tested[-1]
        did = "has a sound test score" if doubted else "scored the test rows"
        caption = f"Only run {runs[last].run} {did}: {spell_number(after)}."
    if len(tested) > 1:
        caption = (
            f"The test score was {spell_number(before)} in run {runs[first].run} and {spell_number(after)} "
            f"in run {runs[last].run}. Runs can share test rows, so their scores are not independent."
        )
    if doubted:
        caption += " A score in doubt was too kind, so a fall from it is a correction, and no decline."
    if len({run.split.generation for run in runs if run.split}) > 1:
        caption += " The rows were split again along the way."
    yield chart(
        "The score's history",
        Scale.named("Run", [run.run for run in runs], most=6),
        Scale.over(axis_label(metric), (value for _, value in scored + ends + validated)),
        [
            series("", ends, "whiskers"),
            series("Test, with its 95% interval", tested, "joined"),
            series("Validation", validated, "dots", 2),
            *([series("Test, in doubt", flattered, "dots", 1)] if flattered else []),
        ],
        caption.strip(),
    ).model_copy(update={"wide": True})


def _history_table(repeats: Sequence[Sequence[RunRecord]]) -> Table:
    champion, rows = repeats[-1][-1].champion, []
    for same in reversed(repeats):
        run = same[-1]
        name = run.run if len(same) == 1 else f"{same[0].run} to {run.run}"
        status = "champion" if any(one.run == champion for one in same) else run.status
        rows.append(
            [
                name,
                status,
                f"{run.rows.read:,}" if run.rows else "-",
                *_scores(run, is_doubted(run, [one[-1] for one in repeats])),
            ]
        )
    header = ["Run", "Status", "Rows", "Model", "Metric", "Validation", "Test", "95% interval", "Look"]
    caption = "Runs that only repeated each other share a line." * any(len(same) > 1 for same in repeats)
    return Table(
        title="Latest runs", header=header, align="llrllrrrr", rows=rows, marked=[0], shown=6, caption=caption
    )


def _scores(run: RunRecord, in_doubt: bool) -> list[str]:
    if not (run.is_finished and run.resolved and run.model) or run.refusals:
        return ["-"] * 6
    metric = run.resolved.metric
    test = _figure(run.test, metric)
    return [
        run.model.family,
        METRICS[metric].label,
        spell_number(_figure(run.validation, metric).value),
        spell_number(test.value) + (", in doubt" if run.test and in_doubt else ""),
        interval(test),
        str(run.test.look) if run.test else "-",
    ]

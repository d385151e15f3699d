"""The gates, what changed since the champion, and the score's history."""

from collections.abc import Iterator, Sequence

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Bars, Block, Chart, Check, Checks, Facts, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.plots import Scale, bars, chart, series
from hedgerow.report.words import axis_label, interval
from hedgerow.review.gates import broken_gates
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.review import Changes
from hedgerow.schemas.run import RunRecord, TestFacts, ValidationFacts
from hedgerow.text import counted, listed, quoted_list, sentences, spell_number

_MOST_BARS = 8


def review_section(record: RunRecord, evidence: Evidence, earlier: Sequence[RunRecord]) -> Section:
    """`earlier` holds the finished runs before this one, the oldest first."""
    blocks: list[Block] = [*_gates(evidence)]
    lead = "There was no champion before this run, so there is nothing to compare it with."
    if changes := record.changes:
        lead = sentences(
            f"The champion before this run was run {changes.since}.",
            changes.comparison.message if changes.comparison else "",
        )
        blocks += [*_changed(changes, evidence.search.metric), *_drift(changes)]
    if earlier:
        blocks += history_blocks([*earlier, record])
    return Section(title="Changes", lead=lead, blocks=blocks)


def history_blocks(runs: Sequence[RunRecord]) -> list[Chart | Table]:
    return [*_history_chart(runs), _history_table(runs)]


def _gates(evidence: Evidence) -> Iterator[Checks]:
    figures = evidence.search.validation
    checks = [
        Check(
            state="failed" if broken_gates({name: gate}, figures) else "passed",
            text=f"{METRICS[name].label} is "
            + listed(
                f"at {word} {b:,.15g}"
                for word, b in (("least", gate.min), ("most", gate.max))
                if b is not None
            ),
            result=spell_number(figures.get(name, Figure()).value),
        )
        for name, gate in evidence.spec.review.gates.items()
    ]
    if checks:
        caption = "The spec's bounds, on validation figures. A run that breaks one is rejected."
        yield Checks(title="Gates", checks=checks, caption=caption, wide=True)


def _changed(changes: Changes, metric: str) -> Iterator[Facts]:
    # Where the two runs could not be set side by side, the counts are zero because nothing was counted.
    if not (changes.added or changes.edited or changes.removed or changes.new_columns):
        return
    facts = {f"Rows {how}": f"{getattr(changes, how):,}" for how in ("added", "edited", "removed")}
    if changes.new_columns:
        facts["New columns"] = quoted_list(changes.new_columns)
    if changes.new_categories:
        facts["New categories"] = "; ".join(
            [
                f"{quoted_list(values, 3)} in {column}"
                for column, values in list(changes.new_categories.items())[:5]
            ]
            + ["and more"] * (len(changes.new_categories) > 5)
        )
    if changes.champion_on_new_rows is not None:
        facts["Champion on new rows"] = (
            f"{METRICS[metric].label} {spell_number(changes.champion_on_new_rows)}"
        )
    if (score := changes.score_drift) and score.psi is not None:
        facts["Its predictions there"] = (
            f"{'shifted' if score.drifted else 'no clear shift'}, PSI {score.psi:.2f}"
        )
    yield Facts(title=f"Since run {changes.since}", facts=facts)


def _drift(changes: Changes) -> Iterator[Bars]:
    measured = [(column, column.psi) for column in changes.drift if column.psi is not None]
    if measured:
        measured.sort(key=lambda pair: (not pair[0].drifted, -pair[1]))
        moved = [column.column for column, _ in measured if column.drifted]
        yield bars(
            "Drift in the new rows",
            [
                (
                    column.column,
                    psi,
                    f"{'drifted, ' * column.drifted}{psi:.2f}",
                    1 if column.drifted else "muted",
                )
                for column, psi in measured[:_MOST_BARS]
            ],
            f"The population stability index (PSI) sets new non-test rows against the champion's. Of "
            f"{counted(len(measured), 'column')}, {quoted_list(moved, 3) or 'none'} moved far and beyond "
            f"chance.",
        )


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
    runs = [run for run in runs if _is_comparable(run, runs[-1])]
    tests = [_figure(run.test, metric) for run in runs]
    tested = [(at, figure.value) for at, figure in enumerate(tests) if figure.value is not None]
    ends = [(at, end) for at, f in enumerate(tests) for end in (f.low, f.high) if end is not None]
    validated = [
        (at, v) for at, run in enumerate(runs) if (v := _figure(run.validation, metric).value) is not None
    ]
    if len(runs) < 2 or not (tested or validated):
        return
    caption = "None of these runs scored the test rows."
    if tested:
        (first, before), (last, after) = tested[0], tested[-1]
        caption = f"Only run {runs[last].run} scored the test rows: {spell_number(after)}."
    if len(tested) > 1:
        caption = (
            f"The test score was {spell_number(before)} in run {runs[first].run} and {spell_number(after)} "
            f"in run {runs[last].run}. Runs can share test rows, so their scores are not independent."
        )
    if len({run.split.generation for run in runs if run.split}) > 1:
        caption += " The rows were split again along the way."
    yield chart(
        "The score's history",
        Scale.named("Run", [run.run for run in runs], most=6),
        Scale.over(axis_label(metric), (value for _, value in tested + ends + validated)),
        [
            series("", ends, "whiskers"),
            series("Test, with its 95% interval", tested, "joined"),
            series("Validation", validated, "dots", 2),
        ],
        caption,
    ).model_copy(update={"wide": True})


def _history_table(runs: Sequence[RunRecord]) -> Table:
    rows = []
    for run in reversed(runs):
        assert run.resolved and run.rows and run.model
        metric = run.resolved.metric
        test = _figure(run.test, metric)
        rows.append(
            [
                run.run,
                "champion" if run.run == runs[-1].champion else run.status,
                f"{run.rows.read:,}",
                run.model.family,
                METRICS[metric].label,
                spell_number(_figure(run.validation, metric).value),
                spell_number(test.value),
                interval(test),
                str(run.test.look) if run.test else "-",
            ]
        )
    header = ["Run", "Status", "Rows", "Model", "Metric", "Validation", "Test", "95% interval", "Look"]
    return Table(title="Latest runs", header=header, align="llrllrrrr", rows=rows, marked=[0], shown=6)

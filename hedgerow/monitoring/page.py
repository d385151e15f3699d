"""The monitor's page, from the report's blocks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Cell, Chart, Grid, Section, Table
from hedgerow.report.page import page_templates
from hedgerow.report.phrases import axis_label, interval
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.ledger import Promotion
from hedgerow.schemas.monitoring import LiveFigure, Monitored, Period
from hedgerow.schemas.review import ColumnDrift
from hedgerow.summaries import period_table
from hedgerow.text import spell_number

_CHARTED = 60
_IN_THE_GRID = 12
_COLUMNS_SHOWN = 25


def render_monitor(found: Monitored, promotions: Sequence[Promotion]) -> str:
    periods = found.periods
    figures = [(period, period.metrics.get(period.metric, LiveFigure())) for period in periods]
    scored = [period for period, figure in figures if figure.value is not None]
    awaited = [
        period for period, figure in figures[-1:] if figure.value is None and figure.estimated is not None
    ]
    sections = {
        "score": Section(
            title="The live score",
            lead="Each period's scores against their outcomes, beside the test score that its run promised.",
            blocks=[*_charts(periods[-_CHARTED:]), _periods(periods), *_metrics(scored)],
        ),
        "history": Section(
            title="Earlier alerts",
            lead="What was told before, and has cleared in a later period.",
            blocks=[_past_alerts(periods)],
        ),
        "drift": Section(
            title="Drift",
            lead="How far each period's rows are from those that its model was fitted on.",
            blocks=[_drift(periods[-_IN_THE_GRID:]), _rows(periods)],
        ),
        "champions": Section(
            title="Champions",
            lead="Every change of champion, from the ledger.",
            blocks=[_champions(promotions)],
        ),
    }
    if all(alert.is_open for period in periods for alert in period.alerts):
        del sections["history"]
    return (
        page_templates()
        .get_template("monitor.html.j2")
        .render(
            found=found,
            latest=scored[-1] if scored else None,
            awaited=awaited[0] if awaited else None,
            labels={name: metric.label for name, metric in METRICS.items()},
            alerts=[Finding(kind="alert", severity="warning", message=message) for message in found.alerts],
            notes=[Finding(kind="note", severity="info", message=message) for message in found.notes],
            sections=sections,
        )
    )


def _charts(periods: Sequence[Period]) -> Iterator[Chart]:
    metric, across = periods[-1].metric, Scale.named("Period", [period.period for period in periods], most=4)
    figures = {at: period.metrics[metric] for at, period in enumerate(periods) if metric in period.metrics}
    live = [(at, figure.value) for at, figure in figures.items() if figure.value is not None]
    ends = [
        (at, end) for at, figure in figures.items() for end in (figure.low, figure.high) if end is not None
    ]
    promised = [
        (at + side, f.promised) for at, f in figures.items() if f.promised is not None for side in (-0.5, 0.5)
    ]
    estimated = [(at, figure.estimated) for at, figure in figures.items() if figure.estimated is not None]
    if live or estimated:
        up = Scale.over(axis_label(metric), (value for _, value in live + ends + promised + estimated))
        starts = [next(same)[0] for _, same in groupby(enumerate(periods), lambda pair: pair[1].run)]
        changes = [
            series(
                "Another run scores" * (at == starts[1]),
                [(at - 0.5, up.low), (at - 0.5, up.high)],
                "dashed",
                "muted",
            )
            for at in starts[1:]
        ]
        alerted = [(at, value) for at, value in live if periods[at].alerts]
        drawn = [
            *changes,
            series("Promised", promised, "dashed", 2),
            series("Estimated", estimated, "joined", "muted"),
            series("", ends, "whiskers"),
            series("Live, with its 95% interval", live, "joined"),
            series("Alert", alerted, "ring", 1),
        ]
        runs = "; ".join(f"run {periods[at].run} from {periods[at].period}" for at in starts[-6:])
        yield chart("The score over time", across, up, drawn, f"Scored by {runs}.").model_copy(
            update={"wide": True}
        )
    last_class = next((period.of_class for period in reversed(periods) if period.of_class), None)
    means = {
        name: [
            (at, mean)
            for at, p in enumerate(periods)
            if (mean := getattr(p, name)) is not None and p.of_class == last_class
        ]
        for name in ("actual", "expected")
    }
    if values := [value for points in means.values() for _, value in points]:
        up = (
            Scale.shares(f'Rate of "{last_class}"', max(values))
            if last_class
            else Scale.over("Mean outcome", values)
        )
        drawn = [
            series("Actual", means["actual"], "joined"),
            series("Expected", means["expected"], "joined", 2),
        ]
        yield chart("Actual against expected", across, up, drawn, "Of the rows that have an outcome.")
    if covered := [(at, p.coverage) for at, p in enumerate(periods) if p.coverage is not None]:
        due = [(at + side, periods[at].promised_coverage or 0) for at, _ in covered for side in (-0.5, 0.5)]
        drawn = [series("Promised", due, "dashed", 2), series("Live", covered, "joined")]
        up = Scale.shares("Inside their range", 1)
        yield chart("Coverage of the ranges", across, up, drawn, "Of the rows that have an outcome.")
    if flagged := [(at, p.flag_share) for at, p in enumerate(periods) if p.flag_share is not None]:
        up = Scale.shares("Predicted positive", max(share for _, share in flagged))
        yield chart("The share flagged", across, up, [series("", flagged, "joined")], "Of all scored rows.")


def _periods(periods: Sequence[Period]) -> Table:
    newest = periods[::-1]
    alerted = [at for at, period in enumerate(newest) if any(alert.is_open for alert in period.alerts)]
    header, rows = period_table(newest)
    align = "ll" + "r" * (len(header) - 3) + "l"
    return Table(title="Periods", header=header, align=align, rows=rows, marked=alerted, marks_faults=True)


def _past_alerts(periods: Sequence[Period]) -> Table:
    rows = [[p.period, p.run, one.message] for p in reversed(periods) for one in p.alerts if not one.is_open]
    return Table(header=["Period", "Run", "Alert"], align="lll", rows=rows)


def _metrics(scored: Sequence[Period]) -> Iterator[Block]:
    if scored:
        rows = [
            [
                METRICS[name].label,
                spell_number(one.value),
                interval(one),
                *map(spell_number, (one.promised, one.estimated)),
            ]
            for name, one in scored[-1].metrics.items()
        ]
        header = ["Metric", "Live", "95% interval", "Promised", "Estimated"]
        yield Table(title=f"Every metric in {scored[-1].period}", header=header, align="lrrrr", rows=rows)


def _drift(periods: Sequence[Period]) -> Grid:
    by_name = [{column.column: column for column in period.drift} for period in periods]
    worst = sorted(
        (column for period in periods for column in period.drift), key=lambda column: -(column.effect or 0)
    )
    names = list(dict.fromkeys(column.column for column in worst))[:_COLUMNS_SHOWN]
    return Grid(
        title="Population stability index",
        across="Period",
        down="Column",
        header=[period.period for period in periods],
        rows=[
            ("The score", [_cell(period.score_drift) for period in periods]),
            *((name, [_cell(columns.get(name)) for columns in by_name]) for name in names),
        ],
        caption="A shaded index is both large and beyond chance. Those that move the scores most come first.",
        wide=True,
    )


def _cell(drift: ColumnDrift | None) -> Cell:
    if drift is None or drift.psi is None:
        return Cell(text="-")
    return Cell(text=f"{drift.psi:.2f}", shade=40 * drift.drifted, tone=1)


def _rows(periods: Sequence[Period]) -> Table:
    rows = [
        [
            p.period,
            p.run,
            *(f"{count:,}" for count in (p.rows, *parts, p.rows - sum(parts))),
            ", ".join(p.sources[:3]),
        ]
        for p in reversed(periods)
        for parts in [(p.unscored, p.fitted, p.immature, p.labelled)]
    ]
    header = [
        "Period",
        "Run",
        "Rows",
        "No prediction",
        "Fitted or tested on",
        "Immature",
        "Labelled",
        "Waiting",
        "From",
    ]
    return Table(title="Where the rows went", header=header, align="llrrrrrrl", rows=rows)


def _champions(promotions: Sequence[Promotion]) -> Table:
    rows = [[promotion.run, promotion.sentence] for promotion in reversed(promotions)]
    return Table(header=["Run", "Promoted"], align="ll", rows=rows)

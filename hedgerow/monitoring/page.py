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
from hedgerow.schemas.monitoring import Monitored, Period
from hedgerow.schemas.review import ColumnDrift
from hedgerow.summaries import PERIOD_HEADER, period_cells
from hedgerow.text import spell_number

_CHARTED = 60
_IN_THE_GRID = 12
_COLUMNS_SHOWN = 25


def render_monitor(found: Monitored, promotions: Sequence[Promotion]) -> str:
    periods = found.periods
    scored = [
        period for period in periods if period.metrics and period.metrics[period.metric].value is not None
    ]
    sections = {
        "score": Section(
            title="The live score",
            lead="Each period's scores against their outcomes, beside the test score that its run promised.",
            blocks=[*_charts(periods[-_CHARTED:]), _periods(periods), *_metrics(scored)],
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
    return (
        page_templates()
        .get_template("monitor.html.j2")
        .render(
            found=found,
            latest=scored[-1] if scored else None,
            label=METRICS[scored[-1].metric].label if scored else "",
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
    if live:
        up = Scale.over(axis_label(metric), (value for _, value in live + ends + promised))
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
    if flagged := [(at, p.flag_share) for at, p in enumerate(periods) if p.flag_share is not None]:
        up = Scale.shares("Predicted positive", max(share for _, share in flagged))
        yield chart("The share flagged", across, up, [series("", flagged, "joined")], "Of all scored rows.")


def _periods(periods: Sequence[Period]) -> Table:
    newest = periods[::-1]
    marked = [at for at, period in enumerate(newest) if period.alerts]
    rows = [period_cells(period) for period in newest]
    return Table(title="Periods", header=PERIOD_HEADER, align="llrrrrrrrrl", rows=rows, marked=marked)


def _metrics(scored: Sequence[Period]) -> Iterator[Block]:
    if scored:
        rows = [
            [METRICS[name].label, spell_number(figure.value), interval(figure), spell_number(figure.promised)]
            for name, figure in scored[-1].metrics.items()
        ]
        header = ["Metric", "Live", "95% interval", "Promised"]
        yield Table(title=f"Every metric in {scored[-1].period}", header=header, align="lrrr", rows=rows)


def _drift(periods: Sequence[Period]) -> Grid:
    by_name = [{column.column: column for column in period.drift} for period in periods]
    worst = sorted(
        (column for period in periods for column in period.drift), key=lambda column: -(column.psi or 0)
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
        caption="A shaded index is both large and beyond chance. The columns that moved most come first.",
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
        "Fitted on",
        "Immature",
        "Labelled",
        "Waiting",
        "From",
    ]
    return Table(title="Where the rows went", header=header, align="llrrrrrrl", rows=rows)


def _champions(promotions: Sequence[Promotion]) -> Table:
    rows = [[promotion.run, promotion.sentence] for promotion in reversed(promotions)]
    return Table(header=["Run", "Promoted"], align="ll", rows=rows)

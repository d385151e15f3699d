"""The test: every metric, then the pictures that suit the task."""

from collections.abc import Iterator

from hedgerow.errors import counted
from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Chart, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.plots import Scale, chart, series
from hedgerow.report.sections.classes import class_blocks
from hedgerow.report.words import direction, interval, percent, sentences
from hedgerow.schemas.evaluation import Assessment, Figure
from hedgerow.schemas.spelling import spell_number


def scores_section(evidence: Evidence) -> Section:
    assessment = evidence.assessment
    if assessment is None:
        rows = evidence.split.parts.get("test", 0)
        lead = (
            f"This run did not open its {counted(rows, 'test row')}." if rows else "There are no test rows."
        )
        return Section(title="Test", lead=lead, blocks=[*_validation_only(evidence)])
    target = evidence.table.contract.target
    blocks: list[Block] = [_metrics(assessment, evidence), *class_blocks(assessment)]
    blocks += [*_against_actual(assessment, target), *_residuals(assessment)]
    lead = sentences(
        f"The winner alone was scored on {counted(assessment.rows, 'test row')}, which no fit and no choice had seen.",
        f"The intervals rest on {counted(assessment.units, assessment.resampled_by)}, since rows within one "
        "are not independent."
        if assessment.resampled_by != "row"
        else "",
        f'Rows are weighted by "{weight}".' if (weight := evidence.table.contract.weight) else "",
    )
    return Section(title="Test", lead=lead, blocks=blocks)


def _metrics(assessment: Assessment, evidence: Evidence) -> Table:
    figures, validation = assessment.metrics, evidence.search.validation
    return Table(
        title="Every metric",
        header=["Metric", "Test", "95% interval", "Constant", "Validation", "Direction"],
        align="lrrrrl",
        rows=[
            [
                METRICS[name].label,
                spell_number(figure.value),
                interval(figure),
                spell_number(figure.baseline),
                spell_number(validation.get(name, Figure()).value),
                direction(name),
            ]
            for name, figure in figures.items()
        ],
        marked=[list(figures).index(evidence.search.metric)],
        caption=sentences(
            "The constant gives every row the same prediction, learned from the fitted rows. Validation figures "
            "are optimistic, since those rows chose the winner.",
            *dict.fromkeys(figure.reason for figure in figures.values()),
        ),
    )


def _validation_only(evidence: Evidence) -> Iterator[Table]:
    if figures := evidence.search.validation:
        yield Table(
            title="Validation figures",
            header=["Metric", "Validation", "Direction"],
            align="lrl",
            rows=[
                [METRICS[name].label, spell_number(f.value), direction(name)] for name, f in figures.items()
            ],
            marked=[list(figures).index(evidence.search.metric)],
            caption="These are optimistic, since the same rows chose the winner. Do not quote them as the score.",
        )


def _against_actual(assessment: Assessment, target: str) -> Iterator[Chart]:
    if bands := assessment.predicted_against_actual:
        points = [(band.predicted, band.actual) for band in bands]
        values = [value for point in points for value in point]
        x, y = Scale.over("Mean prediction", values), Scale.over(f"Mean {target}", values)
        predicted, actual = max(points, key=lambda point: abs(point[0] - point[1]))
        yield chart(
            "Predicted against actual",
            x,
            y,
            [
                series("Exact", [(x.low, x.low), (x.high, x.high)], "dashed", "muted"),
                series("Model", points, "joined"),
            ],
            f"The test rows form {counted(len(bands), 'band')}, by prediction. The widest miss is where the model "
            f"predicts {spell_number(predicted)} and the actual mean is {spell_number(actual)}.",
        )


def _residuals(assessment: Assessment) -> Iterator[Chart]:
    if histogram := assessment.residuals:
        edges, shares = histogram.edges, histogram.shares
        corners = [
            point for at, share in enumerate(shares) for point in ((edges[at], 0), (edges[at + 1], share))
        ]
        y = Scale.shares("Share of rows", max(shares))
        bias = sum(
            band.share * (band.actual - band.predicted) for band in assessment.predicted_against_actual
        )
        beyond = histogram.below + histogram.above
        yield chart(
            "Residuals",
            Scale.over("Actual minus predicted", [0, *edges]),
            y,
            [series("", corners, "columns"), series("", [(0, 0), (0, y.high)], "dashed", "muted")],
            sentences(
                f"On average the model predicts {spell_number(abs(bias))} too {'low' if bias > 0 else 'high'}.",
                f"The bars leave out the most extreme {percent(beyond)} of rows." if beyond else "",
            ),
        )

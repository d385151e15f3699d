"""The test: every metric, then the pictures that suit the task."""

from collections.abc import Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Chart, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import interval
from hedgerow.report.plots import Scale, chart, series
from hedgerow.report.sections.calibration import band_table, coverage_table
from hedgerow.report.sections.classes import NARROW_CLASSES, class_blocks
from hedgerow.report.sections.decision import cost_bars, cutoff_table
from hedgerow.schemas.evaluation import Assessment, Figure
from hedgerow.text import counted, percent, sentences, spell_number

_ARROW = "↓ marks a metric where lower is better."


def scores_section(evidence: Evidence) -> Section:
    assessment = evidence.assessment
    if assessment is None:
        rows = evidence.split.parts.get("test", 0)
        lead = (
            f"This run did not open its {counted(rows, 'test row')}." if rows else "There are no test rows."
        )
        blocks: list[Block] = [
            *_validation_only(evidence),
            *_validation_bands(evidence),
            *cutoff_table(evidence),
        ]
        return Section(title="Test", lead=lead, blocks=blocks)
    target = evidence.table.contract.target
    costs, bands = evidence.spec.decision.costs, [(one.label, one.calibration) for one in assessment.curves]
    blocks = [
        _metrics(assessment, evidence),
        *class_blocks(assessment, costs),
        *_against_actual(assessment, target),
        *_residuals(assessment),
        *band_table(
            "Calibration, band by band",
            bands or [("", assessment.predicted_against_actual)],
            sentences(
                f"The gaps are beyond noise: {assessment.miscalibration}."
                if assessment.miscalibration
                else "The gaps are small, or no more than noise explains.",
                "The predictions were calibrated on validation rows." * evidence.spec.decision.calibrate,
            ),
        ),
        *coverage_table(assessment.coverage),
        *cost_bars(assessment.cost, costs),
        *cutoff_table(evidence),
    ]
    lead = sentences(
        f"The winner alone was scored on {counted(assessment.rows, 'test row')}, which played no part in "
        "the search or the fit.",
        _units(assessment, evidence.table.contract.group),
        f'Rows are weighted by "{weight}".' if (weight := evidence.table.contract.weight) else "",
    )
    return Section(title="Test", lead=lead, blocks=blocks)


def _units(assessment: Assessment, group: str | None) -> str:
    if assessment.resampled_by == "row":
        return ""
    if assessment.resampled_by == "group" and group is None:
        return (
            "Some are copies of each other, so the intervals count "
            f"{counted(assessment.units, 'distinct row')}."
        )
    return f"The intervals rest on {counted(assessment.units, assessment.resampled_by)}, not on single rows."


def _validation_bands(evidence: Evidence) -> Iterator[Table]:
    label = evidence.table.contract.target if evidence.fit.cutoff is not None else ""
    yield from band_table("Calibration, on validation rows", [(label, evidence.diagnosis.bands)], "")


def _label(metric: str) -> str:
    return METRICS[metric].label + ("" if METRICS[metric].higher_is_better else " ↓")


def _tidy(metric: str, baseline: float | None) -> float | None:
    """A constant's R² is a hair below 0, which is no news."""
    return round(baseline, 3) + 0 if baseline is not None and METRICS[metric].higher_is_better else baseline


def _metrics(assessment: Assessment, evidence: Evidence) -> Table:
    figures, validation = assessment.metrics, evidence.validation
    return Table(
        title="Every metric",
        header=["Metric", "Test", "95% interval", "Constant", "Validation"],
        align="lrrrr",
        wide=not assessment.confusion or len(assessment.confusion.classes) > NARROW_CLASSES,
        rows=[
            [
                _label(name),
                spell_number(figure.value),
                interval(figure),
                spell_number(_tidy(name, figure.baseline)),
                spell_number(validation.get(name, Figure()).value),
            ]
            for name, figure in figures.items()
        ],
        marked=[list(figures).index(evidence.search.metric)],
        caption=sentences(
            _ARROW,
            "The constant gives every row one prediction, learned from the fitted rows. Validation figures "
            "are optimistic, since those rows chose the winner.",
            "The constant flags no row, so it has no precision."
            if assessment.cutoff is not None and figures["precision"].baseline is None
            else "",
            *dict.fromkeys(figure.reason for figure in figures.values()),
        ),
    )


def _validation_only(evidence: Evidence) -> Iterator[Table]:
    if figures := evidence.validation:
        yield Table(
            title="Validation figures",
            header=["Metric", "Validation"],
            align="lr",
            wide=False,
            rows=[[_label(name), spell_number(f.value)] for name, f in figures.items()],
            marked=[list(figures).index(evidence.search.metric)],
            caption=f"{_ARROW} These figures are optimistic, since the same rows chose the winner.",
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
            f"The test rows form {counted(len(bands), 'band')}, by prediction. The widest miss is where "
            f"the model predicts {spell_number(predicted)} and the actual mean is {spell_number(actual)}.",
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
                f"The mean residual is {spell_number(bias)}; on average the model predicts "
                + ("too low." if bias > 0 else "too high." if bias else "right."),
                f"The bars leave out the most extreme {percent(beyond)} of rows." if beyond else "",
            ),
        )

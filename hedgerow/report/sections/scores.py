"""The test: every metric, then the pictures that suit the task, the calibration and the cut-off."""

from collections.abc import Iterator, Sequence

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Bars, Block, Chart, Section, Table, Tones
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import interval
from hedgerow.report.plots import Scale, bars, chart, series
from hedgerow.report.sections.classes import NARROW_CLASSES, class_blocks
from hedgerow.schemas.evaluation import Assessment, Band, Cost, Coverage, Covered, Figure
from hedgerow.schemas.spec import Costs, DecisionSpec
from hedgerow.text import counted, percent, sentences, spell_decimal, spell_number

_ARROW = "↓ marks a metric where lower is better."


def scores_section(evidence: Evidence, tones: Tones) -> Section:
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
        *class_blocks(assessment, costs, tones),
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
        _units(assessment, evidence.table.contract.grouping),
        f'Rows are weighted by "{weight}".' if (weight := evidence.table.contract.weight) else "",
    )
    return Section(title="Test", lead=lead, blocks=blocks)


def _units(assessment: Assessment, grouping: tuple[str, ...]) -> str:
    if assessment.resampled_by == "row":
        return ""
    if assessment.resampled_by == "group" and not grouping:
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
            "The rules count in the metrics of decisions, such as recall." if assessment.ruled else "",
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


def band_table(title: str, bands: Sequence[tuple[str, Sequence[Band]]], caption: str) -> Iterator[Table]:
    """`bands` holds those of each class by its label, or those of a number under no label."""
    spell, is_many = _chance if any(label for label, _ in bands) else spell_number, len(bands) > 1
    rows = [
        [
            *[label] * is_many,
            str(number),
            f"{band.rows:,}",
            spell(band.predicted),
            spell(band.actual),
            f"{band.actual / band.predicted:.2f}" if band.predicted > 0 <= band.actual else "-",
        ]
        for label, own in bands
        for number, band in enumerate(own, start=1)
    ]
    if len(rows) > len(bands):
        yield Table(
            title=title,
            header=[*["Class"] * is_many, "Band", "Rows", "Predicted", "Actual", "Actual ÷ predicted"],
            align="l" * is_many + "rrrrr",
            rows=rows,
            wide=False,
            shown=10,
            caption=sentences(
                "Each band holds about a tenth of the rows, or more where they are few or tied.", caption
            ),
        )


def coverage_table(coverage: Coverage | None) -> Iterator[Table]:
    if coverage is None:
        return

    def line(name: str, one: Covered) -> list[str]:
        share = one.share
        ends = "-" if share.low is None else f"{share.low:.1%} to {share.high:.1%}"
        return [
            name,
            f"{one.rows:,}",
            spell_number(one.predicted),
            f"{share.value:.1%}",
            ends,
            spell_number(one.width),
        ]

    overall, count = coverage.overall, len(coverage.bands)
    names = {0: "Lowest predictions", count - 1: "Highest predictions"}
    yield Table(
        title="Coverage of the 90% ranges",
        header=["Band", "Rows", "Mean prediction", "Covered", "95% interval", "Mean width"],
        align="lrrrrr",
        rows=[
            line("All test rows", overall),
            *(line(names.get(at, f"Band {at + 1}"), one) for at, one in enumerate(coverage.bands)),
        ],
        marked=[0],
        caption="`hedgerow predict --interval` gives each row a range, learned from held-out errors. "
        f"The 90% ranges hold {overall.share.value:.1%} of the test rows' outcomes, and are "
        f"{spell_number(overall.width)} wide on average. One width for all rows would need "
        f"{spell_number(coverage.constant_width)} to hold as many. The 90% is promised over all rows, not "
        "within each band.",
    )


def _chance(share: float) -> str:
    return f"{share:.1%}" if not 0 < share < 0.01 else f"{share:.2%}"


def cutoff_table(evidence: Evidence) -> Iterator[Table]:
    lines, decision, used = evidence.diagnosis.cutoffs, evidence.spec.decision, evidence.fit.cutoff
    if not lines:
        return
    costs, has_points = decision.costs or Costs(), any(line.points is not None for line in lines)
    header = ["Cut-off", "Flagged", "Outcome rate among the rest", "Recall", "Precision", "Average cost"]
    last = evidence.last_fit.cutoff if evidence.last_fit else used
    moved = None if last == used else last
    is_folds = evidence.search.comparison.method == "folds"
    yield Table(
        title=f"The cut-off, on {'held-out' if is_folds else 'validation'} rows",
        header=["Points"] * has_points + header,
        align="r" * (len(header) + has_points),
        rows=[
            [
                *["-" if line.points is None else str(line.points)] * has_points,
                spell_decimal(line.cutoff, 4 if has_points else 6),
                percent(line.flagged),
                _share(line.missed, line.cleared),
                _share(line.found, line.missed),
                _share(line.found, line.false_alarms),
                spell_number(line.cost(costs)),
            ]
            for line in lines
        ],
        marked=[at for at, line in enumerate(lines) if line.cutoff == used],
        shown=len(lines),
        caption=sentences(
            f"It rests on {evidence.held_out_rows}, scored by the winner's settings fitted without them.",
            f"A row is flagged above the cut-off. The marked one {'was tested' if moved else 'is in use'}, "
            f"{_origin(decision)}.",
            f"The last fit chose its own in the same way: {spell_decimal(moved, 4)}." if moved else "",
            "Points are the fewest with which a row passes." * has_points,
            "The rules count in every line." * bool(decision.rules),
            _prices(decision.costs),
            f"To move it, set decision.cutoff{'_points' * has_points} or decision.flag_share.",
        ),
    )


def cost_bars(cost: Cost | None, costs: Costs | None) -> Iterator[Bars]:
    if cost is None or (own := cost.model.value) is None:
        return
    simple, rule = min((cost.flag_all, "flagging every row"), (cost.flag_none, "flagging none"))
    verdict = f"That is {percent(1 - own / simple)} less than" if own < simple else "That is no less than"
    is_unsure = own < simple and cost.model.high is not None and cost.model.high >= simple
    entries = [("This model", own), ("Flag every row", cost.flag_all), ("Flag none", cost.flag_none)]
    yield bars(
        "Average cost of a row",
        [
            (name, value, spell_number(value), "muted" if at else 0)
            for at, (name, value) in enumerate(entries)
        ],
        sentences(
            _prices(costs),
            f"The model's average cost is {spell_number(own)}"
            + (f" (95% interval {interval(cost.model)})." if cost.model.low is not None else "."),
            f"{verdict} {rule}{', though the interval reaches that far' * is_unsure}.",
        ),
    ).model_copy(update={"wide": True})


def _share(part: float, rest: float) -> str:
    return percent(part / (part + rest)) if part + rest else "-"


def _origin(decision: DecisionSpec) -> str:
    if decision.flag_share is not None:
        return f"to flag about {percent(decision.flag_share)} of rows"
    if decision.cutoff is not None:
        return "as decision.cutoff says"
    if decision.cutoff_points is not None:
        return "as decision.cutoff_points says"
    return "from decision.costs" if decision.costs else "by default"


def _prices(costs: Costs | None) -> str:
    if costs is None:
        return "Without decision.costs, each error costs 1."
    return f"A miss costs {costs.false_negative:,.15g}, and a false alarm {costs.false_positive:,.15g}."

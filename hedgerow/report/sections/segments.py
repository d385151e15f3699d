"""The figures by segment and by period, and the slices where the model is worst."""

from collections.abc import Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Chart, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import axis_label
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.diagnosis import Slices
from hedgerow.schemas.evaluation import SMALL_SEGMENT, Breakdown, Breakdowns, Figure, Segment
from hedgerow.schemas.run import Resolved
from hedgerow.text import counted, percent, sentences, spell_number

_SHARES = {
    "outcome_rate": "Outcome rate",
    "flag_share": "Flagged",
    "false_positive_rate": "False alarm rate",
    "false_negative_rate": "Miss rate",
    "error_rate": "Error rate",
}
_RATIOS = {"actual_to_expected": "Actual ÷ expected", "not_flagged_ratio": "Not flagged ÷ best"}
_AMOUNTS = {"outcome_mean": "Mean outcome", "expected": "Expected", "mean_residual": "Mean residual"}
_FOUR_FIFTHS = 0.8
_MOST_COLUMNS = 10
_MOST_LINES = 32


def segments_section(evidence: Evidence, resolved: Resolved) -> Section:
    blocks: list[Block] = []
    lead = "To see the figures for groups such as sex or age, list their columns under evaluate.segments."
    if found := evidence.segments:
        rows = "test rows"
        if found.part == "validation":
            rows = (
                f"{evidence.diagnosis.held_out:,} rows that were held out for validation, which chose the "
                "winner"
            )
        lead = sentences(
            f"The figures are from the {rows}. Under each stands its 95% interval.",
            "The false alarm rate is the share of the other rows that is flagged as "
            f'"{resolved.positive}", and '
            f'the miss rate the share of the "{resolved.positive}" rows that is not.'
            if resolved.positive is not None
            else "",
            f"Only the first {_MOST_COLUMNS} columns are shown; the segments artifact has all."
            if len(found.columns) > _MOST_COLUMNS
            else "",
        )
        for breakdown in found.columns[:_MOST_COLUMNS]:
            blocks += [*_over_time(breakdown, found.metric), _table(breakdown, found.metric, resolved)]
    if slices := evidence.diagnosis.slices:
        blocks.append(_slices(slices, resolved))
    return Section(title="Segments", lead=lead, blocks=blocks)


def widest_gap(found: Breakdowns | None) -> str | None:
    """For the first screen: the column whose segments pass least alike, if that is clearly unequal."""
    gaps = [
        (value, f'By "{one.column}", {next(_disparity(one))}')
        for one in (found.columns if found else ())
        for _, value, high, _ in _with_interval(one, "not_flagged_ratio")[:1]
        if value < _FOUR_FIFTHS and high < 1 and not one.by_period
    ]
    return min(gaps)[1] if gaps else None


def _table(breakdown: Breakdown, metric: str, resolved: Resolved) -> Table:
    labels = _SHARES | _RATIOS | _AMOUNTS | {metric: METRICS[metric].label}
    names = list(dict.fromkeys(name for one in breakdown.segments for name in one.figures))

    def cell(name: str, figure: Figure) -> str:
        def spell(value: float) -> str:
            if name in _SHARES or (name == "expected" and resolved.classes):
                return percent(value)
            return f"{value:.2f}" if name in _RATIOS else spell_number(value)

        if figure.value is None:
            return "-"
        if figure.low is None or figure.high is None or name == "expected":
            return spell(figure.value)
        return f"{spell(figure.value)}\n{spell(figure.low).removesuffix('%')} to {spell(figure.high)}"

    return Table(
        title=f"By {breakdown.column}",
        header=["Period" if breakdown.by_period else "Segment", "Rows", *(labels[name] for name in names)],
        align="l" + "f" * (len(names) + 1),
        rows=[
            [
                one.name,
                f"{one.rows:,}" + "\ntoo small" * one.is_small,
                *(cell(name, one.figures.get(name, Figure())) for name in names),
            ]
            for one in breakdown.segments[:_MOST_LINES]
        ],
        caption=sentences(
            *_disparity(breakdown),
            *_furthest_off(breakdown),
            f"These are the first {_MOST_LINES}; the segments artifact has all."
            * (len(breakdown.segments) > _MOST_LINES),
            f"A segment of under {SMALL_SEGMENT} rows is too small to judge."
            if any(one.is_small for one in breakdown.segments)
            else "",
        ),
    )


def _with_interval(breakdown: Breakdown, name: str) -> list[tuple[float, float, float, Segment]]:
    """Low, value and high, the lowest value first."""
    figures = ((one.figures.get(name, Figure()), one) for one in breakdown.segments)
    found = [
        (f.low, f.value, f.high, one)
        for f, one in figures
        if f.low is not None and f.value is not None and f.high is not None
    ]
    return sorted(found, key=lambda entry: entry[1])


def _disparity(breakdown: Breakdown) -> Iterator[str]:
    flagged, ratios = _with_interval(breakdown, "flag_share"), _with_interval(breakdown, "not_flagged_ratio")
    if not ratios or not flagged:
        return
    (_, least, _, best), (_, most, _, _), (_, value, high, worst) = flagged[0], flagged[-1], ratios[0]
    yield (
        f'{percent(1 - most)} of "{worst.name}" are not flagged, against {percent(1 - least)} of '
        f'"{best.name}": '
        f"a ratio of {value:.2f}."
    )
    if value < _FOUR_FIFTHS and not breakdown.by_period:
        sureness = (
            "and so is its whole interval" if high < _FOUR_FIFTHS else "though its interval reaches above"
        )
        yield f"That is below the common four-fifths rule of thumb, {sureness}."


def _furthest_off(breakdown: Breakdown) -> Iterator[str]:
    ratios = _with_interval(breakdown, "actual_to_expected")
    if off := [
        (max(low - 1, 1 - high), value, one.name) for low, value, high, one in ratios if not low <= 1 <= high
    ]:
        _, value, name = max(off)
        yield (
            f'In "{name}" the outcome is {value:.2f} times what the model expects, and the interval '
            "leaves out 1. "
            "One segment in twenty does so by chance."
        )
    elif ratios:
        yield "In no segment does the outcome differ from the expected beyond noise."


def _over_time(breakdown: Breakdown, metric: str) -> Iterator[Chart]:
    periods = [one for one in breakdown.segments if not one.is_small] if breakdown.by_period else []
    figures = [one.figures[metric] for one in periods]
    points = [(at, figure.value) for at, figure in enumerate(figures) if figure.value is not None]
    ends = [(at, end) for at, f in enumerate(figures) for end in (f.low, f.high) if end is not None]
    if len(points) > 1:
        (first, before), (last, after) = points[0], points[-1]
        yield chart(
            "The score by period",
            Scale.named(breakdown.column, [one.name.partition(" to ")[0] for one in periods], most=4),
            Scale.over(axis_label(metric), (value for _, value in points + ends)),
            [series("", ends, "whiskers"), series("With its 95% interval", points, "joined")],
            f"{METRICS[metric].label} is {spell_number(before)} in {periods[first].name} and "
            f"{spell_number(after)} in {periods[last].name}.",
        ).model_copy(update={"wide": True})


def _slices(slices: Slices, resolved: Resolved) -> Table:
    loss, has_means = "Log loss" if resolved.classes else "Mean error", len(resolved.classes) <= 2
    spell = percent if resolved.classes else spell_number
    return Table(
        title="Where the model is worst",
        header=["Slice", "Rows", loss, "Elsewhere", *(["Actual", "Expected"] if has_means else [])],
        align="lrrrrr"[: 6 if has_means else 4],
        rows=[
            [
                " and ".join(one.conditions),
                f"{one.rows:,}",
                *map(spell_number, (one.loss, one.loss_elsewhere)),
                *(spell(mean) for mean in (one.actual, one.expected) if mean is not None),
            ]
            for one in slices.worst
        ],
        caption=sentences(
            f"Half of the validation rows were searched over {counted(slices.searched, 'slice')} of "
            "one or two "
            "columns.",
            "These were confirmed on the other half, which gives the figures."
            if slices.worst
            else "None proved worse than the rest on the other half.",
            "Where actual and expected agree, the rows are hard to predict, but the model is not "
            "biased there."
            if slices.worst and has_means
            else "",
        ),
    )

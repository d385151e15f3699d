"""The figures by segment and by period, and the slices where the model is worst."""

from collections.abc import Iterator

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Chart, Section, Table
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import axis_label, interval
from hedgerow.report.plots import Scale, chart, series
from hedgerow.report.sections.fairness import disparity
from hedgerow.schemas.diagnosis import Slices
from hedgerow.schemas.evaluation import SMALL_SEGMENT, Breakdown, Figure, Segment
from hedgerow.schemas.run import Resolved
from hedgerow.text import counted, listed, percent, quoted_list, sentences, spell_number

_SHARES = {
    "outcome_rate": "Outcome rate",
    "flag_share": "Flagged",
    "false_positive_rate": "False alarm rate",
    "false_negative_rate": "Miss rate",
    "error_rate": "Error rate",
}
_RATIOS = {
    "actual_to_expected": "Actual ÷ expected",
    "not_flagged_ratio": "Not flagged ÷ highest",
    "flagged_ratio": "Flagged ÷ highest",
}
_AMOUNTS = {"outcome_mean": "Mean outcome", "expected": "Expected", "mean_residual": "Mean residual"}
_UNFOLDED = 14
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
            "The rules count in what is flagged." if evidence.spec.decision.rules else "",
            f"Only the first {_MOST_COLUMNS} columns are shown; the segments artifact has all."
            if len(found.columns) > _MOST_COLUMNS
            else "",
        )
        for breakdown in found.columns[:_MOST_COLUMNS]:
            blocks += [*_over_time(breakdown, found.metric), _table(breakdown, found.metric, resolved)]
            blocks += _against_benchmark(breakdown, found.metric)
    if slices := evidence.diagnosis.slices:
        blocks.append(_slices(slices, resolved))
    return Section(title="Segments", lead=lead, blocks=blocks)


def _table(breakdown: Breakdown, metric: str, resolved: Resolved) -> Table:
    labels = _SHARES | _RATIOS | _AMOUNTS | {metric: METRICS[metric].label}
    names = list(dict.fromkeys(name for one in breakdown.segments for name in one.figures if name in labels))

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
            for one in _in_order(breakdown)
        ],
        caption=sentences(
            *disparity(breakdown, resolved),
            *_furthest_off(breakdown),
            "The largest segments come first." * _is_long(breakdown),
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


def _against_benchmark(breakdown: Breakdown, metric: str) -> Iterator[Table]:
    if not any("benchmark" in one.figures for one in breakdown.segments):
        return
    gains = _with_interval(breakdown, "benchmark_difference")
    better = [one.name for low, _, _, one in gains if low > 0]
    worse = [one.name for _, _, high, one in gains if high < 0]
    verdicts = [
        f"{word} in {quoted_list(names)}" for word, names in (("better", better), ("worse", worse)) if names
    ]
    yield Table(
        title=f"By {breakdown.column}, against the benchmark",
        header=["Segment", "Rows", f"Its {METRICS[metric].label}", "In the model's favour", "95% interval"],
        align="lrrrr",
        rows=[
            [one.name, f"{one.rows:,}", *(spell_number(f.value) for f in (theirs, gain)), interval(gain)]
            for one in _in_order(breakdown)
            for theirs, gain in [(one.figures["benchmark"], one.figures["benchmark_difference"])]
        ],
        caption=f"The model is clearly {listed(verdicts)}."
        if verdicts
        else "In no segment is a difference proven.",
    )


def _is_long(breakdown: Breakdown) -> bool:
    return len(breakdown.segments) > _UNFOLDED and not breakdown.by_period


def _in_order(breakdown: Breakdown) -> list[Segment]:
    """Of many, the largest first, so that what is folded or cut is what matters least."""
    return sorted(breakdown.segments, key=lambda one: -one.rows * _is_long(breakdown))[:_MOST_LINES]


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
            f"Half of the held-out rows were searched over {counted(slices.searched, 'slice')} of "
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

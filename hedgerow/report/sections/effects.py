"""What each column does to the prediction: effects, a scorecard's points and an additive model's curves."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.model.explain import (
    METHOD,
    POINTS_HEADER,
    bin_labels,
    describe_effect,
    how_curves_combine,
    points_columns,
    points_notes,
    spell_cut,
    spell_day,
    spell_output,
    title_of,
)
from hedgerow.model.features import Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.report.blocks import Bars, Block, Cell, Chart, Facts, Grid, Point, Table
from hedgerow.report.plots import TONES, Scale, bars, chart, series
from hedgerow.schemas.diagnosis import Effect, EffectPoint
from hedgerow.text import percent, sentences, spell_number

_DENSITY_HEIGHT = 0.18
"""Of the picture."""
_MOST_CURVES, _MOST_IN_A_BLEND = 20, 4
_MOST_BARS = 12
_MOST_TICKS = 5


def effect_blocks(effects: Sequence[Effect]) -> Iterator[Block]:
    for number, effect in enumerate(effects):
        line = [(point.position, point) for point in effect.points if point.position is not None]
        block = (
            _curve(effect, line)
            if len(line) > 2
            else _grid(effect)
            if len(effect.classes) > 1
            else _bars(effect)
        )
        titled = {
            "title": f"Effect of {effect.column}",
            "caption": sentences(describe_effect(effect), "" if number else METHOD),
        }
        yield block.model_copy(update=titled | {"starts_row": not number})


def _curve(effect: Effect, line: Sequence[tuple[float, EffectPoint]]) -> Chart:
    low, high = line[0][0], line[-1][0]
    x = Scale.over(effect.column, [low, high])
    if effect.kind == "date":
        marks = [low + (high - low) * share for share in (0.1, 0.5, 0.9)]
        x = Scale(effect.column, low, high, [(mark, spell_day(mark)[:10]) for mark in marks])
    values = [value for _, point in line for value in point.outputs]
    y = Scale.over("Mean prediction", values)
    if effect.classes:
        y = Scale.shares("Mean probability", max(values))
    curves = [
        series(name if len(effect.classes) > 1 else "", ((at, p.outputs[k]) for at, p in line), "joined", k)
        for k, name in enumerate(effect.classes or [""])
    ]
    return chart(
        "", x, y, [series("Where the fitted rows lie", _density(line, y), "columns", "muted"), *curves], ""
    )


def _density(line: Sequence[tuple[float, EffectPoint]], y: Scale) -> Iterator[Point]:
    """Opposite corners of a column around each point, whose area is its share of the rows."""
    places = [at for at, _ in line]
    cells = list(pairwise([places[0], *((a + b) / 2 for a, b in pairwise(places)), places[-1]]))
    widths = [right - left for left, right in cells]
    # The outer cells are cut off at their points, and stand for as much again.
    heights = [
        p.share / (w * (1 + (at in (places[0], places[-1]))) or 1)
        for (at, p), w in zip(line, widths, strict=True)
    ]
    for (left, right), height in zip(cells, heights, strict=True):
        yield left, y.low
        yield right, y.low + (y.high - y.low) * _DENSITY_HEIGHT * height / (max(heights) or 1)


def _label(point: EffectPoint) -> str:
    return f"{point.label} ({percent(point.share)} of rows)"


def _bars(effect: Effect) -> Bars:
    points = sorted(effect.points, key=lambda point: -point.outputs[0])
    return bars("", [(_label(p), p.outputs[0], spell_output(effect, p.outputs[0]), 0) for p in points], "")


def _grid(effect: Effect) -> Grid:
    rows = [
        (_label(point), [Cell(text=percent(value), shade=round(90 * value)) for value in point.outputs])
        for point in effect.points
    ]
    header = list(effect.classes)
    return Grid(across="Mean probability", down=effect.column, header=header, rows=rows, wide=len(header) > 4)


def points_table(card: Scorecard, model: FittedModel) -> Table:
    rows = [
        ["" if at else column.name, "" if at else f"{column.information_value:.3f}", *line]
        for column in points_columns(card, model)
        for at, line in enumerate(column.lines)
    ]
    return Table(
        title="The scorecard",
        header=["Column", "Information value", "Bin", *POINTS_HEADER],
        align="lrlrrrr",
        rows=rows,
        shown=len(rows),
        caption=sentences(*points_notes(card, model)),
    )


def curve_blocks(additive: AdditiveModel, model: FittedModel, share: str) -> Iterator[Block]:
    shown = additive.curves[: _MOST_IN_A_BLEND if share else _MOST_CURVES]
    count = f"The strongest {len(shown)} of {len(additive.curves)}" if shown != additive.curves else "All"
    yield Facts(
        title=f"The additive model{share}",
        facts={"How to read it": how_curves_combine(additive, model), "Curves shown": count},
        wide=True,
    )
    for curve in shown:
        feature = model.features[curve.column]
        effects = np.exp(curve.table) if additive.link == "log" else curve.table
        unit = {"log": "Relativity", "identity": "Effect", "logit": "Log-odds"}.get(additive.link, "Score")
        draw = _steps if curve.groups is None else _categories
        yield draw(curve, feature, effects, unit, model.problem.classes if additive.link == "softmax" else ())


def _steps(curve: Curve, feature: Feature, effects: np.ndarray, unit: str, classes: tuple[str, ...]) -> Block:
    """Each bin is as wide as any other, so that a long tail does not squeeze out where the rows are."""
    present, count = effects[:-1, :TONES], len(curve.cuts)
    places = np.unique(np.linspace(0, count - 1, min(count, _MOST_TICKS)).round().astype(int)).tolist()
    ticks = [(place + 1.0, spell_cut(curve.cuts[place], feature)[:10]) for place in places]
    lines = [
        series(
            name, ((at + end, effect) for at, effect in enumerate(own.tolist()) for end in (0, 1)), tone=tone
        )
        for tone, (name, own) in enumerate(zip(classes or [""], present.T, strict=False))
    ]
    caption = sentences(
        f"From {spell_number(present.min())} to {spell_number(present.max())}.",
        f"A missing value has {spell_number(effects[-1, 0])}." if curve.table[-1, 0] and not classes else "",
        "The axis is spaced by bins.",
    )
    x = Scale(title_of(feature), 0, count + 1, ticks)
    return chart(
        f"Curve: {feature.column.name}", x, Scale.over(unit, present.ravel().tolist()), lines, caption
    )


def _categories(
    curve: Curve, feature: Feature, effects: np.ndarray, unit: str, classes: tuple[str, ...]
) -> Block:
    title, labels = f"Curve: {feature.column.name}", bin_labels(curve, feature)
    moving = [at for at, label in enumerate(labels) if label and curve.table[at].any()]
    shown = sorted(moving, key=lambda at: -np.abs(curve.table[at]).max())[:_MOST_BARS]
    caption = sentences(
        f"{unit} of each value.",
        f"The largest {len(shown)} of {len(moving)}." if len(shown) < len(moving) else "",
    )
    if classes:
        rows = [[labels[at], *map(spell_number, effects[at, :TONES])] for at in shown]
        header = ["Value", *classes[:TONES]]
        return Table(
            title=title, header=header, align="l" + "r" * (len(header) - 1), rows=rows, caption=caption
        )
    shown.sort(key=lambda at: -effects[at, 0])
    return bars(
        title, [(labels[at], curve.table[at, 0], spell_number(effects[at, 0]), 0) for at in shown], caption
    )

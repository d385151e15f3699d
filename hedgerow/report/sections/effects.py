"""What each column does to the prediction: effects, a scorecard's points and an additive model's curves."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.model.bins import bin_labels, spell_cut, spell_day, title_of
from hedgerow.model.explain import METHOD, describe_effect, how_curves_combine, spell_output
from hedgerow.model.features import Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.model.points import POINTS_HEADER, bins_for_spec, points_columns, points_notes
from hedgerow.report.blocks import Bars, Block, Cell, Chart, Code, Facts, Grid, Point, Table, Tones
from hedgerow.report.plots import Scale, bars, chart, series
from hedgerow.schemas.diagnosis import Effect, EffectPoint
from hedgerow.text import percent, sentences, spell_number

_DENSITY_HEIGHT = 0.18
"""Of the picture."""
_MOST_CURVES, _MOST_IN_A_BLEND = 20, 4
_MOST_BARS = 12
_MOST_NAMED = 60
_MOST_TICKS = 5


def effect_blocks(effects: Sequence[Effect], tones: Tones) -> Iterator[Block]:
    for number, effect in enumerate(effects):
        line = [(point.position, point) for point in effect.points if point.position is not None]
        block = (
            _curve(effect, line, tones)
            if len(line) > 2
            else _grid(effect)
            if len(effect.classes) > 1
            else _bars(effect, tones)
        )
        titled = {
            "title": f"Effect of {effect.column}",
            "caption": sentences(describe_effect(effect), "" if number else METHOD),
        }
        yield block.model_copy(update=titled | {"starts_row": not number})


def _curve(effect: Effect, line: Sequence[tuple[float, EffectPoint]], tones: Tones) -> Chart:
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
        series(
            name if len(effect.classes) > 1 else "",
            ((at, p.outputs[k]) for at, p in line),
            "joined",
            tones.get(name, 0),
        )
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
    share = point.share if point.position is None else point.held
    return point.label if share is None else f"{point.label} ({percent(share)} of rows)"


def _bars(effect: Effect, tones: Tones) -> Bars:
    tone = tones[effect.classes[0]] if effect.classes else 0
    points = sorted(effect.points, key=lambda point: -point.outputs[0])
    return bars("", [(_label(p), p.outputs[0], spell_output(effect, p.outputs[0]), tone) for p in points], "")


def _grid(effect: Effect) -> Grid:
    rows = [
        (_label(point), [Cell(text=percent(value), shade=round(90 * value)) for value in point.outputs])
        for point in effect.points
    ]
    header = list(effect.classes)
    return Grid(across="Mean probability", down=effect.column, header=header, rows=rows, wide=len(header) > 4)


def card_blocks(card: Scorecard, model: FittedModel) -> Iterator[Block]:
    rows: list[list[str]] = []
    headings = {}
    for column in points_columns(card, model, _MOST_NAMED):
        headings[len(rows)] = column.name, f"information value {column.information_value:.3f}"
        rows += column.lines
    is_cut = list(points_columns(card, model)) != list(points_columns(card, model, _MOST_NAMED))
    yield Table(
        title="The scorecard",
        header=["Bin", *POINTS_HEADER],
        align="lrrrr",
        rows=rows,
        headings=headings,
        shown=len(rows),
        caption=sentences(*points_notes(card, model), "`hedgerow explain` names every value." * is_cut),
    )
    if card.curves and not is_cut:
        yield Code(
            text=bins_for_spec(card, model), folded_under="These bins, to paste into the spec", wide=True
        )


def curve_blocks(additive: AdditiveModel, model: FittedModel, share: str, tones: Tones) -> Iterator[Block]:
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
        classes = model.problem.classes if additive.link == "softmax" else ()
        # Of many classes, those that have a colour.
        drawn = [at for at, name in enumerate(classes) if tones[name] != "muted"] or [0]
        coloured = {classes[at]: tones[classes[at]] for at in drawn if classes}
        block = (_steps if curve.groups is None else _categories)(
            curve, feature, effects[:, drawn], unit, coloured
        )
        scope = f"Only {len(drawn)} of the {len(classes):,} classes are shown." * (len(drawn) < len(classes))
        yield block.model_copy(update={"caption": sentences(scope, block.caption)})


def _steps(curve: Curve, feature: Feature, effects: np.ndarray, unit: str, classes: Tones) -> Block:
    """Each bin is as wide as any other, so that a long tail does not squeeze out where the rows are."""
    present, count = effects[:-1], len(curve.cuts)
    places = np.unique(np.linspace(0, count - 1, min(count, _MOST_TICKS)).round().astype(int)).tolist()
    ticks = [(place + 1.0, spell_cut(curve.cuts[place], feature)[:10]) for place in places]
    lines = [
        series(
            name,
            ((at + end, effect) for at, effect in enumerate(own.tolist()) for end in (0, 1)),
            tone=classes.get(name, 0),
        )
        for name, own in zip(classes or [""], present.T, strict=True)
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


def _categories(curve: Curve, feature: Feature, effects: np.ndarray, unit: str, classes: Tones) -> Block:
    title, labels = f"Curve: {feature.column.name}", bin_labels(curve, feature, most=8)
    moving = [at for at, label in enumerate(labels) if label and curve.table[at].any()]
    shown = sorted(moving, key=lambda at: -np.abs(curve.table[at]).max())[:_MOST_BARS]
    caption = sentences(
        f"{unit} of each value.",
        f"The largest {len(shown)} of {len(moving)}." if len(shown) < len(moving) else "",
    )
    if classes:
        rows = [[labels[at], *map(spell_number, effects[at])] for at in shown]
        header = ["Value", *classes]
        return Table(
            title=title, header=header, align="l" + "r" * (len(header) - 1), rows=rows, caption=caption
        )
    shown.sort(key=lambda at: -effects[at, 0])
    return bars(
        title, [(labels[at], curve.table[at, 0], spell_number(effects[at, 0]), 0) for at in shown], caption
    )

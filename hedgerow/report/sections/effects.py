"""What the most important columns do to the prediction, over the fitted rows' distribution."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hedgerow.model.explain import METHOD, describe_effect, spell_day, spell_output
from hedgerow.report.blocks import Bars, Block, Cell, Chart, Grid, Point
from hedgerow.report.plots import Scale, bars, chart, series
from hedgerow.schemas.diagnosis import Effect, EffectPoint
from hedgerow.text import percent, sentences

_DENSITY_HEIGHT = 0.18
"""Of the picture."""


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

"""Text, tables and charts as Markdown for the Prefect UI, which renders raw HTML and has no style sheet."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from hedgerow.report.blocks import Chart, Point, Series

_MARKUP = re.compile(r"[][\\`*<>|&#~$@{}^]|(?<![^\W_])_|_(?![^\W_])|:(?! |\d\d)|(?<=[wW]{3})\.")
"""Each gets a backslash, since Prefect's V1 UI shows an entity as it is written."""
_BLANKS = re.compile(r"[\s\x00-\x1f]+")
_WIDTH, _HEIGHT = 720, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 700, 48, 290
_COLOURS = {0: "#1d6b52", 1: "#c58a1f", 2: "#5b8fc7", 9: "#27406b"}
_GREY = "#8b948f"
_LETTER = 6.8
"""About the width of one, to space the legend."""


def as_text(value: object) -> str:
    r"""Markdown that shows the value as it is written.

    >>> print(as_text("<b>a|b</b>"))
    \<b\>a\|b\</b\>
    >>> print(as_text("ROC AUC: 0.8 (max_depth 3)"), as_text("_a_ [b](http://c)"))
    ROC AUC: 0.8 (max_depth 3) \_a\_ \[b\](http\://c)
    """
    return _MARKUP.sub(r"\\\g<0>", _BLANKS.sub(" ", str(value)).strip())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([as_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_chart(chart: Chart) -> str:
    picture = base64.b64encode(_as_svg(chart).encode()).decode()
    return f"![{as_text(chart.title)}](data:image/svg+xml;base64,{picture})\n\n{as_text(chart.caption)}"


def _as_svg(chart: Chart) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="12" fill="#3d4742">'
        '<rect width="100%" height="100%" rx="8" fill="white"/>'
        f"{''.join([*_frame(chart), *map(_series, chart.series), *_legend(chart)])}</svg>"
    )


def _frame(chart: Chart) -> Iterator[str]:
    yield _text(16, 22, chart.y.label, "start")
    for zone in chart.zones:
        (left, _), (right, _) = _place((zone.start, 0)), _place((zone.end, 0))
        yield f'<path d="M{left} {_TOP}H{right}V{_BOTTOM}H{left}" fill="#f1f2ef"/>'
        yield _text((left + right) / 2, _TOP - 6, zone.label)
    for at, label in chart.y.ticks:
        _, y = _place((0, at))
        yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#dfe3e0"/>' + _text(_LEFT - 8, y + 4, label, "end")
    for at, label in chart.x.ticks:
        yield _text(_place((at, 0))[0], _BOTTOM + 18, label)
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 36, chart.x.label)


def _series(line: Series) -> str:
    return _marks(line, [_place(point) for point in line.points])


def _legend(chart: Chart) -> Iterator[str]:
    x, y = 16.0, _HEIGHT - 16
    for line in chart.series:
        if line.name:
            yield _marks(line, [(x + 10, y)] if line.style == "dots" else [(x, y), (x + 20, y)])
            yield _text(x + 28, y + 4, line.name, "start")
            x += 48 + _LETTER * len(line.name)


def _marks(line: Series, points: list[Point]) -> str:
    colour = _GREY if line.tone == "muted" else _COLOURS.get(line.tone, _GREY)
    marks = []
    if line.style not in ("dots", "ring"):
        stride = 2 if line.style == "whiskers" else len(points)
        path = "".join(f"{'L' if at % stride else 'M'}{x} {y}" for at, (x, y) in enumerate(points))
        look = {"dashed": 'stroke-dasharray="5 4"', "whiskers": 'opacity=".4"'}.get(line.style, "")
        marks.append(f'<path d="{path}" fill="none" {look}/>')
    if line.style in ("dots", "ring", "joined"):
        look = 'r="7" fill="none"' if line.style == "ring" else 'r="2.5"'
        marks += [f'<circle cx="{x}" cy="{y}" {look}/>' for x, y in points]
    return f'<g stroke="{colour}" stroke-width="2" fill="{colour}">{"".join(marks)}</g>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _place(point: Point) -> Point:
    x, y = point
    return round(_LEFT + (_RIGHT - _LEFT) * x / 100, 1), round(_BOTTOM - (_BOTTOM - _TOP) * y / 100, 1)

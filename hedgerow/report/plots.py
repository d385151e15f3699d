"""From values to places in a picture."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hedgerow.report.blocks import Axis, Bar, Bars, Chart, Point, Series, Stack, Style, Tone, Zone

TONES = 10
"""How many colours the style sheet has."""
_MOST_TICKS = 8
_LARGEST = 1e300


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, label: str, values: Iterable[float], form: str = "", least_step: float = 0) -> Self:
        """From one round number to another, around the values.

        >>> [text for _, text in Scale.over("", [0.52, 0.88]).ticks]
        ['0.5', '0.6', '0.7', '0.8', '0.9']
        >>> [text for _, text in Scale.over("", [0, 41_000]).ticks]
        ['0', '10k', '20k', '30k', '40k', '50k']
        """
        low, *_, high = sorted([*map(_bounded, values)] * 2)
        if high - low <= 1e-9 * abs(high) + 1 / _LARGEST:
            margin = abs(high) / 10 if abs(high) > 1 / _LARGEST else 1
            low, high = low - margin * bool(low), high + margin
        rough = max((high - low) / 5, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough * 0.999)
        marks = [n * step for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
        ticks = [(mark, format(mark, form) if form else _tick(mark, step)) for mark in marks]
        return cls(label, marks[0], marks[-1], ticks)

    @classmethod
    def shares(cls, label: str, most: float = 1) -> Self:
        return cls.over(label, [0, most], ".0%", least_step=0.01)

    @classmethod
    def named(cls, label: str, names: Sequence[str], most: int = _MOST_TICKS) -> Self:
        """With the names at 0, 1, 2 and so on. Of many, the last and evenly spaced others are written."""
        every = math.ceil(len(names) / most)
        return cls(label, -0.5, len(names) - 0.5, list(enumerate(names))[::-every][::-1])

    def place(self, value: float) -> float:
        """A value far beyond the ends stays a little beyond them, where the picture cuts it off."""
        return round(min(max(100 * (_bounded(value) - self.low) / (self.high - self.low), -500), 600), 2)

    @property
    def axis(self) -> Axis:
        return Axis(label=self.label, ticks=[(self.place(value), text) for value, text in self.ticks])


def series(name: str, points: Iterable[Point], style: Style = "line", tone: Tone = 0) -> Series:
    return Series(name=name, points=list(points), style=style, tone=tone)


def chart(
    title: str, x: Scale, y: Scale, drawn: Iterable[Series], caption: str, zones: Iterable[Zone] = ()
) -> Chart:
    """`drawn` and `zones` come in the scales' units."""
    return Chart(
        title=title,
        caption=caption,
        x=x.axis,
        y=y.axis,
        series=[
            series(one.name, ((x.place(a), y.place(b)) for a, b in one.points), one.style, one.tone)
            for one in drawn
            if one.points
        ],
        zones=[Zone(label=zone.label, start=x.place(zone.start), end=x.place(zone.end)) for zone in zones],
    )


def bars(title: str, entries: Sequence[tuple[str, float, str, Tone]], caption: str) -> Bars:
    """A bar from zero for each label, value, text and tone."""
    values = [0, *(value for _, value, _, _ in entries)]
    scale = Scale("", min(values), max(values) if any(values) else 1, ())
    zero = scale.place(0)
    placed = [
        Bar(label=label, text=text, start=min(zero, end), length=round(abs(end - zero), 2), tone=tone)
        for label, value, text, tone in entries
        for end in [scale.place(value)]
    ]
    return Bars(title=title, caption=caption, bars=placed, zero=zero)


def side_by_side(entries: Sequence[tuple[str, float, str, Tone]]) -> list[Bar]:
    whole = sum(value for _, value, _, _ in entries)
    return [
        Bar(label=label, text=text, start=0, length=round(100 * value / whole, 2), tone=tone)
        for label, value, text, tone in entries
        if value
    ]


def stack(title: str, entries: Sequence[tuple[str, float, str, Tone]], caption: str) -> Stack:
    return Stack(title=title, caption=caption, parts=side_by_side(entries), wide=True)


def _bounded(value: float) -> float:
    """So that no difference overflows."""
    return min(max(value, -_LARGEST), _LARGEST)


def _tick(value: float, step: float) -> str:
    if not value:
        return "0"
    if not 1e-5 <= step < 1e12:
        return f"{value:.10g}"
    unit, suffix = next((u, s) for u, s in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (0, "")) if step >= u / 2)
    if unit:
        return f"{value / unit:,.10g}{suffix}"
    return f"{value:{',' * (abs(value) >= 1e4)}.{max(0, -math.floor(math.log10(step) + 1e-9))}f}"

"""A scorecard's points and an additive model's curves as tables, for `explain`, the rules and the report."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.model.bin_labels import bin_labels, title_of
from hedgerow.model.fitted import FittedModel
from hedgerow.text import percent, printable, quoted, spell_number

POINTS_HEADER = ("Points", "Rows", "Rate", "WoE")
_MOST_LINES = 10


class PointsColumn(NamedTuple):
    name: str
    information_value: float
    lines: list[list[str]]
    """Each bin's label, then its figures under `POINTS_HEADER`."""


def points_columns(card: Scorecard, model: FittedModel) -> Iterator[PointsColumn]:
    for curve, evidence in zip(card.curves, card.evidence, strict=True):
        feature, counts = model.features[curve.column], (evidence.negatives, evidence.positives)
        bins = zip(bin_labels(curve, feature), card.points(curve), *counts, evidence.woe, strict=True)
        lines = [
            [
                label,
                f"{points:+d}" if points else "0",
                f"{rows:,.0f}",
                percent(positives / rows) if rows else "-",
                f"{woe:z.3f}",
            ]
            for label, points, negatives, positives, woe in bins
            for rows in [negatives + positives]
            if label
        ]
        yield PointsColumn(title_of(feature), evidence.information_value, lines)


def points_notes(card: Scorecard, model: FittedModel) -> Iterator[str]:
    other, positive = map(quoted, model.problem.classes)
    yield f"Start at {card.start} points, and add one line from each column. More points are safer."
    if scale := model.output.points:
        yield (
            f"{scale.base:g} points are odds of {scale.odds:g} to 1 against {positive}, and every "
            f"{scale.double:g} more points double them."
        )
        yield (
            f"The probability of {positive} is 1 / (1 + {scale.odds:g} * 2 ^ ((points - {scale.base:g}) / "
            f"{scale.double:g}))."
        )
        if 0 < model.cutoff < 1:
            edge = scale.offset + scale.factor * math.log(1 / model.cutoff - 1)
            yield f"It predicts {positive} at {math.ceil(edge) - 1} points or fewer."
    yield f"Rows are fitted rows, and Rate is their share of {positive}. WoE, the weight of evidence, is"
    yield f"ln(the bin's share of all {other} / its share of all {positive})."


def points_text(card: Scorecard, model: FittedModel) -> Iterator[str]:
    yield from points_notes(card, model)
    for column in points_columns(card, model):
        yield f"\n{printable(column.name)} (information value {column.information_value:.3f})"
        yield from _aligned([["", *POINTS_HEADER], *column.lines])


def how_curves_combine(additive: AdditiveModel, model: FittedModel) -> str:
    classes, start = model.problem.classes, additive.intercept
    if additive.link == "log":
        return f"Start at {math.exp(start[0]):.5g}, and multiply by one relativity from each column."
    if additive.link == "softmax":
        starts = ", ".join(f"{quoted(name)} at {one:g}" for name, one in zip(classes, start, strict=True))
        return f"Start {starts}. Add one line from each column, and softmax gives the probabilities."
    total = f"the log-odds of {quoted(classes[1])}" if classes else "the prediction"
    return f"Start at {start[0]:.10g}, and add one line from each column. The sum is {total}."


def curves_text(additive: AdditiveModel, model: FittedModel, whole: bool) -> Iterator[str]:
    """Unless it is `whole`, a long curve is shown by a few of its bins."""
    yield how_curves_combine(additive, model)
    heads = ["Relativity"] if additive.link == "log" else ["Effect"]
    heads = list(model.problem.classes) if additive.link == "softmax" else heads
    for curve in additive.curves:
        feature = model.features[curve.column]
        labels = bin_labels(curve, feature)
        bins = [at for at, label in enumerate(labels) if label]
        shown = bins if whole else _few(curve, bins)
        cut = f" ({len(shown)} of its {len(bins)} bins)" if len(shown) < len(bins) else ""
        lines = [[labels[at], *(_effect(e, additive, whole) for e in curve.effects[at])] for at in shown]
        yield f"\n{printable(title_of(feature))}{cut}"
        yield from _aligned([["", *heads], *lines])
    if not whole:
        yield "\nFor every bin, use `hedgerow export --format rules`."


def _few(curve: Curve, bins: list[int]) -> list[int]:
    """Evenly spaced along a number; of categories, from the lowest effect to the highest."""
    *present, missing = bins
    if curve.groups is not None:
        present.sort(key=lambda at: curve.effects[at])
    places = np.unique(np.linspace(0, len(present) - 1, _MOST_LINES).round().astype(int))
    return [*(present[place] for place in places), *([missing] if any(curve.effects[missing]) else [])]


def _effect(effect: float, additive: AdditiveModel, exact: bool) -> str:
    if additive.link == "log":
        return f"{math.exp(effect):.5g}" if exact else spell_number(math.exp(effect))
    size = f"{abs(effect):.10g}" if exact else spell_number(abs(effect))
    return ("-" if effect < 0 else "+") + size if effect else "0"


def _aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """The figures come first, so that a long label pushes nothing out of line."""
    cells = [[printable(cell) for cell in (*figures, label)] for label, *figures in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    for *figures, label in cells:
        yield "  ".join(["", *map(str.rjust, figures, widths), label]).rstrip()

"""A scorecard as people read it: its table, how to add it up, and its bins as the spec writes them."""

from collections.abc import Iterator
from typing import NamedTuple

from hedgerow.learners.additive.model import Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.model.bins import aligned, bin_labels, grouped, spell_cut, spell_day, title_of
from hedgerow.model.features import Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.text import percent, printable, quoted, yaml_text

POINTS_HEADER = ("Points", "Rows", "Rate", "WoE")


class PointsColumn(NamedTuple):
    name: str
    information_value: float
    lines: list[list[str]]
    """Each bin's label, then its figures under `POINTS_HEADER`."""


def points_columns(card: Scorecard, model: FittedModel, most: int | None = None) -> Iterator[PointsColumn]:
    """A label names at `most` so many categories."""
    for curve, evidence in zip(card.curves, card.evidence, strict=True):
        feature, counts = model.features[curve.column], (evidence.rows, evidence.positives)
        bins = zip(bin_labels(curve, feature, most), card.points(curve), *counts, evidence.woe, strict=True)
        lines = [
            [
                label,
                f"{points:+d}" if points else "0",
                f"{rows:,.0f}",
                percent(positives / rows) if rows else "-",
                f"{woe:z.3f}" if rows else "-",
            ]
            for label, points, rows, positives, woe in bins
            if label
        ]
        yield PointsColumn(title_of(feature), evidence.information_value, lines)


def points_notes(card: Scorecard, model: FittedModel) -> Iterator[str]:
    other, positive = map(quoted, model.problem.classes)
    yield f"Start at {card.start} points, and add one line from each column. More points are safer."
    if scale := model.output.points:
        unwanted, base = other if scale.favours_positive else positive, f"{scale.base:.15g}"
        yield (
            f"{base} points are odds of {scale.odds:.15g} to 1 against {unwanted}, and every "
            f"{scale.double:.15g} more points double them."
        )
        yield (
            f"The probability of {unwanted} is 1 / (1 + {scale.odds:.15g} * 2 ^ ((points - {base}) / "
            f"{scale.double:.15g}))."
        )
        if 0 < model.cutoff < 1:
            yield f"It predicts {unwanted} at {scale.least_to_pass(model.cutoff) - 1} points or fewer."
    yield f"Rows are fitted rows, and Rate is their share of {positive}. WoE, the weight of evidence, is"
    yield f"ln(the bin's share of all {other} / its share of all {positive})."


def points_text(card: Scorecard, model: FittedModel) -> Iterator[str]:
    yield from points_notes(card, model)
    for column in points_columns(card, model):
        yield f"\n{printable(column.name)} (information value {column.information_value:.3f})"
        yield from aligned([["", *POINTS_HEADER], *column.lines])


def bins_for_spec(card: Scorecard, model: FittedModel) -> str:
    """YAML that declares the card's bins. A date's month, weekday or hour, and words, cannot be declared."""
    lines = [
        f"    {yaml_text(feature.source)}: {{bins: [{', '.join(_written(curve, feature))}]}}"
        for curve in card.curves
        if (feature := model.features[curve.column]).takes_bins
    ]
    return "\n".join(["data:", "  columns:", *lines])


def _written(curve: Curve, feature: Feature) -> list[str]:
    if feature.categories is not None:
        return [f"[{', '.join(map(yaml_text, names))}]" for names in grouped(curve, feature) if names]
    if feature.kind == "clock":
        return [yaml_text(spell_day(cut / 24)[11:] or "00:00:00") for cut in curve.cuts]
    return [spell_cut(cut, feature) for cut in curve.cuts]

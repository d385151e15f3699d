"""A curve's bins in words, and tables of them in plain text."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.learners.additive.model import Curve
from hedgerow.model.features import Feature
from hedgerow.text import printable, quoted, spell_exactly

MISSING, OTHER = "missing", "any other value"


def spell_day(days: float) -> str:
    """A date feature's value as a date.

    >>> spell_day(19807), spell_day(-0.5)
    ('2024-03-25', '1969-12-31 12:00:00')
    """
    moment = np.datetime64(round(days * 86_400_000_000) // 1_000_000, "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def spell_cut(cut: float, feature: Feature) -> str:
    return spell_day(cut) if feature.counts_days else spell_exactly(cut)


def title_of(feature: Feature) -> str:
    return feature.column.name + (", where Monday is 0" if feature.kind == "weekday" else "")


def grouped(curve: Curve, feature: Feature) -> list[list[str]]:
    """The categories in each bin but that of missing values."""
    held: list[list[str]] = [[] for _ in curve.effects[1:]]
    for name, group in zip(feature.categories or (), curve.groups or (), strict=False):
        held[group].append(name)
    return held


def bin_labels(curve: Curve, feature: Feature, most: int | None = None) -> list[str]:
    """One for each bin, naming at `most` so many categories. It is empty if no value reaches the bin."""
    if curve.groups is None:
        cuts = [spell_cut(cut, feature) for cut in curve.cuts]
        bounds = zip(
            ["", *(f"over {cut}" for cut in cuts)], [*(f"up to {cut}" for cut in cuts), ""], strict=True
        )
        return [*(", ".join(filter(None, pair)) or "any value" for pair in bounds), MISSING]
    labels = []
    for at, names in enumerate(grouped(curve, feature)):
        shown = names if feature.kind == "boolean" else [*map(quoted, names[:most])]
        shown += [f"{len(names) - len(shown):,} more"] * (len(shown) < len(names))
        labels.append(", ".join(shown + [OTHER] * (at == curve.groups[-1] and feature.kind != "boolean")))
    return [*labels, MISSING]


def aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """The figures come first, so that a long label pushes nothing out of line."""
    cells = [[printable(cell) for cell in (*figures, label)] for label, *figures in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    for *figures, label in cells:
        yield "  ".join(["", *map(str.rjust, figures, widths), label]).rstrip()

"""The bins of a curve, in words."""

import numpy as np

from hedgerow.learners.additive.model import Curve
from hedgerow.model.features import Feature
from hedgerow.text import quoted

MISSING, OTHER = "missing", "any other value"


def spell_day(days: float) -> str:
    """A date feature's value as a date.

    >>> spell_day(19807), spell_day(-0.5)
    ('2024-03-25', '1969-12-31 12:00:00')
    """
    moment = np.datetime64(round(days * 86_400_000_000) // 1_000_000, "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def spell_cut(cut: float, feature: Feature) -> str:
    return spell_day(cut) if feature.kind == "days" else repr(cut).removesuffix(".0")


def title_of(feature: Feature) -> str:
    return feature.column.name + (", where Monday is 0" if feature.kind == "weekday" else "")


def bin_labels(curve: Curve, feature: Feature) -> list[str]:
    """One for each bin. A bin that no value can reach has an empty one."""
    if curve.groups is None:
        cuts = [spell_cut(cut, feature) for cut in curve.cuts]
        bounds = zip(
            ["", *(f"over {cut}" for cut in cuts)], [*(f"up to {cut}" for cut in cuts), ""], strict=True
        )
        return [*(", ".join(filter(None, pair)) or "any value" for pair in bounds), MISSING]
    is_boolean = feature.kind == "boolean"
    held: list[list[str]] = [[] for _ in curve.effects[1:]]
    for name, group in zip(feature.categories or (), curve.groups, strict=False):
        held[group].append(name if is_boolean else quoted(name))
    if not is_boolean:
        others = held[curve.groups[-1]]
        others[:] = [*others, OTHER] if len(others) <= 8 else [OTHER]
    return [*(", ".join(names) for names in held), MISSING]

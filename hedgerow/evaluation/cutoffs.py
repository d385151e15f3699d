"""What follows from a cut-off between two classes."""

from dataclasses import replace

import numpy as np

from hedgerow.evaluation.ratios import ratio
from hedgerow.evaluation.scored import Scored
from hedgerow.model.output_stage import PointScale
from hedgerow.schemas.diagnosis import AtCutoff
from hedgerow.schemas.evaluation import Cost
from hedgerow.schemas.spec import Costs

_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def cutoff_flagging(share: float, scored: Scored) -> float:
    """The shortest decimal that flags as nearly this share as ties allow, with the rows that rules flag."""
    weight, by_rules = scored.weight * ~scored.is_ruled, scored.weight @ (scored.flagged & scored.is_ruled)
    levels, level = np.unique(scored.predicted[:, 1], return_inverse=True)
    above = (by_rules + weight.sum() - np.bincount(level, weight).cumsum()) / scored.weight.sum()
    at = int(np.abs(above - share).argmin())
    low, high = float(levels[at]), float(levels[at + 1]) if at + 1 < len(levels) else 1.0
    rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
    return next((one for one in rounded if low < one < high), low)


def cutoff_table(scored: Scored, scale: PointScale | None = None) -> tuple[AtCutoff, ...]:
    """At round cut-offs, or whole points, that span the shares flagged, and at the one in use.

    The highest comes first.
    """
    chances, weight = scored.predicted[:, 1], scored.weight
    marks = np.quantile(chances, 1 - np.array(_SHARES), method="inverted_cdf", weights=weight)
    cutoffs = {_rounded(mark) for mark in marks}
    if scale:
        cutoffs = {scale.cutoff_at(scale.least_to_pass(mark)) for mark in marks.tolist() if 0 < mark < 1}
    lines = (at_cutoff(scored, cutoff, scale) for cutoff in [*sorted(cutoffs), scored.cutoff])
    return tuple(sorted({line.flagged: line for line in lines}.values(), key=lambda line: -line.cutoff))


def at_cutoff(scored: Scored, cutoff: float, scale: PointScale | None = None) -> AtCutoff:
    cell = 2 * (scored.target == 1) + replace(scored, cutoff=cutoff).flagged
    cleared, false, missed, found = np.bincount(cell, scored.weight, 4) / scored.weight.sum()
    points = scale.least_to_pass(cutoff) if scale and 0 < cutoff < 1 else None
    return AtCutoff(
        cutoff=cutoff, points=points, cleared=cleared, false_alarms=false, missed=missed, found=found
    )


def average_cost(scored: Scored, costs: Costs) -> Cost:
    positive, flagged = scored.target == 1, scored.flagged
    own = np.where(positive, costs.false_negative, costs.false_positive) * (positive != flagged)
    everything, nothing = (at_cutoff(replace(scored, ruled=None), cutoff).cost(costs) for cutoff in (-1, 2))
    return Cost(model=ratio(scored, own), flag_all=everything, flag_none=nothing)


def _rounded(chance: float) -> float:
    """To two digits, counted from whichever of 0 and 1 is nearer."""
    return float(f"{chance:.2g}") if chance <= 0.5 else round(1 - float(f"{1 - chance:.2g}"), 12)

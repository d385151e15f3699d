"""What follows from a cut-off between two classes."""

import numpy as np

from hedgerow.evaluation.ratios import ratio
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Floats
from hedgerow.schemas.diagnosis import AtCutoff
from hedgerow.schemas.evaluation import Cost
from hedgerow.schemas.spec import Costs

_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def cutoff_flagging(share: float, chances: Floats, weight: Floats) -> float:
    """The shortest decimal that flags as nearly this share as ties allow.

    >>> cutoff_flagging(0.25, np.array([0.1, 0.2, 0.312, 0.37]), np.ones(4))
    0.34
    """
    levels, level = np.unique(chances, return_inverse=True)
    above = 1 - np.bincount(level, weight).cumsum() / weight.sum()
    at = int(np.abs(above - share).argmin())
    low, high = float(levels[at]), float(levels[at + 1]) if at + 1 < len(levels) else 1.0
    rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
    return next((one for one in rounded if low < one < high), low)


def cutoff_table(scored: Scored) -> tuple[AtCutoff, ...]:
    """At round cut-offs that span the shares flagged, and at the one in use; the highest first."""
    chances, weight = scored.predicted[:, 1], scored.weight
    marks = np.quantile(chances, 1 - np.array(_SHARES), method="inverted_cdf", weights=weight)
    cutoffs = [*sorted({_rounded(mark) for mark in marks}), scored.cutoff]
    distinct = {line.flagged: line for line in (at_cutoff(scored, cutoff) for cutoff in cutoffs)}
    return tuple(sorted(distinct.values(), key=lambda line: -line.cutoff))


def at_cutoff(scored: Scored, cutoff: float) -> AtCutoff:
    cell = 2 * (scored.target == 1) + (scored.predicted[:, 1] > cutoff)
    cleared, false, missed, found = np.bincount(cell, scored.weight, 4) / scored.weight.sum()
    return AtCutoff(cutoff=cutoff, cleared=cleared, false_alarms=false, missed=missed, found=found)


def average_cost(scored: Scored, costs: Costs) -> Cost:
    positive, flagged = scored.target == 1, scored.predicted[:, 1] > scored.cutoff
    own = np.where(positive, costs.false_negative, costs.false_positive) * (positive != flagged)
    everything, nothing = (at_cutoff(scored, cutoff).cost(costs) for cutoff in (-1, 2))
    return Cost(model=ratio(scored, own), flag_all=everything, flag_none=nothing)


def _rounded(chance: float) -> float:
    """To two digits, counted from whichever of 0 and 1 is nearer."""
    return float(f"{chance:.2g}") if chance <= 0.5 else round(1 - float(f"{1 - chance:.2g}"), 12)

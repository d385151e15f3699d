"""A few bins for one column, as declared or from a tree on that column alone, with the evidence in each."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from hedgerow.learners.additive.model import Curve
from hedgerow.learners.additive.scorecard import FEWEST_ROWS, Evidence
from hedgerow.learners.interface import UNSEEN, Column, Examples, Floats
from hedgerow.learners.trees.search import fit_tree
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Node, Tree

_DEPTH = 5
_RARE_SHARE = 0.002
_LEAST_GAIN = 2.0
"""A split must lower the deviance by this much: Akaike's criterion."""
_LEAST_GAIN_TO_TURN = 20.0
"""What bins that change direction must gain over bins that keep to one."""


class ColumnBinner:
    """One column's tree, which can be cut to any number of bins."""

    def __init__(self, examples: Examples, column: int, min_share: float) -> None:
        self._examples, self._place, self._column = examples, column, examples.columns[column]
        values = examples.values[:, column]
        known = ~np.isnan(values)
        self._tree: Tree | None = None
        if not known.any() or self._column.has_bins:
            return
        alone, values = Column(self._column.name), values[known]
        if self._column.categories is not None:
            values = self._rank_categories(values, known)
        rows = Examples((alone,), values[:, None], examples.target[known], examples.weight[known], 2)
        least = max(FEWEST_ROWS, math.ceil(min_share * len(examples)))
        self._tree = fit_tree(rows, TreeSettings(_DEPTH, least), seed=0)

    def binned(self, max_bins: int, rows: Examples) -> tuple[Curve, Evidence]:
        """A curve whose effects are the weights of evidence in `rows`, which include the tree's own."""
        column = self._column
        cuts = np.sort(_best_cuts(self._tree, max_bins - 1) if self._tree else column.edges or [])
        curve = self._curve(cuts) if column.groups is None else self._grouped(column.groups)
        evidence = self._evidence(curve, rows)
        if column.categories is None and len(cuts) and not column.has_bins:
            curve = self._curve(_steady(cuts, evidence, self._column.monotone))
            evidence = self._evidence(curve, rows)
        worth = _worth(curve, evidence, column, rows.favours_positive)
        return replace(curve, effects=tuple((woe,) for woe in worth.tolist())), evidence

    def _rank_categories(self, codes: Floats, known: np.ndarray) -> Floats:
        """Each row's category as its rate of positives, along which the best subsets lie."""
        size = len(self._column.categories or ()) + 1
        slots = np.where(codes == UNSEEN, size - 1, codes).astype(np.int64)
        is_rare = np.bincount(slots, minlength=size) < max(FEWEST_ROWS, _RARE_SHARE * len(codes))
        pooled = np.where(is_rare, size - 1, np.arange(size))
        weight, target = self._examples.weight[known], self._examples.target[known]
        totals, positives = (np.bincount(pooled[slots], w, size) for w in (weight, weight * target))
        rates = np.divide(positives, totals, out=np.full(size, np.nan), where=totals > 0)
        self._rates = rates[pooled]
        return np.asarray(self._rates[slots])

    def _curve(self, cuts: Floats) -> Curve:
        bins = len(cuts) + 1
        if self._column.categories is None or self._tree is None:
            return Curve(self._place, tuple(cuts.tolist()), None, ((0.0,),) * (bins + 1))
        groups = np.where(np.isnan(self._rates), bins, np.searchsorted(cuts, self._rates))[:-1]
        return Curve(self._place, (), (*groups.tolist(), bins), ((0.0,),) * (bins + 2))

    def _grouped(self, declared: tuple[tuple[int, ...], ...]) -> Curve:
        """The categories that no group lists share one more."""
        places = {code: place for place, codes in enumerate(declared) for code in codes}
        groups = [places.get(code, len(declared)) for code in range(len(self._column.categories or ()))]
        unseen = max(groups, default=-1) + 1
        return Curve(self._place, (), (*groups, unseen), ((0.0,),) * (unseen + 2))

    def _evidence(self, curve: Curve, rows: Examples) -> Evidence:
        cells = 2 * curve.bins(rows.values[:, self._place]) + rows.target.astype(np.int64)
        counts = np.bincount(cells, rows.weight, 2 * len(curve.effects)).reshape(-1, 2).round(6)
        return Evidence(*map(tuple, counts.T.tolist()))


def _worth(curve: Curve, evidence: Evidence, column: Column, favours_positive: bool) -> Floats:
    """The weights of evidence, with the column's worst for what fitting never met, or for rare blanks.

    Otherwise an applicant would gain by leaving a field out.
    """
    unmet, woe = evidence.rows == 0, evidence.woe
    if column.edges is not None and column.monotone:
        # Declared bins cannot merge, so those that break the rule share their points.
        weights = np.where(evidence.rows < FEWEST_ROWS, 1e-9, evidence.rows)[:-1]
        woe[:-1] = isotonic_regression(woe[:-1], weights=weights, increasing=column.monotone < 0).x
        unmet[:] = False
    unmet[-1] = evidence.rows[-1] < FEWEST_ROWS
    if curve.groups is not None:
        unmet[curve.groups[-1]] = True
    if unmet.all():
        return np.zeros(len(woe))
    return np.where(unmet, woe[~unmet].max() if favours_positive else woe[~unmet].min(), woe)


def _best_cuts(tree: Tree, most: int) -> list[float]:
    """The thresholds of the splits that gain most, each after its parent's."""

    def gain(node: Node) -> float:
        children = (tree.nodes[branch.child] for branch in node.branches)
        bits = node.weight * node.impurity - sum(child.weight * child.impurity for child in children)
        return 2 * math.log(2) * bits if node.branches else 0.0

    cuts: list[float] = []
    leaves = [tree.nodes[0]]
    while len(cuts) < most and gain(best := max(leaves, key=gain)) >= _LEAST_GAIN:
        leaves.remove(best)
        leaves += [tree.nodes[branch.child] for branch in best.branches]
        cuts += [branch.at_most for branch in best.branches if branch.at_most is not None]
    return cuts


def _steady(cuts: Floats, evidence: Evidence, declared: int) -> Floats:
    """Merges bins until they keep to the declared direction; with none, unless the turns are beyond doubt."""
    negatives, positives = np.array(evidence.negatives[:-1]), np.array(evidence.positives[:-1])
    totals = negatives + positives

    def deviance(rates: Floats) -> float:
        rates = rates.clip(1e-12, 1 - 1e-12)
        return float(-2 * (positives @ np.log(rates) + negatives @ np.log1p(-rates)))

    fits = [
        isotonic_regression(positives / totals, weights=totals, increasing=direction > 0)
        for direction in ([declared] if declared else [1, -1])
    ]
    best = min(fits, key=lambda fit: deviance(fit.x))
    if not declared and deviance(best.x) - deviance(positives / totals) > _LEAST_GAIN_TO_TURN:
        return cuts
    return np.asarray(cuts[best.blocks[1:-1] - 1])

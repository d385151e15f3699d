"""Each learner's scores in SQL, from the features' aliases."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import NamedTuple

from hedgerow.export.exporter import unknown_predictor
from hedgerow.export.inputs import FIRST_CODE, MISSING, UNKNOWN, slots_taken
from hedgerow.export.tree_lists import tree_lists
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Predictor
from hedgerow.learners.linear.model import CategoryTerm, LinearModel, NumberTerm
from hedgerow.learners.trees.tree import Branch, Node, Tree
from hedgerow.model.features import Feature
from hedgerow.sql.dialects import Dialect, joined


class _Choice(NamedTuple):
    """A CASE that is still open to more WHENs at its front."""

    whens: str
    otherwise: str
    nesting: int = 0

    @property
    def sql(self) -> str:
        return f"CASE {self.whens}ELSE {self.otherwise} END" if self.whens else self.otherwise


@dataclass
class Scores:
    features: Sequence[Feature]
    sql: Dialect
    used: set[int] = field(default_factory=set)
    """The features that the scores written so far read."""
    lists: dict[str, str] = field(default_factory=dict)
    """The further columns that they read, by alias."""

    def tree(self, tree: Tree, leaf: Callable[[Node], str]) -> str:
        def choice(node: Node) -> _Choice:
            if node.column is None:
                return _Choice("", leaf(node))
            branches = node.branches
            return _either([(self._takes(node, one), choice(tree.nodes[one.child])) for one in branches])

        return choice(tree.nodes[0]).sql

    def alias(self, column: int) -> str:
        self.used.add(column)
        return f"x{column + 1}"

    def slots(self, column: int) -> int:
        return len(self.features[column].categories or ()) + FIRST_CODE - 1

    def tree_output(self, tree: Tree, output: int) -> str:
        return self.tree(tree, lambda node: self.sql.number(node.value[output]))

    def _takes(self, node: Node, branch: Branch) -> str:
        assert node.column is not None
        categories = self.features[node.column].categories
        if categories is not None:
            return self._among(node.column, slots_taken(node, branch, len(categories)))
        threshold = node.branches[0].at_most
        sides = self._sides(node.column, 1e300 if threshold is None else threshold, node.branches[0].missing)
        return sides[branch is not node.branches[0]]

    def _sides(self, column: int, threshold: float, missing_left: bool) -> tuple[str, str]:
        """The tests for the numbers at most `threshold`, and for the rest."""
        value, bound = self.alias(column), self.sql.number(threshold)
        if missing_left:
            return f"({value} > {bound}) IS NOT TRUE", f"{value} > {bound}"
        return f"{value} <= {bound}", f"({value} <= {bound}) IS NOT TRUE"

    def _among(self, column: int, slots: Collection[int], holds: bool = True) -> str:
        value = self.alias(column)
        if len(slots) == 1:
            return f"{value} {'=' if holds else '<>'} {min(slots)}"
        # Not IN, for each of which SQLite would build a table, and DuckDB might plan a join.
        marks = "".join("01"[slot in slots] for slot in range(1, max(slots, default=0) + 1))
        return f"SUBSTR('{marks}', {value}, 1) {'=' if holds else '<>'} '1'"

    def boosted(self, model: BoostedModel, output: int) -> Iterator[str]:
        choices: dict[int, _Choice] = {}
        yield self.sql.number(model.start[output])
        for root in model.roots[output :: len(model.start)].tolist():
            order = [root]
            for node in order:
                order += [int(model.left[node]), int(model.right[node])] if node >= 0 else []
            for node in reversed(order):
                if node < 0:
                    choices[node] = _Choice("", self.sql.number(model.leaves[~node]))
                    continue
                column, test = int(model.column[node]), model.test[node]
                if isinstance(test, list):
                    slots = {code + FIRST_CODE for code in test}
                    left, right = self._among(column, slots), self._among(column, slots, holds=False)
                else:
                    left, right = self._sides(column, test, model.missing_left[node])
                below = choices.pop(int(model.left[node])), choices.pop(int(model.right[node]))
                choices[node] = _either([(left, below[0]), (right, below[1])])
            yield choices.pop(root).sql

    def curve(self, curve: Curve, by_bin: Sequence[str]) -> str:
        """The expression in `by_bin` for the bin that the row falls in."""
        value, (*present, missing) = self.alias(curve.column), by_bin
        if curve.groups is None:
            bounds = zip(map(self.sql.number, curve.cuts), present, strict=False)
            whens = "".join(f"WHEN {value} <= {cut} THEN {effect} " for cut, effect in bounds)
            return f"CASE WHEN {value} IS NULL THEN {missing} {whens}ELSE {present[-1]} END"
        *known, other = (present[group] for group in curve.groups)
        slots = {MISSING: missing, **dict(enumerate(known, FIRST_CODE))}
        whens = "".join(f"WHEN {slot} THEN {effect} " for slot, effect in slots.items() if effect != other)
        return f"CASE {value} {whens}ELSE {other} END" if whens else other

    def linear(self, model: LinearModel, output: int) -> Iterator[str]:
        number = self.sql.number
        yield number(model.intercept[output])
        for column, term in enumerate(model.terms):
            if isinstance(term, NumberTerm):
                effect = f"{number(term.slope[output])} * {self.alias(column)}"
                yield f"COALESCE({effect}, {number(term.missing[output])})"
            elif isinstance(term, CategoryTerm):
                effects = {
                    MISSING: term.missing,
                    UNKNOWN: term.unseen,
                    **dict(enumerate(term.categories, FIRST_CODE)),
                }
                whens = (f"WHEN {slot} THEN {number(scores[output])}" for slot, scores in effects.items())
                yield f"CASE {self.alias(column)} {' '.join(whens)} END"


@singledispatch
def scores_of(predictor: Predictor, scores: Scores, name: str) -> list[str]:
    """The scores that the predictor's link maps to its outputs. `name` is its own, for further aliases."""
    raise unknown_predictor(predictor)


@scores_of.register
def _of_tree(tree: Tree, scores: Scores, name: str) -> list[str]:
    return [scores.tree_output(tree, output) for output in range(len(tree.base_scores))]


@scores_of.register
def _of_linear(model: LinearModel, scores: Scores, name: str) -> list[str]:
    return [summed(scores.linear(model, output)) for output in range(len(model.intercept))]


@scores_of.register
def _of_additive(model: AdditiveModel, scores: Scores, name: str) -> list[str]:
    number = scores.sql.number
    return [
        summed(
            [number(start), *(scores.curve(c, [number(e[output]) for e in c.effects]) for c in model.curves)]
        )
        for output, start in enumerate(model.intercept)
    ]


@scores_of.register
def _of_scorecard(card: Scorecard, scores: Scores, name: str) -> list[str]:
    if not card.is_whole:
        return _of_additive(card, scores, name)
    points = summed([str(card.start), *(scores.curve(c, [*map(str, card.points(c))]) for c in card.curves)])
    return [f"{scores.sql.number(card.origin)} + {scores.sql.number(card.step)} * ({points})"]


@scores_of.register
def _of_boosted(model: BoostedModel, scores: Scores, name: str) -> list[str]:
    if not scores.sql.has_lambdas:
        return [summed(scores.boosted(model, output)) for output in range(len(model.start))]
    lists, totals = tree_lists(model, f"{name}_", scores.alias, scores.slots)
    scores.lists |= lists
    return [
        summed([scores.sql.number(start), total]) for start, total in zip(model.start, totals, strict=True)
    ]


def summed(terms: Iterable[str]) -> str:
    return joined(list(terms), "+", "\n")


def _either(branches: Sequence[tuple[str, _Choice]]) -> _Choice:
    """Chooses among branches whose tests exclude each other.

    The deepest goes last and continues the same CASE, so nesting grows at most with the logarithm of the
    number of leaves. SQLite's parser overflows at about 15 levels.
    """
    *first, (_, last) = sorted(branches, key=lambda branch: branch[1].nesting)
    first = [(test, choice) for test, choice in first if choice != last]
    whens = "".join(f"WHEN {test} THEN {choice.sql} " for test, choice in first)
    nesting = max([last.nesting, *(choice.nesting + 1 for _, choice in first)])
    return _Choice(whens + last.whens, last.otherwise, nesting)

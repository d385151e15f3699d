"""Each learner's scores in SQL, from the features' aliases."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hedgerow.export.splits import FIRST_CODE, MISSING, UNKNOWN, from_the_leaves, slots_taken
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Floats, Ints, Predictor
from hedgerow.learners.linear.model import CategoryTerm, LinearModel, NumberTerm
from hedgerow.learners.trees.tree import Branch, Node, Tree
from hedgerow.model.features import Feature
from hedgerow.model.trend import Levels, Trend
from hedgerow.sql.dialects import Dialect, joined

# Lists count from 1. A node n above 0 is a split, and one below 0 is leaf -n.
_STEP = (
    "CASE WHEN n < 0 THEN n ELSE {p}children[2 * n - 1 + CAST(CASE WHEN {p}starts[n] < 0 "
    "THEN {p}row[{p}places[n]] > {p}thresholds[n] "
    "ELSE {p}rights[{p}starts[n] + CAST({p}row[{p}places[n]] AS INTEGER)] END AS INTEGER)] END"
)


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

    def of(self, predictor: Predictor, name: str) -> list[str]:
        """The scores that the predictor's link maps to its outputs. `name` starts its further aliases."""
        number, outputs = self.sql.number, range(len(predictor.base_scores))
        match predictor:
            case Tree():
                return [self._leaf_value(predictor, output) for output in outputs]
            case LinearModel():
                return [summed(self.linear(predictor, output)) for output in outputs]
            case Scorecard(is_whole=True):
                points = (self.curve(one, [*map(str, predictor.points(one))]) for one in predictor.curves)
                total = summed([str(predictor.start), *points])
                return [f"{number(predictor.origin)} + {number(predictor.step)} * ({total})"]
            case AdditiveModel():
                return [summed(self.additive(predictor, output)) for output in outputs]
            case BoostedModel() if self.sql.has_lambdas:
                return self._tree_lists(predictor, f"{name}_")
            case BoostedModel():
                return [summed(self._boosted(predictor, output)) for output in outputs]
        raise TypeError(f"{type(predictor).__name__} has no form in SQL.")

    def trend(self, trend: Trend) -> str:
        """Its score."""
        number, path = self.sql.number, trend.path
        since = f"({self.alias(path.time)} - {number(path.first)})"

        def along(starts: Floats, slopes: Floats) -> str:
            ends = path.step * np.arange(1, len(starts) + 1)
            *lines, last = (
                f"{number(start)} + {number(slope)} * ({since} - {number(end - path.step)})"
                for start, slope, end in zip(starts, slopes, ends, strict=True)
            )
            whens = (
                f"WHEN {since} < {number(end)} THEN {line} " for end, line in zip(ends, lines, strict=False)
            )
            return f"CASE {''.join(whens)}ELSE {last} END"

        *own, common = map(along, *path.pieces)
        terms = [common if path.key is None else self._by_code(path.key, own, common)]
        for term in trend.terms:
            if isinstance(term, Levels):
                terms.append(self._by_code(term.feature, map(number, term.effects), "0"))
                continue
            value = self.alias(term.feature)
            bounded = (
                f"{self.sql.least}({self.sql.greatest}({value}, {number(term.low)}), {number(term.high)})"
            )
            read = f"{f'LN({bounded})' if term.is_logged else bounded} - {number(term.centre)}"
            terms.append(f"CASE WHEN {value} IS NULL THEN 0 ELSE {number(term.slope)} * ({read}) END")
        return summed(terms)

    def _by_code(self, column: int, values: Iterable[str], otherwise: str) -> str:
        first = 0 if self.features[column].categories is None else FIRST_CODE
        whens = "\n".join(f"WHEN {slot} THEN {value}" for slot, value in enumerate(values, first))
        return f"CASE {self.alias(column)} {whens} ELSE {otherwise} END"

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

    def _leaf_value(self, tree: Tree, output: int) -> str:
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

    def _boosted(self, model: BoostedModel, output: int) -> Iterator[str]:
        def leaf(value: float) -> _Choice:
            return _Choice("", self.sql.number(value))

        def split(node: int, *below: _Choice) -> _Choice:
            column, test = int(model.column[node]), model.test[node]
            if isinstance(test, list):
                slots = {code + FIRST_CODE for code in test}
                tests = self._among(column, slots), self._among(column, slots, holds=False)
            else:
                tests = self._sides(column, test, model.missing_left[node])
            return _either(list(zip(tests, below, strict=True)))

        yield self.sql.number(model.start[output])
        for root in model.roots[output :: len(model.start)].tolist():
            yield from_the_leaves(model, root, leaf, split).sql

    def _tree_lists(self, model: BoostedModel, prefix: str) -> list[str]:
        """Boosted trees as lists that one small expression walks.

        DuckDB plans each branch of a CASE slowly and gives it buffers of its own, so a blend written that way
        would take minutes to start.
        """
        places: dict[str, int] = {}
        marked: dict[tuple[int, ...], int] = {}
        rights: list[int] = []
        by_split = []
        for column, test, is_left in zip(model.column.tolist(), model.test, model.missing_left, strict=True):
            value = f"COALESCE({self.alias(column)}, {'-' if is_left else ''}1e308)"
            place = places.setdefault(value, len(places) + 1)
            if not isinstance(test, list):
                by_split.append((place, min(test, 1e300), -1))
                continue
            if (column, *test) not in marked:
                marked[column, *test] = len(rights)
                left = {code + FIRST_CODE for code in test}
                slots = len(self.features[column].categories or ()) + FIRST_CODE - 1
                rights += [int(slot not in left) for slot in range(1, slots + 1)]
            by_split.append((place, 0, marked[column, *test]))
        lists = {
            "row": f"CAST([{', '.join(places)}] AS DOUBLE[])",
            "places": _list((split[0] for split in by_split), "INTEGER"),
            "thresholds": _list((split[1] for split in by_split), "DOUBLE"),
            "starts": _list((split[2] for split in by_split), "INTEGER"),
            "rights": _list(rights, "BOOLEAN"),
            "children": _nodes(np.column_stack([model.left, model.right]).ravel()),
            "leaves": _list(model.leaves.tolist(), "DOUBLE"),
        }
        sums = []
        for output in range(len(model.start)):
            roots = model.roots[output :: len(model.start)]
            lists[f"roots{output + 1}"] = _nodes(roots)
            levels = f"[{prefix}roots{output + 1}{', []' * _depth(model, roots)}]"
            step = f"LIST_TRANSFORM(nodes, LAMBDA n: {_STEP.format(p=prefix)})"
            reached = f"LIST_REDUCE({levels}, LAMBDA nodes, _: {step})"
            sums.append(f"COALESCE(LIST_SUM(LIST_TRANSFORM({reached}, LAMBDA n: {prefix}leaves[-n])), 0)")
        self.lists |= {prefix + name: sql for name, sql in lists.items()}
        return [
            summed([self.sql.number(start), total]) for start, total in zip(model.start, sums, strict=True)
        ]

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

    def additive(self, model: AdditiveModel, output: int) -> Iterator[str]:
        yield self.sql.number(model.intercept[output])
        for curve in model.curves:
            yield self.curve(curve, [self.sql.number(effect[output]) for effect in curve.effects])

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


def _depth(model: BoostedModel, nodes: Ints) -> int:
    depth = 0
    while len(splits := nodes[nodes >= 0]):
        nodes, depth = np.concatenate([model.left[splits], model.right[splits]]), depth + 1
    return depth


def _nodes(nodes: Ints) -> str:
    return _list((nodes + (nodes >= 0)).tolist(), "INTEGER")


def _list(numbers: Iterable[float], kind: str) -> str:
    """From one text, which is parsed far more quickly than as many literals."""
    return f"CAST('[{','.join(map(str, numbers))}]' AS {kind}[])"

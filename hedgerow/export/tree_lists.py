"""Boosted trees for DuckDB, as lists that one small expression walks.

DuckDB plans each branch of a CASE slowly and gives it buffers of its own, so a blend written that way would
take minutes to start.
"""

from collections.abc import Callable, Iterable

import numpy as np

from hedgerow.export.inputs import FIRST_CODE
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Ints

# Lists count from 1. A node n above 0 is a split, and one below 0 is leaf -n.
_STEP = (
    "CASE WHEN n < 0 THEN n ELSE {p}children[2 * n - 1 + CAST(CASE WHEN {p}starts[n] < 0 "
    "THEN {p}row[{p}places[n]] > {p}thresholds[n] "
    "ELSE {p}rights[{p}starts[n] + CAST({p}row[{p}places[n]] AS INTEGER)] END AS INTEGER)] END"
)


def tree_lists(
    model: BoostedModel, prefix: str, alias: Callable[[int], str], slots: Callable[[int], int]
) -> tuple[dict[str, str], list[str]]:
    """The lists by their aliases, and each output's sum of leaves. `slots` counts a category column's."""
    places: dict[str, int] = {}
    marked: dict[tuple[int, ...], int] = {}
    rights: list[int] = []
    by_split = []
    for column, test, is_left in zip(model.column.tolist(), model.test, model.missing_left, strict=True):
        value = f"COALESCE({alias(column)}, {'-' if is_left else ''}1e308)"
        place = places.setdefault(value, len(places) + 1)
        if not isinstance(test, list):
            by_split.append((place, min(test, 1e300), -1))
            continue
        if (column, *test) not in marked:
            marked[column, *test] = len(rights)
            left = {code + FIRST_CODE for code in test}
            rights += [int(slot not in left) for slot in range(1, slots(column) + 1)]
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
    return {prefix + name: sql for name, sql in lists.items()}, sums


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

"""The splits of trees, as both SQL and ONNX write them."""

from collections.abc import Callable
from typing import TypeVar

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.trees.tree import Branch, Node

T = TypeVar("T")
MISSING, UNKNOWN, FIRST_CODE = 1, 2, 3
"""A category's slot, which is never NULL and counts from 1 as SQL's strings do."""


def slots_taken(node: Node, branch: Branch, n_categories: int) -> set[int]:
    """Those that go down one branch of a split on a category."""
    codes = set(branch.categories)
    if branch.other:
        codes |= set(range(n_categories)) - {code for one in node.branches for code in one.categories}
    slots = {code + FIRST_CODE for code in codes}
    return slots | {slot for slot, taken in ((MISSING, branch.missing), (UNKNOWN, branch.other)) if taken}


def from_the_leaves(
    model: BoostedModel, root: int, leaf: Callable[[float], T], split: Callable[[int, T, T], T]
) -> T:
    """One tree, built without recursion. `split` takes a split's number and its two built sides."""
    order, built = [root], dict[int, T]()
    for node in order:
        order += [int(model.left[node]), int(model.right[node])] if node >= 0 else []
    for node in reversed(order):
        if node < 0:
            built[node] = leaf(model.leaves[~node])
        else:
            built[node] = split(node, built.pop(int(model.left[node])), built.pop(int(model.right[node])))
    return built[root]

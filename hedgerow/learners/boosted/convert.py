"""From LightGBM's text dump to our arrays."""

import functools
import itertools
import math
import re

import numpy as np

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Floats, Ints, LinkName

_DIGITS = 9
# The bits of LightGBM's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _SAW_MISSING = 1, 2, 8


def from_dump(
    dump: str, link: LinkName, n_columns: int, n_outputs: int, centre: float, unit: float
) -> BoostedModel:
    """The model whose scores are `centre` plus `unit` times the booster's."""
    lines: dict[str, list[str]] = {}
    for name, text in re.findall(r"\n(\w+)=(.*)", dump[: dump.index("\nend of trees")]):
        lines.setdefault(name, []).append(text)

    def floats(name: str) -> Floats:
        return np.fromstring(" ".join(filter(None, lines.get(name, ()))), sep=" ")

    def ints(name: str) -> Ints:
        return np.fromstring(" ".join(filter(None, lines.get(name, ()))), dtype=np.int64, sep=" ")

    def rounded(name: str) -> Floats:
        return np.round(floats(name) * unit, _DIGITS - math.ceil(math.log10(unit)))

    n_leaves = ints("num_leaves")
    first_leaf = np.cumsum(n_leaves) - n_leaves
    first_split = first_leaf - np.arange(len(n_leaves))
    tree = np.repeat(np.arange(len(n_leaves)), n_leaves - 1)

    def nodes(name: str) -> Ints:
        local = ints(name)
        return np.where(local >= 0, local + first_split[tree], local - first_leaf[tree])

    kind = ints("decision_type")
    threshold = np.nan_to_num(floats("threshold"))
    is_category = kind & _CATEGORICAL > 0
    test: list[float | list[int]] = threshold.tolist()
    sets = _category_sets(lines.get("cat_boundaries", []), lines.get("cat_threshold", []))
    # Each tree numbers its sets in the order of its splits.
    for split, codes in zip(np.flatnonzero(is_category), sets, strict=True):
        test[split] = codes
    return BoostedModel(
        link=link,
        n_columns=n_columns,
        start=np.full(n_outputs, centre),
        roots=np.where(n_leaves > 1, first_split, ~first_leaf),
        column=ints("split_feature"),
        test=test,
        # Where no fitted value was missing, LightGBM reads a missing one as 0.
        missing_left=~is_category & np.where(kind & _SAW_MISSING, kind & _DEFAULT_LEFT > 0, threshold >= 0),
        left=nodes("left_child"),
        right=nodes("right_child"),
        expected=rounded("internal_value"),
        leaves=rounded("leaf_value"),
    )


def _category_sets(boundaries: list[str], bitsets: list[str]) -> list[list[int]]:
    @functools.cache
    def codes(*words: str) -> list[int]:
        return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view("u1"), bitorder="little")).tolist()

    sets: list[list[int]] = []
    for bounds, bits in zip(boundaries, bitsets, strict=True):
        words, ends = bits.split(), [int(end) for end in bounds.split()]
        sets += (codes(*words[begin:end]) for begin, end in itertools.pairwise(ends))
    return sets

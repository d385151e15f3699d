"""A sum of binary trees, as plain arrays."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from hedgerow.learners.boosted.sweep import Sweep, plan_sweep, sweep_leaves
from hedgerow.learners.boosted.walk import Routes, add_contributions, add_leaves, apply_link
from hedgerow.learners.interface import Flags, Floats, Ints, LinkName

_FEWEST_TO_SWEEP = 1_000
"""Fewer rows would not repay its planning."""


@dataclass(frozen=True, eq=False)
class BoostedModel:
    """Each output's score is its `start` plus one leaf from each of its trees, and `link` maps the scores.

    Tree t belongs to output ``t % len(start)``. A node n is split n if n >= 0, and otherwise leaf ``~n``.
    """

    link: LinkName
    n_columns: int
    start: Floats
    roots: Ints
    """Each tree's first node."""
    column: Ints
    """By split, as are the next five."""
    test: list[float | list[int]]
    """Left go the numbers at or below a threshold, or the categories whose codes are listed."""
    missing_left: Flags
    """Never for a category: its missing and unseen values go right."""
    left: Ints
    right: Ints
    expected: Floats
    """The value that the split would have as a leaf."""
    leaves: Floats

    def __post_init__(self) -> None:
        """The compiled walks check no bounds, so a damaged file must stop here."""
        splits = len(self.column)
        by_split = (self.test, self.missing_left, self.left, self.right, self.expected)
        nodes = np.concatenate([self.roots, self.left, self.right])
        if not (
            all(len(values) == splits for values in by_split)
            and len(self.start) > 0 == len(self.roots) % len(self.start)
            and ((self.column >= 0) & (self.column < self.n_columns)).all()
            and np.array_equal(np.sort(nodes), np.arange(-len(self.leaves), splits))
        ):
            raise ValueError("The stored splits do not form trees.")

    @property
    def base_scores(self) -> Floats:
        # Leaf ~n lies n + 1 from the end of the reversed leaves.
        at_roots = np.concatenate([self.expected, self.leaves[::-1]])[self.roots]
        return np.asarray(self.start + at_roots.reshape(-1, len(self.start)).sum(axis=0))

    def predict(self, values: Floats) -> Floats:
        scores = np.tile(self.start, (len(values), 1))
        if len(values) >= _FEWEST_TO_SWEEP and (sweep := self._sweep):
            by_output = np.ascontiguousarray(scores.T)
            sweep_leaves(sweep, self._checked(values, "F").T, by_output)
            scores = np.ascontiguousarray(by_output.T)
        else:
            add_leaves(self._routes, self._checked(values, "C"), scores)
        return apply_link(self.link, scores)

    def contributions(self, values: Floats, output: Ints) -> Floats:
        """In units of the score: each split on a row's path credits its column with the change in value."""
        moved = np.zeros(values.shape)
        own = output if self.link == "softmax" else np.zeros_like(output)
        add_contributions(self._routes, self._checked(values, "C"), own, len(self.start), moved)
        return np.where(output[:, None] == 1, moved, -moved) if self.link == "logit" else moved

    def to_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored["missing_left"] = self.missing_left.astype(np.int64)
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in stored.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            link=stored["link"],
            n_columns=stored["n_columns"],
            start=np.array(stored["start"], dtype=np.float64),
            roots=np.array(stored["roots"], dtype=np.int64),
            column=np.array(stored["column"], dtype=np.int64),
            test=stored["test"],
            missing_left=np.array(stored["missing_left"], dtype=np.bool_),
            left=np.array(stored["left"], dtype=np.int64),
            right=np.array(stored["right"], dtype=np.int64),
            expected=np.array(stored["expected"], dtype=np.float64),
            leaves=np.array(stored["leaves"], dtype=np.float64),
        )

    def _checked(self, values: Floats, layout: Literal["C", "F"]) -> Floats:
        if values.shape[1:] != (self.n_columns,):
            raise ValueError(f"The trees take rows of {self.n_columns} values, not the shape {values.shape}.")
        return np.require(values, np.float64, [layout, "W"])

    @cached_property
    def _listed(self) -> Ints:
        """Two rows: a split, and a category that it lists."""
        listed = [(at, code) for at, test in enumerate(self.test) if isinstance(test, list) for code in test]
        return np.array(listed, dtype=np.int64).reshape(-1, 2).T

    @cached_property
    def _sweep(self) -> Sweep | None:
        return plan_sweep(self._routes, *self._listed)

    @cached_property
    def _routes(self) -> Routes:
        # A number's slots are (missing, present), and a category's (missing or unseen, code 0, code 1, ...).
        slots = np.ones(self.n_columns, dtype=np.int64)
        is_category = np.zeros(len(slots), dtype=np.bool_)
        threshold = np.array([np.inf if isinstance(test, list) else test for test in self.test])
        split, code = self._listed
        is_category[self.column[split]] = True
        np.maximum.at(slots, self.column[split], code + 1)
        width = slots[self.column] + 1
        offset = np.cumsum(width) - width
        slot_right = np.repeat(is_category[self.column], width)
        slot_right[offset] = ~self.missing_left
        slot_right[offset[split] + code + 1] = False
        return Routes(
            roots=self.roots,
            column=self.column.astype(np.uint32),
            threshold=threshold,
            offset=offset.astype(np.uint64),
            slot_right=slot_right,
            children=np.column_stack([self.left, self.right]).astype(np.int32).ravel(),
            n_codes=np.where(is_category, slots, 0),
            expected=self.expected,
            leaves=self.leaves,
        )

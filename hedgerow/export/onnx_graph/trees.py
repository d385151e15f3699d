"""Trees as one TreeEnsemble operator."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from onnx import numpy_helper

from hedgerow.export.inputs import FIRST_CODE, MISSING
from hedgerow.export.onnx_graph.graph import ML, Value

_AT_MOST, _MEMBER = 0, 6
_ABOVE_ALL = 1e300


class _Split(NamedTuple):
    column: int
    mode: int
    threshold: float
    missing_left: bool
    left: int
    right: int


def as_slots(codes: Value) -> Value:
    """A category's codes as `among` takes them: whole numbers above 0, with one for missing."""
    return codes.op("IsNaN").choose(MISSING, codes + FIRST_CODE)


class Forest:
    """Built from the leaves up. A node n is split n if n >= 0, and otherwise leaf ``~n``."""

    def __init__(self) -> None:
        self._splits: list[_Split] = []
        self._members: list[float] = []
        self._leaves: list[tuple[int, float]] = []

    def leaf(self, value: float, output: int = 0) -> int:
        self._leaves.append((output, value))
        return ~(len(self._leaves) - 1)

    def at_most(self, column: int, threshold: float | None, missing_left: bool, left: int, right: int) -> int:
        bound = _ABOVE_ALL if threshold is None else threshold
        self._splits.append(_Split(column, _AT_MOST, bound, missing_left, left, right))
        return len(self._splits) - 1

    def among(self, column: int, slots: Collection[int], left: int, right: int) -> int:
        if not slots:
            return right
        self._members += [*sorted(slots), np.nan]
        self._splits.append(_Split(column, _MEMBER, 0.0, False, left, right))
        return len(self._splits) - 1

    def sums(self, roots: Sequence[int], values: Value, outputs: int = 1) -> Value:
        """Rows by outputs: the leaves that each row reaches, added up."""
        # A root must be a split.
        roots = [root if root >= 0 else self.at_most(0, None, True, root, self.leaf(0)) for root in roots]
        column, mode, threshold, missing_left, left, right = map(np.array, zip(*self._splits, strict=True))
        output, value = zip(*self._leaves, strict=True)
        return values.op(
            "TreeEnsemble",
            domain=ML,
            n_targets=outputs,
            tree_roots=roots,
            nodes_featureids=column.tolist(),
            nodes_modes=numpy_helper.from_array(mode.astype(np.uint8)),
            nodes_splits=numpy_helper.from_array(threshold.astype(np.float64)),
            nodes_missing_value_tracks_true=missing_left.astype(int).tolist(),
            nodes_truenodeids=np.maximum(left, ~left).tolist(),
            nodes_trueleafs=(left < 0).astype(int).tolist(),
            nodes_falsenodeids=np.maximum(right, ~right).tolist(),
            nodes_falseleafs=(right < 0).astype(int).tolist(),
            membership_values=numpy_helper.from_array(np.array(self._members)) if self._members else None,
            leaf_targetids=output,
            leaf_weights=numpy_helper.from_array(np.array(value, np.float64)),
        )

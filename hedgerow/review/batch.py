"""Whether a batch that is to be scored is broken. Unlike a delivery, it may be chosen or made up."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.features.few_keys import FEWEST_JUDGED
from hedgerow.holdout.hashing import row_digests, value_digests
from hedgerow.review.feed import Break, UsualRows, spread_over
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.problem import Input


class UsualBatch:
    """The fitted rows, oldest first. Related tables are checked by their own rows, and not here."""

    def __init__(self, rows: pd.DataFrame, inputs: Sequence[Input], contract: Contract) -> None:
        related = {name for table in contract.related.values() for name in table.features}
        self._rows = rows
        self._inputs = [
            one for one in contract.steady(inputs) if one.name in rows and one.name not in related
        ]
        self._raw = [one.name for one in self._inputs if one.name not in contract.derived]

    def breaks(self, batch: pd.DataFrame, which: str, total: int = 0) -> list[Break]:
        found = [one for one in self._all.breaks(batch, which, total) if one.is_clear or not one.is_stuck]
        if not found or self.is_sweep(batch):
            return []
        if len(alike := self._of_the_same_segment(batch)) in range(FEWEST_JUDGED, len(self._rows)):
            still = {one.column for one in UsualRows(alike, self._inputs).breaks(batch, which, total)}
            found = [one for one in found if one.column in still]
        return [one._replace(is_clear=one.is_clear and len(batch) >= FEWEST_JUDGED) for one in found]

    def is_sweep(self, batch: pd.DataFrame) -> bool:
        """Whether it repeats some rows, each as often, with one column changed, as real rows do not."""
        names = [name for name in self._raw if name in batch and batch[name].notna().any()]
        size = min(len(batch), len(self._rows))
        sides = [rows.iloc[spread_over(len(rows), size)] for rows in (batch, self._rows)]
        for swept in (name for name in names if batch[name].nunique() > 1):
            others = [name for name in names if name != swept]
            ours, usual = (len(np.unique(row_digests(rows, others))) for rows in sides)
            if ours <= usual / 3:
                repeats = np.unique(row_digests(batch, others), return_counts=True)[1]
                if np.ptp(repeats) == 0 or not (repeats % batch[swept].nunique()).any():
                    return True
        return False

    @cached_property
    def _all(self) -> UsualRows:
        return UsualRows(self._rows, self._inputs)

    def _of_the_same_segment(self, batch: pd.DataFrame) -> pd.DataFrame:
        """One branch's customers are held against that branch's."""
        rows = self._rows
        for name in (name for name in self._raw if name in batch and batch[name].notna().all()):
            if batch[name].nunique() == 1:
                rows = rows[value_digests(rows[name]) == value_digests(batch[name].head(1))[0]]
        return rows

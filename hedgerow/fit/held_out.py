"""The winner's held-out predictions, joined to their rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored, scored_rows
from hedgerow.learners.interface import Ints
from hedgerow.model.output_stage import OutputStage
from hedgerow.schemas.problem import Problem
from hedgerow.search.study import joined

_OUTPUTS = r"^output_\d+$"


@dataclass(frozen=True)
class HeldOut:
    rows: pd.DataFrame
    scored: Scored

    @classmethod
    def of(cls, fitted: pd.DataFrame, table: pd.DataFrame, problem: Problem, cutoff: float) -> Self:
        """`fitted` holds the train and validation rows, and `table` is the artifact `held_out`."""
        rows = fitted.take(pd.Index(fitted["_row"]).get_indexer(pd.Index(table["_row"])))
        predicted = np.array(table.filter(regex=_OUTPUTS), dtype=np.float64, order="C")
        return cls(rows, scored_rows(rows, predicted, problem, cutoff))

    def under(self, ruled: "pd.Series[int]") -> Self:
        """`ruled` has the class that a policy rule gives each row, or -1, by `_row`."""
        return replace(
            self, scored=replace(self.scored, ruled=ruled[self.rows["_row"]].to_numpy().astype(np.int64))
        )

    def through(self, stage: OutputStage) -> Self:
        scored = replace(self.scored, predicted=stage.apply(self.scored.predicted), cutoff=stage.cutoff)
        return replace(self, scored=scored)

    def sample(self, most: int, seed: int) -> Self:
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self.rows))[:most]))

    def then(self, later: Self, problem: Problem) -> Self:
        rows, predicted = (
            joined(self.rows, later.rows),
            np.concatenate([self.scored.predicted, later.scored.predicted]),
        )
        return replace(self, rows=rows, scored=scored_rows(rows, predicted, problem, self.scored.cutoff))

    def take(self, kept: Ints) -> Self:
        return replace(self, rows=self.rows.take(kept), scored=self.scored.take(kept))

    @property
    def table(self) -> pd.DataFrame:
        outputs = pd.DataFrame(self.scored.predicted).add_prefix("output_")
        return pd.concat([self.rows[["_key", "_row"]].reset_index(drop=True), outputs], axis=1)

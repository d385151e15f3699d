"""Watching rows as they are scored: for a broken feed, and for the log."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.errors import HedgerowError, InputError
from hedgerow.learners.interface import Floats
from hedgerow.monitoring.baseline import Baseline, usual_rows
from hedgerow.monitoring.log import BatchWriter
from hedgerow.review.feed import MOST_ROWS, UsualRows, broken_feed
from hedgerow.schemas.run import RunRecord
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.scorer import Scorer
from hedgerow.text import counted
from hedgerow.workspace.workspace import Workspace

DISTRUST = "Do not rely on these scores until the source has been checked."


class Watch:
    def __init__(
        self, workspace: Workspace, record: RunRecord, scorer: Scorer, source: str, logs: bool
    ) -> None:
        self._workspace, self._record, self._scorer = workspace, record, scorer
        # A URL's folders and query may hold secrets.
        self._source, self._logs = PurePosixPath(source.partition("?")[0]).name, logs
        self._writer: BatchWriter | None = None
        self._sample: list[pd.DataFrame] = []
        self._every, self._is_new = 1, False
        self._held: set[str] = set()
        contract = scorer.contract
        keys = (name for table in contract.related.values() for name in table.key)
        logged = (contract.moment, contract.group, contract.weight, *keys)
        scorer.also = [name for name in logged if name and logs]
        scorer.watch = self._see

    @classmethod
    def of(cls, chosen: ChosenModel, scorer: Scorer, source: str, logs: bool) -> Self | None:
        """None for a model's file, which has neither training rows nor a workspace."""
        if chosen.job and chosen.record:
            return cls(Workspace(chosen.job.workspace), chosen.record, scorer, source, logs)
        if logs:
            raise InputError(f"--record logs to a workspace, and {chosen.path} is one model. Give its spec.")
        return None

    def over(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The scorer's chunks. The log is committed as they end, so no output is ever there without it."""
        with ExitStack() as stack:
            if self._logs:
                Baseline(self._workspace, self._record.run).keep(self._record)
                model, contract = self._scorer.model, self._scorer.contract
                writer = BatchWriter(self._workspace, model, contract, self._record.run, self._source)
                self._writer = stack.enter_context(writer)
            yield from chunks
            self._is_new = self._writer is not None and self._writer.commit()

    def notes(self) -> Iterator[str]:
        contract = self._scorer.contract
        if not self._logs or not self._scorer.rows:
            return
        yield "Recorded for `hedgerow monitor`." if self._is_new else "These scores were already recorded."
        if contract.id not in self._held and not contract.row_key:
            lack = f'there is no "{contract.id}" column' if contract.id else "the spec has no data.id"
            yield f"Outcomes cannot be matched to them, since {lack}."
        if contract.moment and contract.moment not in self._held:
            yield f'There is no "{contract.moment}" column, so they count as one batch and not by month.'

    def warnings(self) -> Iterator[str]:
        if not self._sample:
            return
        problem = self._scorer.model.problem
        watched = self._scorer.contract.steady(problem.inputs)
        try:
            usual = UsualRows(usual_rows(self._workspace, self._record, problem), watched)
        except HedgerowError as error:
            yield f"These rows were not checked for a broken feed. {error}"
            return
        rows = self._scorer.rows
        breaks = usual.breaks(pd.concat(self._sample), f"the {counted(rows, 'row')} scored", rows)
        yield from (finding.message for finding in broken_feed(breaks, DISTRUST))

    def _see(self, rows: pd.DataFrame, outputs: Floats) -> None:
        self._held |= set(rows.columns)
        if self._scorer.contract.where:  # The model never speaks for other rows, so they are no drift.
            from hedgerow.features.derived import OUTSIDE

            is_within = (rows["_problem"] != OUTSIDE).to_numpy()
            rows, outputs = rows[is_within], outputs[is_within]
        if self._writer:
            self._writer.add(rows, outputs)
        self._sample.append(rows[np.asarray(rows.index) % self._every == 0])
        # The table's length is not known, so the sample is thinned as it grows.
        while sum(map(len, self._sample)) > 2 * MOST_ROWS:
            self._every *= 2
            self._sample = [part[np.asarray(part.index) % self._every == 0] for part in self._sample]

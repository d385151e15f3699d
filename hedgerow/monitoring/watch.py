"""Watching rows as they are scored: for a broken feed, and for the log."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.errors import BrokenBatchError, HedgerowError, InputError
from hedgerow.learners.interface import Floats
from hedgerow.monitoring.alerts import unscored
from hedgerow.monitoring.baseline import Baseline
from hedgerow.monitoring.guard import Guard
from hedgerow.monitoring.log import BatchWriter
from hedgerow.review.feed import MOST_ROWS, broken_feed
from hedgerow.review.symptoms import LEAST_VALUES
from hedgerow.schemas.findings import Finding
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.scorer import Scorer
from hedgerow.workspace.workspace import Workspace

DISTRUST = "Do not rely on these scores until the source has been checked."
_REFUSED = (
    "Nothing was scored. Correct the source or, if the change is real, score it with `hedgerow predict "
    "--force` (in Python, force=True)."
)


class Doubt(str):
    """A line about scores that were written, which somebody should read before they are used."""


class Watch:
    def __init__(self, guard: Guard, scorer: Scorer, source: str, logs: bool, force: bool = False) -> None:
        """`force` lets a broken batch through, with a warning."""
        self._guard, self._scorer, self._force = guard, scorer, force
        # A URL's folders and query may hold secrets.
        self._source, self._logs = PurePosixPath(source.partition("?")[0]).name, logs
        self._writer: BatchWriter | None = None
        self._sample: list[pd.DataFrame] = []
        self._every, self._is_new = 1, False
        self._held: set[str] = set()
        self._warnings: list[str] = []
        contract = scorer.contract
        logged = (
            contract.group,
            contract.weight,
            *contract.joined_by,
            *contract.raw_columns(contract.inputs),
        )
        scorer.also = [name for name in logged if name and logs]
        scorer.watch = self._see

    @classmethod
    def of(
        cls, chosen: ChosenModel, scorer: Scorer, source: str, logs: bool, force: bool = False
    ) -> Self | None:
        """None for a model's file, which has neither training rows nor a workspace."""
        if chosen.job and chosen.record:
            return cls(Guard(chosen), scorer, source, logs, force)
        if logs:
            raise InputError(f"--record logs to a workspace, and {chosen.path} is one model. Give its spec.")
        return None

    def over(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The scorer's chunks. The batch is judged and logged as they end, before any output is in place."""
        with ExitStack() as stack:
            if self._logs:
                workspace, record = Workspace(self._guard.root), self._guard.record
                Baseline(workspace, record.run).keep(record)
                model, contract, level = self._scorer.model, self._scorer.contract, self._scorer.interval
                writer = BatchWriter(workspace, model, contract, record.run, self._source, level)
                self._writer = stack.enter_context(writer)
            yield from chunks
            forced = self._judge()
            self._is_new = self._writer is not None and self._writer.commit(forced)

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

    def warnings(self) -> list[str]:
        return self._warnings

    def doubts(self) -> Iterator[Doubt]:
        """For a schedule, where nobody reads the notes."""
        lost = (alert.message for alert in unscored(self._scorer.problems, self._scorer.rows))
        return (Doubt(f"{self._source}: {message}") for message in (*self._warnings, *lost))

    def _judge(self) -> Finding | None:
        """Refuses a batch that is clearly broken or, if it is forced, gives what is wrong with it."""
        if sum(map(len, self._sample)) < LEAST_VALUES:
            return None
        scorer = self._scorer
        try:
            breaks = self._guard.breaks(pd.concat(self._sample), scorer.rows, scorer.maker.tables_read)
        except HedgerowError as error:
            self._warnings.append(f"These rows were not checked for a broken feed. {error}")
            return None
        is_broken = any(one.is_clear for one in breaks)
        if is_broken and not self._force:
            place = f"{self._source}: " if self._source else ""
            raise BrokenBatchError(place + next(broken_feed(breaks, _REFUSED)).message)
        finding = next(broken_feed(breaks, DISTRUST), None)
        self._warnings += [finding.message] if finding else []
        return finding if is_broken else None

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

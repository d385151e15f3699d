"""What a run was fed, against which each batch is tried before its scores are given out."""

from collections.abc import Mapping
from functools import cached_property

import pandas as pd

from hedgerow.features.event_table import Events
from hedgerow.features.few_keys import FEWEST_JUDGED
from hedgerow.model.outputs import columns_read
from hedgerow.monitoring.baseline import usual_rows
from hedgerow.review.batch import UsualBatch
from hedgerow.review.feed import Break
from hedgerow.review.related_feed import UsualHistory
from hedgerow.schemas.handles import piece_names
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.text import counted
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.workspace import Workspace


class Guard:
    """It reads the run's files once, when they are first needed."""

    def __init__(self, chosen: ChosenModel) -> None:
        assert chosen.job and chosen.record
        self.root, self.record = chosen.job.workspace, chosen.record
        self._model, self._contract = chosen.model, chosen.contract
        self._needed = chosen.contract.needs(columns_read(chosen.model))

    def breaks(self, sample: pd.DataFrame, total: int, tables_read: Mapping[str, Events]) -> list[Break]:
        """`sample` is of `total` rows. Raises HedgerowError if the run's files are damaged."""
        which = f"the {counted(total, 'row')} to score"
        # Columns that are only logged decide no score.
        found = self._usual.breaks(sample[[name for name in self._needed if name in sample]], which, total)
        if moment := tables_read and self._contract.moment:
            sample = sample[sample[moment].notna()] if moment in sample else sample
        for name, events in tables_read.items():
            # So few rows are never refused, and are not worth a pass through the run's whole table.
            if total >= FEWEST_JUDGED or not events.is_narrowed:
                found += self._histories[name].breaks(events, sample, which)
        return found

    @cached_property
    def _usual(self) -> UsualBatch:
        problem = self._model.problem
        return UsualBatch(
            usual_rows(Workspace(self.root), self.record, problem), problem.inputs, self._contract
        )

    @cached_property
    def _histories(self) -> dict[str, UsualHistory]:
        workspace, contract = Workspace(self.root), self._contract
        rows = read_frame(workspace.artifact(self.record, "rows"), contract.joined_by)
        rows = rows.sort_values(contract.moment) if contract.moment else rows
        histories = {}
        for name, table in contract.related.items():
            if table.features.keys() & set(self._needed):
                pieces = piece_names(f"{name}.events", self.record.digests) or [f"{name}.events"]
                events = Events.stored(
                    [workspace.artifact(self.record, one).path for one in pieces], table, contract
                )
                histories[name] = UsualHistory(name, events, rows, table.columns_read(self._needed))
        return histories

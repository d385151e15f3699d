"""What came of the scored rows, by key and date, where the spec makes its labels from events."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hedgerow.events.log import complete_until, read_log
from hedgerow.events.outcomes import Outcome
from hedgerow.features.derived import typed
from hedgerow.features.related import read_related
from hedgerow.monitoring.baseline import Promise
from hedgerow.monitoring.log import Batch
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.schemas.job import Job


def outcomes_from_events(job: Job, promise: Promise, batches: Sequence[Batch]) -> Outcomes:
    data, contract = job.spec.data, promise.contract
    assert data.outcome and contract.moment
    name = data.outcome.of
    events = read_related(name, data.related[name], job.folder)
    outcome = Outcome.of(data.outcome, events.columns)
    log = read_log(name, events, data, contract, outcome.reads)
    until = data.complete_until or complete_until(log)
    scored = pd.concat(
        [batch.keys(list(log.table.key), contract.moment) for batch in batches], ignore_index=True
    )
    labels = pd.Series(
        typed(outcome.labels(log, scored, contract.moment, until), contract.columns[contract.target]).values
    )
    # A row without an id might be one that the model was fitted on.
    is_known = (labels.notna() & scored["_key"].notna()).to_numpy()
    rows = pd.DataFrame({"id": scored["_key"], "outcome": labels, "weight": np.nan})[is_known]
    places = np.where(is_known, is_known.cumsum() - 1, -1)
    return Outcomes(
        rows.reset_index(drop=True), pd.Timestamp(until), is_source=True, unreadable=0, places=places
    )

"""The log as one narrow table: each prediction once, with its period and what came of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.holdout.hashing import text_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags
from hedgerow.monitoring.log import Batch
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.schemas.fields import Span

_NARROW = ("id", "as_of", "prediction_key", "group_key", "weight", "exposure")


def read_entries(batches: Sequence[Batch], outcomes: Outcomes | None, wait: Span | None) -> pd.DataFrame:
    """The batches' rows in order. `outcome` is a position in `outcomes.rows`, or -1."""
    entries: pd.DataFrame = pa.concat_tables([batch.read(_NARROW) for batch in batches]).to_pandas()
    entries["batch"] = np.repeat(np.arange(len(batches), dtype=np.int32), [batch.rows for batch in batches])
    entries["repeat"] = _repeats(entries, batches)
    del entries["prediction_key"]
    if outcomes and outcomes.places is not None:
        entries["outcome"] = outcomes.places
    else:
        entries["outcome"] = positions(entries["id"], outcomes.rows["id"]) if outcomes else -1
    entries["immature"] = False
    if wait and entries["as_of"].notna().any():
        entries["immature"] = entries["as_of"] + wait > _known_until(entries["as_of"].max(), outcomes)
    return entries


def _repeats(entries: pd.DataFrame, batches: Sequence[Batch]) -> Flags:
    """A dated row that a model scores again may have been corrected, so the later score stands."""
    own = entries["prediction_key"].to_numpy()
    keys = pd.Series(own ^ text_digests(batch.about.model for batch in batches)[entries["batch"].to_numpy()])
    is_dated, repeats = entries["as_of"].notna().to_numpy(), np.zeros(len(entries), dtype=bool)
    repeats[is_dated] = keys[is_dated].duplicated(keep="last")
    repeats[~is_dated] = keys[~is_dated].duplicated(keep="first")
    return np.asarray(repeats & (own != 0))


def _known_until(scored: pd.Timestamp, outcomes: Outcomes | None) -> pd.Timestamp:
    """The source is as recent as its latest row. A table of outcomes may hold old rows alone."""
    if outcomes is None or outcomes.latest is None:
        return scored
    return outcomes.latest if outcomes.is_source else max(scored, outcomes.latest)

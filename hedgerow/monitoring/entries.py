"""The log as one narrow table: each prediction once, with its period and what came of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hedgerow.holdout.hashing import text_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags
from hedgerow.monitoring.id_index import repeated
from hedgerow.monitoring.log import Batch
from hedgerow.monitoring.matching import match
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.schemas.fields import Span

_NARROW = ("id", "as_of", "prediction_key", "group_key", "weight", "exposure")


def read_entries(batches: Sequence[Batch]) -> pd.DataFrame:
    """The batches' rows in order.

    A `repeat` does not count, and is `replaced` if that is because a corrected row came after it.
    """
    entries: pd.DataFrame = pa.concat_tables([batch.read(_NARROW) for batch in batches]).to_pandas(
        split_blocks=True
    )
    entries["batch"] = np.repeat(np.arange(len(batches), dtype=np.int32), [batch.rows for batch in batches])
    entries["repeat"], entries["replaced"] = _repeats(entries, batches)
    del entries["prediction_key"]
    return entries


def with_outcomes(entries: pd.DataFrame, outcomes: Outcomes | None, wait: Span | None) -> pd.DataFrame:
    """`outcome` is a position in `outcomes.rows`, or -1."""
    entries = entries.assign(outcome=match(entries, outcomes) if outcomes else -1, immature=False)
    if wait and entries["as_of"].notna().any():
        is_from_source = outcomes is not None and outcomes.is_source
        until = outcomes.latest if outcomes and is_from_source and outcomes.latest else entries["as_of"].max()
        # The source may hold an outcome before it has settled. One that is handed over is taken as final.
        entries["immature"] = (entries["as_of"] + wait > until) & (is_from_source | (entries["outcome"] < 0))
    return entries


def _repeats(entries: pd.DataFrame, batches: Sequence[Batch]) -> tuple[Flags, Flags]:
    """A row's live score is the one that was acted on: that of the first model to score it soundly."""
    number, own = entries["batch"].to_numpy(), entries["prediction_key"].to_numpy()
    is_dated, is_named = entries["as_of"].notna().to_numpy(), own != 0
    repeats, replaced = np.zeros((2, len(entries)), dtype=bool)
    again = np.flatnonzero(is_dated & is_named & repeated(own))
    if not len(again) and (is_dated & is_named).all():
        return repeats, replaced
    models = text_digests(batch.about.model for batch in batches)[number]
    outputs = np.concatenate([batch.column("output_0", np.nan) for batch in batches])
    is_void = np.isnan(outputs) | np.array([batch.fault is not None for batch in batches])[number]

    # With a date, the same model's later score is of a corrected row.
    rows = pd.DataFrame({"key": own[again], "model": models[again], "void": is_void[again]}, again)
    rows = rows[~rows["void"] | rows.groupby("key")["void"].transform("all")]
    rows = rows[rows["model"] == rows.groupby("key")["model"].transform("first")]
    standing = rows.index[~rows["key"].duplicated(keep="last")].to_numpy()
    successor = standing[pd.Index(own[standing]).get_indexer(pd.Index(own[again]))]
    repeats[again] = again != successor
    has_changed = ~np.isclose(outputs[again], outputs[successor], equal_nan=True)
    replaced[again] = (again < successor) & (has_changed | (is_void[again] & ~is_void[successor]))

    # Without one, other values make another prediction, unless the first came in a broken batch.
    sound = np.flatnonzero(~is_dated & is_named & ~is_void)[::-1]
    if len(void := np.flatnonzero(~is_dated & is_named & is_void)) and len(sound):
        found = positions(entries["id"].iloc[void], entries["id"].iloc[sound])
        repeats[void] = replaced[void] = (found >= 0) & (sound[found] > void)
    left = np.flatnonzero(~is_dated & is_named & ~repeats)
    left = left[repeated(own[left])]
    repeats[left] = pd.Series(own[left] ^ models[left]).duplicated().to_numpy()
    if len({batch.about.model for batch in batches}) > 1 and not (is_dated & is_named).all():
        _mark_rescored(batches, np.flatnonzero(~is_dated & is_named & ~repeats), models, ~is_named, repeats)
    return repeats, replaced


def _mark_rescored(
    batches: Sequence[Batch], undated: np.ndarray, models: np.ndarray, is_nameless: Flags, repeats: Flags
) -> None:
    """What a later model scored again: undated rows by id and values, and those with no id by whole batch."""
    keys = [batch.column("delivery_key", np.uint64(0)) for batch in batches]
    delivered = np.concatenate(keys)[undated]
    first = pd.Series(models[undated]).groupby(delivered).transform("first").to_numpy()
    repeats[undated] = (delivered != 0) & (models[undated] != first)
    start, contents = 0, set[int]()
    for own in keys:
        rows, content = slice(start, start := start + len(own)), int(own.sum(dtype=np.uint64))
        if content and content in contents:
            repeats[rows] |= is_nameless[rows]
        contents.add(content)

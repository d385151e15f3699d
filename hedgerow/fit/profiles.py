"""Each column of the training rows at a glance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hedgerow.evaluation.grouping import spell_value
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.schemas.diagnosis import ColumnProfile
from hedgerow.text import counted, percent, spell_number

_BARS = 16
_MOST_COLUMNS = 150


def profiles(train: pd.DataFrame, names: list[str]) -> Iterator[ColumnProfile]:
    for name in names[:_MOST_COLUMNS] if len(train) else ():
        present = train[name].dropna()
        counts, summary = _shape(present) if len(present) else (np.zeros(0), "")
        heights = np.ceil(100 * counts / counts.max(initial=1)).astype(np.int64).tolist()
        yield ColumnProfile(
            column=name, missing=1 - len(present) / len(train), heights=heights, summary=summary
        )


def _shape(values: pd.Series) -> tuple[np.ndarray, str]:
    if pd.api.types.is_datetime64_any_dtype(values):
        ends = f"{spell_value(values.min().floor('D'))} to {spell_value(values.max().floor('D'))}"
        return _histogram(values.astype("int64").to_numpy(np.float64)), ends
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        low, middle, high = map(_short, values.quantile([0, 0.5, 1], interpolation="lower"))
        return _histogram(values.to_numpy(np.float64)), f"{low} to {high}, median {middle}"
    counts = values.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    top, summary = counts.index[0], counted(len(counts), "value")
    if values.dtype != "str":  # Free text may name a person.
        name = top if isinstance(top, str) else BOOLEAN_NAMES[bool(top)]
        summary += f", {percent(counts.iloc[0] / len(values))} {name[:40]}{'...' * (len(name) > 40)}"
    return counts.to_numpy()[:_BARS], summary


def _histogram(values: np.ndarray) -> np.ndarray:
    """A bar for each of a few values. Otherwise the outer 1% at each end count in the outer bars."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _BARS:
        return counts
    low, high = np.quantile(values, [0.01, 0.99])
    places = (np.clip(values, low, high) - low) / ((high - low) or 1)
    return np.bincount(np.minimum(places * _BARS, _BARS - 1).astype(np.int64), minlength=_BARS)


def _short(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1_000 else spell_number(value)

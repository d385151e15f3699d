"""Chooses a related table's windows, categories and features, from what the training rows knew of it."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from hedgerow.features.timeline import Timeline
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Aggregate, Statistic
from hedgerow.schemas.fields import usual_length, window_length

MOST_FEATURES = 200
_LADDER = ("1m", "10m", "1h", "3h", "1d", "7d", "30d", "90d", "365d", "1095d")
_MOST_WINDOWS, _FEWEST_WINDOWS = 5, 3
_MOST_SHARES, _LEAST_SHARE = 5, 0.01
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key))$|[a-z](Id|ID)$")
_FIRST_TO_GO: tuple[Statistic, ...] = ("min", "mean_vs_usual", "max", "sum", "share", "mean", "latest")


def choose_windows(timeline: Timeline, seen: Ints) -> tuple[str, ...]:
    """From the usual gap between one key's events upwards, while the history is longer still."""
    known, starts = timeline.known[seen], timeline.start(np.arange(len(timeline.keys)))
    gaps = np.diff(known)[~np.isin(seen[1:], starts)]
    span = int(np.ptp(known)) if len(known) else 0
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else span
    shortest = "1d" if timeline.table.daily else _LADDER[0]
    fitting = [window for window in _LADDER if _length(shortest) <= _length(window) < span]
    first = min(sum(_length(window) < usual for window in fitting), max(len(fitting) - _FEWEST_WINDOWS, 0))
    return (*fitting[first : first + _MOST_WINDOWS], "all")


def candidates(name: str, timeline: Timeline, seen: Ints, windows: Sequence[str]) -> dict[str, Aggregate]:
    windows = sorted(dict.fromkeys(windows), key=_length)
    return {f"{name}.{_named(one)}": one for one in _aggregates(timeline, seen, windows)}


def bounded(features: dict[str, Aggregate]) -> dict[str, Aggregate]:
    """Every column keeps its plainest features before any keeps its finest."""

    def worth(name: str) -> tuple[bool, int]:
        one = features[name]
        rank = _FIRST_TO_GO.index(one.statistic) if one.statistic in _FIRST_TO_GO else len(_FIRST_TO_GO)
        return one.column is None or (one.window == "all" and rank > _FIRST_TO_GO.index("sum")), rank

    kept = set(sorted(features, key=worth, reverse=True)[:MOST_FEATURES])
    return {name: one for name, one in features.items() if name in kept or one.statistic == "value"}


def _aggregates(timeline: Timeline, seen: Ints, windows: Sequence[str]) -> Iterator[Aggregate]:
    table = timeline.table
    taken = {*table.key.values(), table.time, *table.ignored}
    columns = {name: column for name, column in table.columns.items() if name not in taken}
    if not table.time:
        yield from (Aggregate(statistic="value", column=name) for name in columns)
        return
    recent = [window for window in windows if window != "all"]
    yield from (Aggregate(statistic="count", window=window) for window in windows)
    yield from (Aggregate(statistic="count_vs_usual", window=window) for window in recent)
    yield from (Aggregate(statistic="days_since_first"), Aggregate(statistic="days_since_latest"))
    for name, column in columns.items():
        if column.type in ("date", "time", "text"):
            continue
        values = timeline.column(name)[seen]
        values = values[~np.isnan(values)]
        if column.type == "category":
            counts = np.bincount(values.astype(np.int64), minlength=len(timeline.rows[name].cat.categories))
            labels = timeline.rows[name].cat.categories
            common = np.flatnonzero(counts >= max(_LEAST_SHARE * len(seen), 1)).tolist()
            for code in sorted(common, key=lambda code: (-counts[code], labels[code].lower()))[:_MOST_SHARES]:
                yield from (
                    Aggregate(statistic="share", column=name, window=w, category=labels[code].lower())
                    for w in windows
                )
        elif _numbers_the_rows(name, values):
            continue
        else:
            statistics: tuple[Statistic, ...] = ("sum", "mean", "min", "max")
            for statistic in statistics[: 2 if column.type == "boolean" else None]:
                yield from (Aggregate(statistic=statistic, column=name, window=window) for window in windows)
            yield from (Aggregate(statistic="mean_vs_usual", column=name, window=window) for window in recent)
        yield Aggregate(statistic="latest", column=name)


def _named(one: Aggregate) -> str:
    statistic, _, usual = one.statistic.partition("_vs_")
    is_windowed = statistic in ("count", "sum", "mean", "min", "max", "share")
    words = [one.column, statistic != "value" and statistic, one.category, is_windowed and one.window]
    return "_".join(word for word in (*words, usual and "vs_usual") if word)


def _numbers_the_rows(name: str, values: np.ndarray) -> bool:
    """Amounts this close together would repeat."""
    if not len(values) or (values != np.floor(values)).any():
        return False
    if _NAMED_AS_ID.search(name):
        return True
    return bool(np.ptp(values) < len(values) ** 2 / 30 and np.diff(np.sort(values)).all())


def _length(window: str) -> float:
    length = window_length(window)
    return usual_length(length) / timedelta(microseconds=1) if length else np.inf

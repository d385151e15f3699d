"""Chooses each related table's windows, categories and features, from what the training rows knew of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.aggregates import Lookup
from hedgerow.features.event_ids import numbers_the_rows
from hedgerow.features.known import DAY, timing_findings, with_timing
from hedgerow.features.preparation import table_of
from hedgerow.features.timeline import Timeline, respelled, respelling_advice
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Aggregate, ColumnContract, Contract, RelatedContract, Statistic
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.fields import usual_length, window_length
from hedgerow.schemas.findings import Finding
from hedgerow.tables.names import find, resolve
from hedgerow.text import counted, listed, percent

_MOST_KEYS_TO_LEARN = 1_000
_STEERING = ("monotone", "bins", "reason")
MOST_FEATURES = 200
_LADDER = ("1m", "10m", "1h", "3h", "1d", "7d", "30d", "90d", "365d", "1095d")
_MOST_WINDOWS, _FEWEST_WINDOWS = 5, 3
_MOST_SHARES, _LEAST_SHARE = 5, 0.01
_FIRST_TO_GO: tuple[Statistic, ...] = ("min", "mean_vs_usual", "max", "sum", "share", "mean", "latest")


@dataclass(frozen=True)
class Attached:
    contract: Contract
    """With this table's features."""
    timeline: Timeline
    findings: tuple[Finding, ...]


def attach(
    name: str, events: pd.DataFrame, train: pd.DataFrame, contract: Contract, data: DataSpec
) -> Attached:
    """`train` needs the keys and `as_of` alone."""
    table, asked = contract.related[name], data.related[name]
    findings = []
    outcome = data.is_own_history(name) and find(contract.target, table.columns)
    if outcome and outcome not in table.ignored and not (contract.time and table.known_after):
        table = table.model_copy(update={"ignored": (*table.ignored, outcome)})
        message = (
            f'"{name}" is the main table itself, so its "{outcome}" gives no features: '
            "test rows' labels, and "
            "outcomes not yet known, would reach the model. To use earlier outcomes, set split.time, and "
            f"data.related.{name}.known_after to how long one takes to be known."
        )
        findings.append(Finding(kind="related_target", severity="info", message=message))
    # At first every midnight is taken for a day, so that nothing from a row's own day decides whether it is.
    timeline = Timeline(events, table.model_copy(update={"daily": bool(table.time)}), contract)
    if table.time:
        table = with_timing(table, asked, events, contract, timeline.order[Lookup(timeline, train).seen()])
        findings += timing_findings(name, table, asked, contract)
        is_same = table.daily or not (timeline.column(table.time or "") % DAY == 0).any()
        if not is_same or table.model_copy(update={"daily": True}) != timeline.table:
            del timeline
            timeline = Timeline(events, table, contract)
    timeline.table = table
    lookup = Lookup(timeline, train)
    seen, matched = lookup.seen(), lookup.matched
    windows = asked.windows or (_choose_windows(timeline, seen) if table.time else ())
    offered = _candidates(name, timeline, seen, windows)
    features = _asked_for(name, offered, data, contract)
    if not features:
        message = (
            f'"{name}" gives no features. To use them, add {name} to data.features, or check what is ignored.'
        )
        findings.append(Finding(kind="related_unused", severity="warning", message=message))
    elif len(_bounded(features)) < len(features):
        message = (
            f'"{name}" could give {len(features):,} features, and the plainest {MOST_FEATURES} are used. '
            f"To choose for yourself, set data.related.{name}.windows or ignore."
        )
        findings.append(Finding(kind="related_bounded", severity="info", message=message))
    features = _bounded(features)
    if clash := next((feature for feature in features if find(feature, contract.columns)), None):
        raise InputError(
            f'"{clash}" is both a column and a feature of data.related.{name}. Rename the related table.'
        )
    findings += _matches(name, timeline, train, matched, windows, len(features))

    table = table.model_copy(update={"features": features, "matched": float(matched.mean())})
    columns = {feature: _column(one, table) for feature, one in features.items()}
    # A key with this many values names customers, and a model could only learn them by heart.
    named = [
        key for key in table.key if key in contract.inputs and train[key].nunique() > _MOST_KEYS_TO_LEARN
    ]
    changes = {
        "related": contract.related | {name: table},
        "columns": contract.columns | columns | dict(_steered(name, columns, offered, data, contract)),
        "kept": None if contract.kept is None else (*contract.kept, *features),
        "ignored": (*contract.ignored, *(named if contract.kept is None else ())),
    }
    return Attached(contract.model_copy(update=changes), timeline, tuple(findings))


def _asked_for(
    name: str, offered: dict[str, Aggregate], data: DataSpec, main: Contract
) -> dict[str, Aggregate]:
    def among(names: tuple[str, ...], key: str) -> set[str]:
        own = [one for one in names if table_of(one, data, main.of_source.columns | main.derived) == name]
        return {
            feature
            for one in own
            for feature in (offered if "." not in one else [_feature(one, offered, key, name)])
        }

    kept = among(data.features, "data.features") if data.features else set(offered)
    kept -= among(data.ignore, "data.ignore")
    return {feature: one for feature, one in offered.items() if feature in kept}


def _feature(written: str, offered: dict[str, Aggregate], key: str, name: str) -> str:
    return resolve(written, offered, key, f"data.related.{name}", "feature")


def _column(one: Aggregate, table: RelatedContract) -> ColumnContract:
    theirs = table.columns.get(one.column or "")
    if theirs and one.statistic == "value":
        return ColumnContract(**theirs.model_dump(include={"type", "use", *_STEERING}))
    return ColumnContract(
        type="category" if theirs and (one.statistic, theirs.type) == ("latest", "category") else "number"
    )


def _steered(
    name: str,
    columns: dict[str, ColumnContract],
    offered: dict[str, Aggregate],
    data: DataSpec,
    main: Contract,
) -> Iterator[tuple[str, ColumnContract]]:
    for written, declared in data.columns.items():
        if table_of(written, data, main.of_source.columns | main.derived) == name:
            feature, given = (
                _feature(written, offered, "data.columns", name),
                declared.model_dump(exclude_defaults=True),
            )
            if given.keys() - set(_STEERING):
                raise InputError(
                    f"data.columns.{written} can only have {listed(_STEERING)}, since it is computed. "
                    f"Put types and rules under data.related.{name}.columns."
                )
            if feature in columns:
                yield feature, columns[feature].model_copy(update=given)


def _matches(
    name: str,
    timeline: Timeline,
    train: pd.DataFrame,
    matched: np.ndarray,
    windows: tuple[str, ...],
    count: int,
) -> Iterator[Finding]:
    found = f"{int(matched.sum()):,} of {counted(len(train), 'training row')} ({percent(matched.mean())})"
    if timeline.table.time:
        message = f'{found} found a match in "{name}" that was known in time. '
        message += f"It gives {counted(count, 'feature')}, over {listed(windows)}."
    else:
        message = (
            f'{found} found a match in "{name}". It has no time, so it is joined as it is today: any value '
        )
        message += "that changed after a row's prediction leaks the future."
    if not matched.any():
        message += f" Check data.related.{name}.key" + (
            ", its time and data.as_of." if timeline.table.time else "."
        )
    yield Finding(kind="related_match", severity="info" if matched.any() else "warning", message=message)
    if lost := respelled(timeline, train):
        yield Finding(
            kind="related_keys",
            severity="warning",
            columns=tuple(timeline.table.key),
            message=respelling_advice(name, lost),
        )


def _choose_windows(timeline: Timeline, seen: Ints) -> tuple[str, ...]:
    """From the usual gap between one key's events upwards, while the history is longer still."""
    known, starts = timeline.known[seen], timeline.start(np.arange(len(timeline.keys)))
    gaps = np.diff(known)[~np.isin(seen[1:], starts)]
    span = int(np.ptp(known)) if len(known) else 0
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else span
    shortest = "1d" if timeline.table.daily else _LADDER[0]
    fitting = [window for window in _LADDER if _length(shortest) <= _length(window) < span]
    first = min(sum(_length(window) < usual for window in fitting), max(len(fitting) - _FEWEST_WINDOWS, 0))
    return (*fitting[first : first + _MOST_WINDOWS], "all")


def _candidates(name: str, timeline: Timeline, seen: Ints, windows: Sequence[str]) -> dict[str, Aggregate]:
    windows = sorted(dict.fromkeys(windows), key=_length)
    return {f"{name}.{_named(one)}": one for one in _aggregates(timeline, seen, windows)}


def _bounded(features: dict[str, Aggregate]) -> dict[str, Aggregate]:
    """Every column keeps its plainest features before any keeps its finest."""

    def worth(name: str) -> tuple[bool, int]:
        one = features[name]
        rank = _FIRST_TO_GO.index(one.statistic) if one.statistic in _FIRST_TO_GO else len(_FIRST_TO_GO)
        return one.column is None or (one.window == "all" and rank > _FIRST_TO_GO.index("sum")), rank

    kept = set(sorted(features, key=worth, reverse=True)[:MOST_FEATURES])
    return {name: one for name, one in features.items() if name in kept or one.statistic == "value"}


def _aggregates(timeline: Timeline, seen: Ints, windows: Sequence[str]) -> Iterator[Aggregate]:
    table = timeline.table
    taken = {*table.key.values(), table.time, table.id, *table.ignored}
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
        elif numbers_the_rows(name, values):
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
    pieces = [one.column, statistic != "value" and statistic, one.category, is_windowed and one.window]
    return "_".join(piece for piece in (*pieces, usual and "vs_usual") if piece)


def _length(window: str) -> float:
    length = window_length(window)
    return usual_length(length) / timedelta(microseconds=1) if length else np.inf

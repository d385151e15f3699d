"""Chooses each related table's windows, categories and features, from what the training rows knew of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.event_ids import numbers_the_rows
from hedgerow.features.event_table import Events
from hedgerow.features.keys import respelling_advice
from hedgerow.features.known import timing_findings
from hedgerow.features.preparation import table_of
from hedgerow.features.seen import Seen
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
    events: Events
    findings: tuple[Finding, ...]


def attach(name: str, events: Events, train: pd.DataFrame, contract: Contract, data: DataSpec) -> Attached:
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
    events = replace(events, table=table, main=contract)
    if table.time:
        events = events.timed(asked, train)
        table = events.table
        findings += timing_findings(name, table, asked, contract)
    windows, offered = _offered(name, events, train, asked.windows)
    matched = events.matched(train)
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
    findings += _matches(name, events, train, matched, windows, len(features))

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
    return Attached(contract.model_copy(update=changes), replace(events, table=table), tuple(findings))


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
    events: Events,
    train: pd.DataFrame,
    matched: np.ndarray,
    windows: tuple[str, ...],
    count: int,
) -> Iterator[Finding]:
    found = f"{int(matched.sum()):,} of {counted(len(train), 'training row')} ({percent(matched.mean())})"
    if events.table.time:
        message = f'{found} found a match in "{name}" that was known in time. '
        message += f"It gives {counted(count, 'feature')}, over {listed(windows)}."
    else:
        message = (
            f'{found} found a match in "{name}". It has no time, so it is joined as it is today: any value '
        )
        message += "that changed after a row's prediction leaks the future."
    if not matched.any():
        message += f" Check data.related.{name}.key" + (
            ", its time and data.as_of." if events.table.time else "."
        )
    yield Finding(kind="related_match", severity="info" if matched.any() else "warning", message=message)
    if lost := events.respelled(train):
        yield Finding(
            kind="related_keys",
            severity="warning",
            columns=tuple(events.table.key),
            message=respelling_advice(name, lost),
        )


def _offered(
    name: str, events: Events, train: pd.DataFrame, windows: tuple[str, ...] | None
) -> tuple[tuple[str, ...], dict[str, Aggregate]]:
    table = events.table
    taken = {*table.key.values(), table.time, table.id, *table.ignored}
    columns = {column: one for column, one in table.columns.items() if column not in taken}
    if table.time:
        columns = {column: one for column, one in columns.items() if one.type not in ("date", "time", "text")}
        seen = Seen(events, train, list(columns))
        windows = windows or _choose_windows(seen, table.daily)
        found = list(_aggregates(columns, seen, sorted(dict.fromkeys(windows), key=_length)))
    else:
        found = [Aggregate(statistic="value", column=column) for column in columns]
    return windows or (), {f"{name}.{_named(one)}": one for one in found}


def _choose_windows(seen: Seen, is_daily: bool) -> tuple[str, ...]:
    """From the usual gap between one key's events upwards, while the history is longer still."""
    gaps = seen.gaps
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else seen.span
    shortest = "1d" if is_daily else _LADDER[0]
    fitting = [window for window in _LADDER if _length(shortest) <= _length(window) < seen.span]
    first = min(sum(_length(window) < usual for window in fitting), max(len(fitting) - _FEWEST_WINDOWS, 0))
    return (*fitting[first : first + _MOST_WINDOWS], "all")


def _bounded(features: dict[str, Aggregate]) -> dict[str, Aggregate]:
    """Every column keeps its plainest features before any keeps its finest."""

    def worth(name: str) -> tuple[bool, int]:
        one = features[name]
        rank = _FIRST_TO_GO.index(one.statistic) if one.statistic in _FIRST_TO_GO else len(_FIRST_TO_GO)
        return one.column is None or (one.window == "all" and rank > _FIRST_TO_GO.index("sum")), rank

    kept = set(sorted(features, key=worth, reverse=True)[:MOST_FEATURES])
    return {name: one for name, one in features.items() if name in kept or one.statistic == "value"}


def _aggregates(
    columns: dict[str, ColumnContract], seen: Seen, windows: Sequence[str]
) -> Iterator[Aggregate]:
    recent = [window for window in windows if window != "all"]
    yield from (Aggregate(statistic="count", window=window) for window in windows)
    yield from (Aggregate(statistic="count_vs_usual", window=window) for window in recent)
    yield from (Aggregate(statistic="days_since_first"), Aggregate(statistic="days_since_latest"))
    for name, column in columns.items():
        if column.type == "category":
            counts = seen.categories[name]
            common = counts[counts >= max(_LEAST_SHARE * seen.count, 1)].to_dict()
            for category in sorted(common, key=lambda one: (-common[one], one))[:_MOST_SHARES]:
                yield from (
                    Aggregate(statistic="share", column=name, window=w, category=str(category))
                    for w in windows
                )
        elif numbers_the_rows(name, seen.least[name]):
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

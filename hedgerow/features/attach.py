"""Decides what each related table adds to the contract, from the training rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.aggregates import Lookup
from hedgerow.features.choice import MOST_FEATURES, bounded, candidates, choose_windows
from hedgerow.features.preparation import table_of
from hedgerow.features.timeline import DAY, Timeline
from hedgerow.schemas.contract import Aggregate, ColumnContract, Contract, RelatedContract
from hedgerow.schemas.data_spec import DataSpec
from hedgerow.schemas.findings import Finding
from hedgerow.tables.names import find, resolve
from hedgerow.text import counted, listed, percent

_MOST_KEYS_TO_LEARN = 1_000
_STEERING = ("monotone", "reason")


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
    seen = Lookup(timeline, train).seen()
    if table.time:
        times = timeline.column(table.time)[seen]
        at_midnight = int((times % DAY == 0).sum())
        table = table.model_copy(update={"daily": 2 * at_midnight >= len(seen)})
        findings += _monthly(name, times, table)
        del times
        if table.time and not table.daily and (timeline.column(table.time) % DAY == 0).any():
            del timeline, seen
            timeline = Timeline(events, table, contract)
    timeline.table = table
    lookup = Lookup(timeline, train)
    seen, matched = lookup.seen(), lookup.matched
    windows = asked.windows or (choose_windows(timeline, seen) if table.time else ())
    offered = candidates(name, timeline, seen, windows)
    features = _asked_for(name, offered, data, contract)
    if not features:
        message = (
            f'"{name}" gives no features. To use them, add {name} to data.features, or check what is ignored.'
        )
        findings.append(Finding(kind="related_unused", severity="warning", message=message))
    elif len(bounded(features)) < len(features):
        message = (
            f'"{name}" could give {len(features):,} features, and the plainest {MOST_FEATURES} are used. '
            f"To choose for yourself, set data.related.{name}.windows or ignore."
        )
        findings.append(Finding(kind="related_bounded", severity="info", message=message))
    features = bounded(features)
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


def respelled(timeline: Timeline, rows: pd.DataFrame) -> int:
    """How many rows match no key, but would if leading zeros, case and spaces did not count."""

    def plain(keys: pd.Index) -> pd.Index:
        return keys.str.lower().str.replace(" ", "").str.replace("(^|\x1f)0+", r"\1", regex=True)

    codes, keys = timeline.own_keys(rows)
    lost = timeline.keys.get_indexer(keys) < 0
    if lost.any():
        # A key of theirs that is also one of ours has an owner, and is no other's misspelling.
        lost[lost] = plain(keys[lost]).isin(plain(timeline.keys[keys.get_indexer(timeline.keys) < 0]))
    return int(np.append(lost, False)[codes].sum())


def respelling_advice(name: str, count: int) -> str:
    return (
        f'The key of {counted(count, "row")} is in "{name}" only in another spelling, as 007 is of 7, '
        "so they have no history. Spell it alike in both tables or, if it is a number, give it "
        "type: number in data.columns."
    )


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


def _monthly(name: str, times: np.ndarray, table: RelatedContract) -> Iterator[Finding]:
    days = times.astype(np.int64).astype("datetime64[us]")
    if not table.known_after and len(days) and (days == days.astype("datetime64[M]")).all() and np.ptp(times):
        message = (
            f'Every "{table.time}" in "{name}" is the first of a month. If a row describes that month, '
            "it is not known until the month ends, and the score is too kind. "
            f"Set data.related.{name}.known_after, as to 1mo."
        )
        yield Finding(kind="related_months", severity="warning", message=message)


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

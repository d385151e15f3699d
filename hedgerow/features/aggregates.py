"""Computes related features, from the totals that each partition of the events gives each row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.features.event_table import Events
from hedgerow.features.known import DAY, microseconds
from hedgerow.features.totals import BILLION, COUNT, LAST, Total, opening, spelling_order, totals_in
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.limits import LARGEST_NUMBER
from hedgerow.schemas.contract import Aggregate
from hedgerow.tables.pieces import Stretch, stacked
from hedgerow.tables.typing.categories import merge_cases

_COMBINED: dict[str, np.ufunc] = {"min": np.fmin, "max": np.fmax, "last": np.maximum}
_HELD_AS = {"count": np.uint32, "filled": np.uint32, "is": np.uint32, "billionths": np.int64}


def history_of(
    events: Events, rows: pd.DataFrame, wanted: Mapping[str, Aggregate]
) -> tuple[dict[str, Any], Flags]:
    """The features of some of the main table's rows, and which of them found a match."""
    asked = events.asking(rows)
    back, asked = np.argsort(asked.index), asked.reset_index(drop=True)
    needs = {name: _needs(one, events.table.time or "") for name, one in wanted.items()}
    uses = Counter([COUNT, *(total for own in needs.values() for total in own)])
    held = {total: _nothing(total, events, len(asked)) for total in uses}
    for places, totals in events.spread(totals_in, _jobs(events, asked, list(uses))):
        _add(held, places, dict(zip(uses, totals, strict=True)))
        del totals
    features = {}
    for name, one in wanted.items():
        features[name] = _feature(one, [held[total] for total in needs[name]], asked, back)
        uses.subtract(needs[name])
        for total in (total for total in needs[name] if not uses[total]):
            held.pop(total, None)
    return features, np.asarray(held[COUNT][back] > 0)


def with_own_categories(values: Any) -> Any:
    """A list of categories would tell which values other rows hold."""
    if not isinstance(values, pd.Categorical):
        return values
    used = values.remove_unused_categories()
    return used.reorder_categories(used.categories.sort_values())


def _jobs(events: Events, asked: pd.DataFrame, wanted: list[Total]) -> Iterator[tuple[Any, ...]]:
    keys, columns = asked["_key"].to_numpy(), [*events.placing, *(one.column for one in wanted if one.column)]
    for groups in [*events.pieces.partitions(events.pieces.holding(keys))] or [[]]:
        stretch = Stretch(groups[0].low, max(one.high for one in groups)) if groups else Stretch(0, 0)
        own = asked[["_key", "cutoff"]].iloc[stretch.within(keys)]
        yield events.pieces.read(groups, columns), events.table, own, wanted


def _needs(one: Aggregate, time: str) -> list[Total]:
    column, window = one.column or "", one.window
    count = Total("", "count", window)

    def mean(window: str) -> list[Total]:
        return [Total(column, kind, window) for kind in ("wholes", "billionths", "filled")]

    needs: dict[str, list[Total]] = {
        "value": [Total(column, "value")],
        "count": [count],
        "count_vs_usual": [count, COUNT, Total(time, "min")],
        "days_since_first": [Total(time, "min")],
        "days_since_latest": [Total(time, "max")],
        "sum": mean(window)[:2],
        "mean": mean(window),
        "mean_vs_usual": [*mean(window), *mean("all")],
        "min": [Total(column, "min", window)],
        "max": [Total(column, "max", window)],
        "share": [Total(column, "is", window, (one.category or "").lower()), count],
        "latest": [Total(column, "latest"), LAST],
    }
    return needs[one.statistic]


def _nothing(total: Total, events: Events, rows: int) -> Any:
    """The total of no events."""
    if total.kind == "value":
        return []
    if total.kind == "last":
        return np.full(rows, np.iinfo(np.int64).min)
    if total.kind == "latest" and events.table.columns[total.column].type == "category":
        return np.full(rows, None, object)
    if total.kind in ("min", "max", "latest"):
        return np.full(rows, np.nan)
    return np.zeros(rows, _HELD_AS.get(total.kind, np.float64))


def _add(held: dict[Total, Any], places: Ints, totals: dict[Total, Any]) -> None:
    before = held[LAST][places] if LAST in held else None
    for total, new in totals.items():
        if total.kind == "value":
            held[total].append(pd.DataFrame({"place": places, "value": new.array}))
        elif total.kind == "latest":
            values = np.where(totals[LAST] > before, new, held[total][places])
            is_tied = totals[LAST] == before
            values[is_tied] = _greater(values[is_tied], new[is_tied])
            held[total][places] = values
        else:
            held[total][places] = _COMBINED.get(total.kind, np.add)(held[total][places], new)


def _greater(ours: np.ndarray, theirs: np.ndarray) -> Any:
    if ours.dtype != object:
        return np.fmax(ours, theirs)
    codes, names = pd.factorize(np.concatenate([ours, theirs]))
    in_order = sorted(names, key=spelling_order)
    ranks = np.append(pd.Index(in_order, dtype=object).get_indexer(pd.Index(names, dtype=object)), -1)[codes]
    return np.array([*in_order, None], object)[ranks.reshape(2, -1).max(axis=0, initial=-1)]


def _feature(one: Aggregate, totals: list[Any], asked: pd.DataFrame, back: Ints) -> Any:
    if one.statistic == "value":
        found = stacked(totals[0])
        values = found["value"].array.take(
            pd.Index(found["place"]).get_indexer(pd.Index(back)), allow_fill=True
        )
    elif totals[0].dtype == object:
        codes, names = pd.factorize(totals[0][back], sort=True)
        values = pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))
    else:
        with np.errstate(invalid="ignore", divide="ignore"):
            numbers = _number(one, [np.asarray(total, np.float64) for total in totals], asked)
        return np.where(np.abs(numbers) <= LARGEST_NUMBER, numbers + 0.0, np.nan)[back]
    # A rare category may be spelled in two ways that the sample which typed its table did not hold.
    return (
        merge_cases(with_own_categories(values), "", ())[0] if isinstance(values, pd.Categorical) else values
    )


def _number(one: Aggregate, totals: list[Floats], asked: pd.DataFrame) -> Floats:
    def added(wholes: Floats, billionths: Floats) -> Floats:
        return (wholes * BILLION + billionths) / BILLION

    match one.statistic:
        case "sum":
            return added(*totals)
        case "mean":
            return added(*totals[:2]) / totals[2]
        case "mean_vs_usual":
            return added(*totals[:2]) / totals[2] - added(*totals[3:5]) / totals[5]
        case "share":
            return totals[0] / totals[1]
        case "count_vs_usual":
            count, ever, first = totals
            length = (microseconds(asked["cutoff"]) - opening(asked["cutoff"], one.window)).astype(np.float64)
            return np.asarray(
                count * np.maximum(microseconds(asked["as_of"]) - first, length) / (ever * length)
            )
        case "days_since_first" | "days_since_latest":
            return (microseconds(asked["as_of"]) - totals[0]) / DAY
    return totals[0]

"""From `evaluate.segments` to each row's segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.evaluation import SMALL_SEGMENT
from hedgerow.schemas.spec import EvaluateSpec
from hedgerow.tables.names import find
from hedgerow.text import did_you_mean

MISSING, OTHERS = "(missing)", "(others)"
_MOST_NAMED = 100
_FEW_NUMBERS = 10
_MOST_PERIODS = 12


@dataclass(frozen=True)
class Grouping:
    column: str
    ends: tuple[float, ...] | tuple[pd.Timestamp, ...] = ()
    """Each band's upper end, which belongs to it."""
    is_time: bool = False
    """Whether the split follows it."""

    def of(self, values: pd.Series, fitted: pd.Series) -> pd.Series:
        """Ordered categories. What the spec leaves open is settled by the `fitted` rows' values."""
        if self.ends:
            named = bands(values, self.ends)
        elif pd.api.types.is_bool_dtype(values):
            named = values.map(dict(zip((False, True), BOOLEAN_NAMES, strict=True))).astype(
                pd.CategoricalDtype(list(BOOLEAN_NAMES))
            )
        elif pd.api.types.is_datetime64_any_dtype(values):
            named = _periods(values)
        elif self.is_time:
            named = _numbered_periods(values)
        elif not pd.api.types.is_numeric_dtype(values):
            named = _commonest(values.astype("str"), fitted.astype("str"))
        elif fitted.nunique() > _FEW_NUMBERS:
            named = bands(values, quartiles(fitted))
        else:
            own, known = (one.map(spell_value, na_action="ignore").astype("str") for one in (values, fitted))
            named = _commonest(own, known, by_number=True)
        return _with(named, MISSING, values.isna()).cat.remove_unused_categories()


def groupings(asked: EvaluateSpec, contract: Contract) -> list[Grouping]:
    """Those of the spec, then the periods of a split by time."""
    found = [_grouping(name, ends, contract) for name, ends in _entries(asked)]
    found = [replace(one, is_time=one.column == contract.time) for one in found]
    if contract.time and contract.time not in (one.column for one in found):
        found.append(Grouping(contract.time, is_time=True))
    return list(dict.fromkeys(found))


def quartiles(values: pd.Series) -> list[float]:
    return sorted(set(values.dropna().quantile([0.25, 0.5, 0.75], interpolation="lower")))


def bands(values: pd.Series, ends: Sequence[float] | Sequence[pd.Timestamp]) -> pd.Series:
    """
    >>> bands(pd.Series([25, 26, 51]), [25, 50]).tolist()
    ['up to 25', 'over 25, up to 50', 'over 50']
    """
    texts, over = [spell_value(end) for end in ends], "after" if isinstance(ends[0], pd.Timestamp) else "over"
    inner = [f"{over} {low}, up to {high}" for low, high in pairwise(texts)]
    codes = sum((values > end).to_numpy(dtype=np.int64, na_value=0) for end in ends)
    names = pd.Index([f"up to {texts[0]}", *inner, f"{over} {texts[-1]}"])
    places: Any = np.where(values.isna(), -1, codes)
    return pd.Series(pd.Categorical.from_codes(places, names), values.index)


def spell_value(value: float | pd.Timestamp) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return repr(float(value)).removesuffix(".0")


def _entries(asked: EvaluateSpec) -> Iterator[tuple[str, Sequence[str]]]:
    for entry in asked.segments:
        yield from [(entry, ())] if isinstance(entry, str) else entry.items()


def _grouping(name: str, ends: Sequence[str], contract: Contract) -> Grouping:
    if (column := find(name, contract.columns)) is None:
        raise InputError(
            f'evaluate.segments: "{name}" is not a column. {did_you_mean(name, contract.columns)}'
        )
    kind = contract.columns[column].type
    if ends and kind not in ("number", "date"):
        raise InputError(
            f'evaluate.segments: "{column}" is read as {kind}, so it cannot be cut into bands. '
            f"List its name alone, or set data.columns.{column}.type."
        )
    read = (
        pd.to_numeric(list(ends), "coerce")
        if kind == "number"
        else pd.to_datetime(list(ends), "coerce", format="ISO8601")
    )
    if pd.isna(read).any():
        raise InputError(
            f'evaluate.segments: "{ends[int(pd.isna(read).argmax())]}" cannot end a band of "{column}". '
            f"Write {'numbers, as in [25, 50]' if kind == 'number' else 'dates, as in [2024-06-30]'}."
        )
    distinct: list[Any] = read.tolist()
    return Grouping(column, tuple(sorted(set(distinct))))


def _periods(dates: "pd.Series[pd.Timestamp]") -> pd.Series:
    """The shortest that are few, and of a useful size."""
    most = min(_MOST_PERIODS, max(3, len(dates) // (2 * SMALL_SEGMENT)))
    periods = next((p for unit in "DWMQ" if (p := dates.dt.to_period(unit)).nunique() <= most), None)
    named = (dates.dt.to_period("Y") if periods is None else periods).astype("category")
    return named.cat.rename_categories(lambda period: str(period).replace("/", " to "))


def _numbered_periods(numbers: pd.Series) -> pd.Series:
    """Each on its own if they are few, and else in equal stretches.

    >>> _numbered_periods(pd.Series([1, 2, 3, 4, 5, 6])).unique().tolist()
    ['1 to 2', '3 to 4', '5 to 6']
    """
    most = min(_MOST_PERIODS, max(3, len(numbers) // (2 * SMALL_SEGMENT)))
    position, distinct = pd.factorize(numbers, sort=True)
    width = -(-len(distinct) // most)
    stretches = (distinct[first : first + width] for first in range(0, len(distinct), width))
    names = [" to ".join(dict.fromkeys(map(spell_value, (one[0], one[-1])))) for one in stretches]
    return pd.Series(pd.Categorical.from_codes((position // width).tolist(), pd.Index(names)), numbers.index)


def _commonest(values: pd.Series, fitted: pd.Series, by_number: bool = False) -> pd.Series:
    """A rare value that no fitted row holds is not named, since it might name a test row."""
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept = counts.index[counts.index.isin(fitted.unique()) | (counts >= SMALL_SEGMENT)][:_MOST_NAMED]
    names = sorted(kept, key=float if by_number else str.casefold)
    is_named = values.isin(names)
    return _with(
        values.where(is_named).astype(pd.CategoricalDtype(names)), OTHERS, ~is_named & values.notna()
    )


def _with(named: pd.Series, name: str, rows: pd.Series) -> pd.Series:
    return named.cat.set_categories(list(dict.fromkeys([*named.cat.categories, name]))).mask(rows, name)

"""The best forecast that needs no model: the last known value, a recent mean, or a year before.

It is chosen on rows outside the test set, and knows no outcome that the tested model did not.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.evaluation.intervals import paired_difference
from hedgerow.evaluation.scored import Scored, scored_rows
from hedgerow.holdout.periods import known_before
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import Metric
from hedgerow.model.examples import exposures, targets, weights
from hedgerow.schemas.contract import ROW_ORDER
from hedgerow.schemas.evaluation import Benchmark
from hedgerow.schemas.problem import Problem
from hedgerow.text import listed

_RECENT = (1, 3, 12, 50, 250, 1_000, 10_000)
_REHEARSED_SHARE = 0.25
_MOST_KEYS = 30
_RECURRING = 0.3
"""A column is a key if this share of the later rows hold a value that earlier rows held."""
_SECOND_KEYS = 4
_GAIN = 0.01
"""What a further key must add, as a share of the distance from a perfect score."""
_MOST_ROWS = 100_000
_SAME_SEASON = np.timedelta64(16, "D")


@dataclass(frozen=True)
class Rule:
    key: tuple[str, ...] = ()
    recent: int = 1
    """How many of the key's latest moments are averaged. Under a `season`, where that is not known."""
    season: str | None = None
    """ "time" or "month": what is looked up a year before."""

    def name(self, problem: Problem, are_dates: bool) -> str:
        unit = "row" if problem.time == ROW_ORDER else "date" if are_dates else "period"
        what = f"the {'rate' if problem.classes else 'mean'} of the last {self.recent:,} known {unit}s"
        if self.recent == 1:
            what = f"the last known {'outcome' if problem.classes else 'value'}"
        if self.season:
            what = f"the same {self.season} in the last known year"
        names = [f'"{name}"' for name in self.key]
        return f"{what} for the same {listed(names)}" if names else what


def naive_benchmark(
    known: pd.DataFrame,
    rows: pd.DataFrame,
    scored: Scored,
    problem: Problem,
    keys: Sequence[str],
    metric: Metric,
    seed: int,
) -> Benchmark | None:
    """`scored` holds the model's predictions for `rows`. Both tables hold the columns that may be `keys`."""
    if (rule := choose_rule(known, problem, keys, metric, scored.cutoff)) is None:
        return None
    predicted = _History(known, rows, problem, rule.key).forecast(rule)
    value = replace(scored, predicted=predicted).score(metric)
    found = paired_difference(metric, scored, predicted, seed)
    if found.value is None:
        return None
    sign = 1 if metric.higher_is_better else -1
    ends = sorted(sign * end for end in (found.low, found.high) if end is not None)
    return Benchmark(
        name=rule.name(problem, known[problem.time].dtype.kind == "M"),
        value=value,
        difference=sign * found.value,
        **dict(zip(("low", "high"), ends, strict=False)),
    )


def choose_rule(
    known: pd.DataFrame, problem: Problem, keys: Sequence[str], metric: Metric, cutoff: float
) -> Rule | None:
    """By a rehearsal of the test: the latest of the known rows are forecast from those before them."""
    times = known[problem.time].sort_values()
    later = times.iloc[int(len(times) * (1 - _REHEARSED_SHARE)) :].drop_duplicates()
    start = next((one for one in later.iloc[[0, -1]] if known_before(known, problem.timing, one).any()), None)
    if start is None:
        return None
    past, ahead = known[known_before(known, problem.timing, start)], known[known[problem.time] >= start]
    past = past.sort_values(problem.time or [], kind="stable").tail(3 * _MOST_ROWS)
    ahead = ahead.iloc[:: -(-len(ahead) // _MOST_ROWS)]
    unscored = scored_rows(ahead, np.empty((0, 0)), problem, cutoff)

    def best(key: tuple[str, ...]) -> tuple[float, Rule]:
        history = _History(past, ahead, problem, key)
        scores = {
            rule: abs(metric.best - replace(unscored, predicted=history.forecast(rule)).score(metric))
            for rule in history.rules()
        }
        return min(((math.inf if math.isnan(s) else s, r) for r, s in scores.items()), key=lambda one: one[0])

    recurring = (name for name in keys if ahead[name].isin(past[name].dropna().unique()).mean() > _RECURRING)
    singles = sorted((best((name,)) for name in list(recurring)[:_MOST_KEYS]), key=lambda one: one[0])
    pairs = [best(singles[0][1].key + rule.key) for _, rule in singles[1 : 1 + _SECOND_KEYS]]
    loss, chosen = best(())
    for rivals in (singles[:1], sorted(pairs, key=lambda one: one[0])[:1]):
        if rivals and rivals[0][0] < (1 - _GAIN) * loss:
            loss, chosen = rivals[0]
    return chosen if math.isfinite(loss) else None


class _History:
    """The known outcomes, added up by key and moment, and each later row's key."""

    def __init__(
        self, known: pd.DataFrame, rows: pd.DataFrame, problem: Problem, key: tuple[str, ...]
    ) -> None:
        self._known, self._rows, self._problem, self._key = known, rows, problem, key
        codes = np.zeros(len(known) + len(rows), np.int64)
        for name in key:
            own, values = pd.factorize(pd.concat([known[name], rows[name]]), use_na_sentinel=False)
            codes = pd.factorize(codes * len(values) + own)[0]
        self._theirs, self._ours = codes[: len(known)], codes[len(known) :]
        self._times, self._asked = (table[problem.time].to_numpy() for table in (known, rows))
        target, weight, exposure = (of(known, problem) for of in (targets, weights, exposures))
        assert target is not None and weight is not None
        outcomes = target[:, None] == np.arange(len(problem.classes)) if problem.classes else target[:, None]
        base = weight if exposure is None else weight * exposure
        self._amounts = pd.DataFrame(np.column_stack([weight[:, None] * outcomes, base]))
        """The last column is what the others are divided by."""
        self._sums = self._amounts.groupby([self._theirs, self._times]).sum()
        self._overall = np.asarray(self._amounts.iloc[:, :-1].sum() / (base.sum() or 1))

    def rules(self) -> Iterator[Rule]:
        longest = np.bincount(self._sums.index.get_level_values(0)).max()
        yield from (Rule(self._key, recent) for recent in _RECENT if recent == 1 or recent <= longest)
        if self._times.dtype.kind == "M" and np.ptp(self._times) >= np.timedelta64(330, "D"):
            yield from (Rule(self._key, _RECENT[2], season) for season in ("time", "month"))

    def forecast(self, rule: Rule) -> Floats:
        """A key that has no past gets the forecast for all keys together."""
        sums = self._recent(rule.recent)
        if rule.season:
            seasonal = self._a_year_before(rule.season)
            sums = np.where(seasonal[:, -1:] > 0, seasonal, sums)
        wider = self._overall
        if self._key:
            wider = self._unkeyed.rates(self._unkeyed._recent(rule.recent), wider)
        rates, exposure = self.rates(sums, wider), exposures(self._rows, self._problem)
        return rates if exposure is None else rates * exposure[:, None]

    def rates(self, sums: Floats, wider: Floats) -> Floats:
        """One imagined row of the wider rate keeps a class's chance from 0 and 1."""
        imagined = 1.0 if self._problem.classes else (sums[:, -1:] <= 0) * 1.0
        return np.asarray((sums[:, :-1] + imagined * wider) / (sums[:, -1:] + imagined))

    @cached_property
    def _unkeyed(self) -> "_History":
        return _History(self._known, self._rows, self._problem, ())

    @cached_property
    def _running(self) -> tuple[Floats, Ints, Ints]:
        """Running totals, and where each later row's key begins and ends in them."""
        keys = self._sums.index.get_level_values(0).to_numpy()
        totals = np.vstack([np.zeros(self._sums.shape[1]), self._sums.to_numpy().cumsum(axis=0)])
        return totals, np.searchsorted(keys, self._ours), np.searchsorted(keys, self._ours, "right")

    def _recent(self, count: int) -> Floats:
        totals, first, end = self._running
        return np.asarray(totals[end] - totals[np.maximum(first, end - count)])

    def _a_year_before(self, season: str) -> Floats:
        """Or as many years as it takes to reach what is known. 52 weeks keep the weekday."""
        sums, asked, year = self._sums, self._asked, np.timedelta64(364, "D")
        if season == "month":
            sums = self._amounts.groupby([self._theirs, _mid_month(self._times)]).sum()
            asked, year = _mid_month(asked), np.timedelta64(365, "D")
        keys, times = (sums.index.get_level_values(level).to_numpy() for level in (0, 1))
        last = times.max() + (_SAME_SEASON if season == "month" else np.timedelta64(0, "D"))
        wanted = asked - np.maximum(-((last - asked) // year), 1) * year
        found = pd.merge_asof(
            pd.DataFrame(
                {"key": self._ours, "at": wanted.astype(times.dtype), "row": range(len(wanted))}
            ).sort_values("at"),
            pd.DataFrame({"key": keys, "at": times, "line": range(len(keys))}).sort_values("at"),
            on="at",
            by="key",
            direction="nearest",
            tolerance=pd.Timedelta(_SAME_SEASON),
        ).sort_values("row")["line"]
        lines = np.vstack([sums.to_numpy(), np.zeros(sums.shape[1])])
        return np.asarray(lines[found.fillna(-1).to_numpy(np.int64)])


def _mid_month(times: np.ndarray) -> np.ndarray:
    return np.asarray(times.astype("datetime64[M]").astype(times.dtype) + np.timedelta64(14, "D"))

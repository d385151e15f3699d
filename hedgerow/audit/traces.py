"""Leaks that are too partial or too indirect to explain the target alone: traces that the outcome left."""

import calendar
from collections.abc import Collection, Iterator
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy.stats import binom, rankdata

from hedgerow.audit.check import Leak, Subject
from hedgerow.audit.pairs import strength_of
from hedgerow.holdout.clocks import find_clocks
from hedgerow.learners.interface import Floats, Ints
from hedgerow.text import name_pieces, quoted_list

_FEWEST_HITS = 8
_PURE_SHARE = 0.98
_BY_CHANCE = 1e-6
_SETTLED_SHARE = 0.5

_MOST_BANDS = 20
_NEAR_A_CUT = 20

_ROWS = 12_000
_FEWEST_RARE = 30
_FINE_VALUES = 20
_MOST_AMOUNTS = 60
_MOST_PAIRS = 60
_TRACKING = 0.6
_BINS = 48
_AGES = 12
_TELLING_AUC = 0.88
_WEAK_AUC = 0.75

_CLASS_STRENGTH = 0.75
_NUMBER_STRENGTH = 0.97
_DATE_PARTS = {
    "day": ({"day"}, 1, 31),
    "month": ({"month", "mo", "mnth"}, 1, 12),
    "year": ({"year", "yr"}, 1900, 2100),
}
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


def settling_flags(subject: Subject, named: Collection[str]) -> Iterator[Leak]:
    """Flags that are raised only in rows of the rarer class, and between them in most of those rows."""
    if len(subject.problem.classes) != 2:
        return
    target = subject.examples.target
    rare = int(target.mean() < 0.5)
    is_rare, flags = target == rare, {}
    for column in subject.problem.inputs:
        if column.name in named:
            continue
        values = subject.rows[column.name]
        usual = values[~is_rare].head(_ROWS).value_counts(dropna=False)
        if usual.empty or usual.iloc[0] < _PURE_SHARE * usual.sum():
            continue
        value = usual.index[0]
        raised = np.asarray(values.notna() if pd.isna(value) else values.ne(value).fillna(True), dtype=bool)
        hits, total = int(is_rare[raised].sum()), int(raised.sum())
        is_pure = hits >= max(_FEWEST_HITS, _PURE_SHARE * total)
        if is_pure and binom.sf(hits - 1, total, is_rare.mean()) < _BY_CHANCE:
            flags[column.name] = raised
    settled = int((is_rare & np.any([*flags.values(), np.zeros(len(target), bool)], axis=0)).sum())
    if settled >= _SETTLED_SHARE * is_rare.sum():
        verb = "is set" if len(flags) == 1 else "are set"
        yield Leak(
            tuple(flags),
            f'{quoted_list(flags)} {verb} only where "{subject.problem.target}" is '
            f"{subject.problem.classes[rare]}, in {settled:,} of those {int(is_rare.sum()):,} rows",
            {"through": "flags", "rows": settled},
        )


def bands_of_target(subject: Subject, named: Collection[str]) -> Iterator[Leak]:
    """A category that is the target cut into bands, as a price band is.

    Kinds that merely differ, such as bicycles and cars, have few rows where one ends and the next begins.
    """
    if subject.problem.classes:
        return
    rows = subject.sample(_ROWS)
    target = subject.examples.target[rows]
    for column in subject.problem.inputs:
        if column.type not in ("category", "boolean") or column.name in named:
            continue
        codes, levels = pd.factorize(subject.rows[column.name].iloc[rows])
        if not 1 < len(levels) <= _MOST_BANDS:
            continue
        bands = sorted((np.sort(target[codes == code]) for code in range(len(levels))), key=np.median)
        cuts = list(pairwise(bands))
        if all(low[-1] <= high[0] for low, high in cuts) and any(_is_one_stretch(*cut) for cut in cuts):
            yield Leak(
                (column.name,),
                f'"{column.name}" is "{subject.problem.target}" cut into {len(bands)} bands',
                {"through": "bands"},
            )


def _is_one_stretch(low: Floats, high: Floats) -> bool:
    """Whether rows lie about as close at the cut as within either band. One value, such as 0, is no band."""
    if min(len(low), len(high)) < _NEAR_A_CUT or np.ptp(low) == 0 or np.ptp(high) == 0:
        return False
    step = np.diff(np.unique(np.r_[low, high])).min()
    within = max(np.median(one[_NEAR_A_CUT - 1 :] - one[: len(one) - _NEAR_A_CUT + 1]) for one in (low, high))
    across = high[_NEAR_A_CUT // 2 - 1] - low[-_NEAR_A_CUT // 2]
    return bool(across <= 2 * (within + step))


def parting_amounts(subject: Subject, named: Collection[str]) -> Iterator[Leak]:
    """Two amounts that keep step, as paid does with due, except in one class. Neither says much alone."""
    if len(subject.problem.classes) != 2:
        return
    target = subject.examples.target
    rows = np.concatenate([subject.sample(_ROWS // 2, among=target == label) for label in (0, 1)])
    target, folds, values = target[rows], subject.folds[rows], subject.examples.values[rows]
    amounts = [
        at
        for at in subject.strongest(len(subject.features))
        if (feature := subject.features[at]).kind == "number"
        and feature.source not in named
        and len(pd.unique(values[:, at])) >= _FINE_VALUES
    ][:_MOST_AMOUNTS]
    if len(amounts) < 2 or min(target.sum(), (1 - target).sum()) < _FEWEST_RARE:
        return
    places = {at: rankdata(np.nan_to_num(values[:, at], nan=-np.inf)) for at in amounts}
    amounts = [at for at in amounts if _auc_by_bins(places[at], target, folds) <= _WEAK_AUC]
    if len(amounts) < 2:
        return
    tracking = np.corrcoef([places[at] for at in amounts])
    pairs = sorted(combinations(range(len(amounts)), 2), key=lambda two: -tracking[two])[:_MOST_PAIRS]
    # What is paid grows with a loan's age, so a ratio is also ranked among rows of like date.
    dates = (clock.moments[rows] for clock in find_clocks(subject.other_columns)[:2])
    ages = [
        np.zeros(len(rows)),
        *(rankdata(np.nan_to_num(one), "min") * _AGES // (len(rows) + 1) for one in dates),
    ]
    scores = {}
    for one, other in ((amounts[a], amounts[b]) for a, b in pairs if tracking[a, b] >= _TRACKING):
        with np.errstate(all="ignore"):
            ratio = np.nan_to_num(values[:, one] / values[:, other], nan=-np.inf).round(6)
        ranks = (pd.Series(ratio).groupby(within).rank(pct=True).to_numpy() * len(rows) for within in ages)
        scores[one, other] = max(_auc_by_bins(places, target, folds) for places in ranks)
    if scores and (best := max(scores.values())) >= _TELLING_AUC:
        first, second = (subject.features[at].source for at in max(scores, key=scores.__getitem__))
        yield Leak(
            (first, second),
            f'"{first}" keeps step with "{second}" except by the outcome: their ratio alone has a ROC AUC '
            f"of {best:.2f}, where neither reaches {_WEAK_AUC}",
            {"through": "pair", "roc_auc": best},
        )


def _auc_by_bins(ranks: Floats, target: Floats, folds: Ints) -> float:
    """Of each bin's rate in the other folds."""
    bins = (ranks * _BINS / (len(ranks) + 1)).astype(np.int64)
    cells, shape = folds * _BINS + bins, (int(folds.max()) + 1, _BINS)
    counts, hits = (np.bincount(cells, w, shape[0] * _BINS).reshape(shape) for w in (None, target))
    rates = (hits.sum(axis=0) - hits + target.mean()) / (counts.sum(axis=0) - counts + 1)
    positives = target.sum()
    above = rankdata(rates[folds, bins])[target == 1].sum() - positives * (positives + 1) / 2
    return float(above / (positives * (len(target) - positives)))


def later_dates(subject: Subject, named: Collection[str]) -> Iterator[Leak]:
    """A date that gives the target away once it is set against another, which is written in parts."""
    dated = [at for at, one in enumerate(subject.features) if one.kind == "days" and one.source not in named]
    if not dated or (assembled := _assembled_date(subject.other_columns)) is None:
        return
    parts, days = assembled
    limit = _CLASS_STRENGTH if subject.problem.classes else _NUMBER_STRENGTH
    for at in dated:
        name, share = subject.features[at].source, strength_of(subject, subject.examples.values[:, at] - days)
        if share >= limit > subject.strengths[at]:
            yield Leak(
                (name,),
                f'"{name}", less the date in {quoted_list(parts)}, explains {share:.1%} of the variation in '
                f'"{subject.problem.target}"',
                {"through": "pair", "explained": share},
            )


def _assembled_date(columns: pd.DataFrame) -> tuple[list[str], Floats] | None:
    """The columns that hold a year, a month and perhaps a day, and their date in days since 1970."""
    parts: dict[str, tuple[str, pd.Series]] = {}
    for name, values in columns.items():
        pieces = set(name_pieces(str(name)))
        if values.dtype.kind == "M" or pieces & {"week", "weekday"}:
            continue
        for part, (words, low, high) in _DATE_PARTS.items():
            if pieces & words:
                numbers = _as_numbers(values)
                if numbers.between(low, high).mean() > 0.9:
                    parts.setdefault(part, (str(name), numbers))
                break
    if not parts.keys() >= {"year", "month"}:
        return None
    table = pd.DataFrame({"day": 1} | {part: numbers for part, (_, numbers) in parts.items()})
    days = (pd.to_datetime(table, errors="coerce") - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return [name for name, _ in parts.values()], np.asarray(days, np.float64)


def _as_numbers(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f":
        return values
    codes, distinct = pd.factorize(values)
    numbers = [
        _MONTHS.get(text[:3].lower(), int(text) if text.isdecimal() else np.nan)
        for text in map(str, distinct)
    ]
    return pd.Series(np.array([*numbers, np.nan])[codes], values.index)

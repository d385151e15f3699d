"""Two columns that give the target away together, although neither does alone."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hedgerow.audit.check import Subject
from hedgerow.audit.strength import column_strengths
from hedgerow.learners.interface import Column, Examples, Floats, Ints

MOST_COLUMNS = 100
_MOST_CROSSED = 30
_SCREENED_ROWS = 300
_CONFIRMED_ROWS = 5_000
_CONFIRMED = 12
_AT_ONCE = 1_000
_FEWEST_ROWS = 60
_CELLS = 8
_MOST_CELLS = 20
_CLASS_STRENGTH = 0.75
_CROSSED_STRENGTH = 0.85
_NUMBER_STRENGTH = 0.97
_STRONG = 0.9
_EXACT = 0.998
_GAIN = 3
_TIED_SHARE = 0.2
_TIED_GAIN = 0.4


def _ratio(first: Floats, second: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray((first / second).astype(np.float32), dtype=np.float64)


def _crossed(first: Floats, second: Floats) -> Floats:
    """Sorts by coarse values of the first, and within those by the second."""
    coarse = pd.DataFrame(first).rank(pct=True, method="max").fillna(0).to_numpy()
    fine = pd.DataFrame(second).rank(pct=True).fillna(0).to_numpy()
    return np.asarray(2 * np.ceil(coarse * _CELLS) + fine)


_FORMULAS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "difference between": lambda first, second: np.round(first - second, 9),
    "ratio of": _ratio,
    "sum of": np.add,
    "product of": np.multiply,
}


@dataclass(frozen=True)
class Pair:
    how: str
    """As in "ratio of"."""
    first: int
    second: int
    """Positions among the features."""
    is_tied: bool = False
    """Whether they are amounts that are often equal, and part ways in one class only."""


def leaking_pairs(subject: Subject, named: Collection[str]) -> Iterator[tuple[Pair, float]]:
    """With the share of the target's variation that each explains. `named` columns leak already."""
    if len(subject) < _FEWEST_ROWS:
        return
    rows = subject.sample(_CONFIRMED_ROWS)
    pairs = _likeliest(subject, [*_candidates(subject, named)])
    made = [_values(subject, pair.how, [pair], rows) for pair in pairs]
    if not made:
        return
    examples = subject.examples
    columns = tuple(Column(pair.how) for pair in pairs)
    table = Examples(
        columns, np.hstack(made), examples.target[rows], examples.weight[rows], examples.n_classes
    )
    strengths = column_strengths(table, np.arange(len(rows)), subject.folds[rows])
    for at, values in enumerate(made):
        strengths[at] = max(strengths[at], _by_one_cut(table, values[:, 0], subject.folds[rows]))
    taken: set[str] = set()
    for at in np.argsort(-strengths.round(3), kind="stable"):
        pair = replace(pairs[at], is_tied=_is_tied(subject, pairs[at], made[at]))
        names = {subject.features[one].source for one in (pair.first, pair.second)}
        if not names & taken and _leaks(subject, pair, float(strengths[at])):
            taken |= names
            yield pair, float(strengths[at])


def strength_of(subject: Subject, values: Floats) -> float:
    """The share of the target's variation that a difference explains, given for every row."""
    rows, examples = subject.sample(_CONFIRMED_ROWS), subject.examples
    table = Examples(
        (Column(""),), values[rows, None], examples.target[rows], examples.weight[rows], examples.n_classes
    )
    by_bins = column_strengths(table, np.arange(len(rows)), subject.folds[rows])[0]
    return max(float(by_bins), _by_one_cut(table, values[rows], subject.folds[rows]))


def _candidates(subject: Subject, named: Collection[str]) -> Iterator[Pair]:
    features = subject.features
    usable = [int(at) for at in subject.strongest(len(features)) if features[at].source not in named]
    plain = [at for at in usable if features[at].kind in ("number", "days", "category", "boolean")]
    for kind, formulas in (("number", _FORMULAS), ("days", ["difference between"])):
        alike = sorted([at for at in plain if features[at].kind == kind][:MOST_COLUMNS])
        yield from (Pair(how, *two) for how in formulas for two in combinations(alike, 2))
    categorical = sorted([at for at in plain if features[at].categories][:MOST_COLUMNS])
    for first, second in combinations(categorical, 2):
        if len(set(features[first].categories or ()) & set(features[second].categories or ())) > 1:
            yield Pair("match between", first, second)
    # A category of many values, crossed with a date, only names each row's neighbours.
    coarse = [at for at in plain if len(features[at].categories or ()) <= _MOST_CELLS]
    for first, second in combinations(coarse[:_MOST_CROSSED], 2):
        yield Pair("combination of", *((second, first) if features[second].categories else (first, second)))


def _values(subject: Subject, how: str, pairs: list[Pair], rows: Ints) -> Floats:
    """Rows by pairs."""
    values = subject.examples.values[rows]
    first, second = (values[:, [getattr(pair, side) for pair in pairs]] for side in ("first", "second"))
    if how in _FORMULAS:
        return _FORMULAS[how](first, second)
    if how == "combination of":
        is_categorical = np.array([bool(subject.features[pair.first].categories) for pair in pairs])
        crossed = _crossed(first, second)
        return np.where(is_categorical, 2 * np.nan_to_num(first, nan=-2) + crossed % 2, crossed)
    for at, pair in enumerate(pairs):
        ours, theirs = (pd.Index(subject.features[one].categories or ()) for one in (pair.first, pair.second))
        known = second[:, at] >= 0
        second[known, at] = ours.get_indexer(theirs)[second[known, at].astype(np.int64)]
    return np.asarray(first == second, np.float64)


def _likeliest(subject: Subject, pairs: list[Pair]) -> list[Pair]:
    """Sorted by a telling value, a few rows have nearly the same target as the next one."""
    target, rng = subject.examples.target, np.random.default_rng(subject.seed)
    rows = rng.permutation(subject.sample(_CONFIRMED_ROWS))
    if subject.problem.classes:  # In even numbers, so that a rare class counts.
        turn = pd.Series(rows).groupby(target[rows]).cumcount().to_numpy()
        rows = rows[np.argsort(turn, kind="stable")]
    rows = rng.permutation(rows[:_SCREENED_ROWS])
    places = target[rows] if subject.problem.classes else rankdata(target[rows]) / len(rows)
    likeliest = []
    for how in dict.fromkeys(pair.how for pair in pairs):
        alike, jumps = [pair for pair in pairs if pair.how == how], []
        for start in range(0, len(alike), _AT_ONCE):
            order = np.argsort(_values(subject, how, alike[start : start + _AT_ONCE], rows).T, kind="stable")
            jumps.append(np.minimum(np.abs(np.diff(places[order])), 1).mean(axis=1))
        likeliest += [alike[at] for at in np.argsort(np.concatenate(jumps), kind="stable")[: _CONFIRMED // 3]]
    return likeliest


def _by_one_cut(table: Examples, values: Floats, folds: Ints) -> float:
    """Bins blur the one place where a comparison turns, which matters most in a small table."""
    signs = np.column_stack([np.sign(values), np.sign(values - 1)])
    cut = Examples((Column("0"), Column("1")), signs, table.target, table.weight, table.n_classes)
    return float(column_strengths(cut, np.arange(len(values)), folds).max())


def _leaks(subject: Subject, pair: Pair, strength: float) -> bool:
    alone = subject.strengths[[pair.first, pair.second]].clip(0)
    if not subject.problem.classes:
        limit = _NUMBER_STRENGTH
        if alone.max() >= _STRONG:  # Two strong columns are stronger together, and no leak for that.
            return strength >= _EXACT
    elif pair.is_tied:
        return bool(strength - alone.sum() >= _TIED_GAIN)
    else:
        limit = _CROSSED_STRENGTH if pair.how == "combination of" else _CLASS_STRENGTH
    return bool(strength >= limit and _GAIN * (1 - strength) <= 1 - alone.max())


def _is_tied(subject: Subject, pair: Pair, differences: Floats) -> bool:
    if not subject.problem.classes or pair.how != "difference between":
        return False
    if np.mean(differences == 0) < _TIED_SHARE:
        return False
    target = subject.examples.target[subject.sample(_CONFIRMED_ROWS)].astype(np.int64)
    counts = np.bincount(target[np.abs(differences[:, 0]) > 0])
    return bool(len(counts) and counts.max() >= 0.98 * counts.sum())

"""Doubts a table in which a class was filled up with repeats, or with rows made from its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.quick_model import leaving_out
from hedgerow.holdout.copies import TWIN
from hedgerow.holdout.hashing import mix, value_digests
from hedgerow.holdout.oversampling import MOST_DECIMALS, is_off_grid, made_up
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import Oversampled
from hedgerow.text import percent, quoted_list

_FEWEST_ROWS = 30
_MOST_CLASSES = 8
_ERRORS = 5
_BY_CHANCE = 1e-7
_FEWEST_REAL = 10
_EVENED = 0.85
_TIMES_AS_OFTEN = 2.5
_NATURAL_REPEATS = 0.12

_SAMPLED_ROWS = 20_000
_ASKED = 80
_NEIGHBOURS = 60
_FINE_VALUES = 20
_FINEST = 3
_USUAL_SHARE = 0.05
_MADE_UP_SHARE = 0.3
_FLAT = 1e-3


def _check_oversampling(subject: Subject) -> CheckResult:
    if not subject.problem.classes:
        return CheckResult(skipped="the target has no classes")
    if skipped := subject.cannot_measure():
        return CheckResult(skipped=skipped)
    if (found := _traces(subject)) is None:
        return CheckResult()
    trace, evidence = found
    label, columns = next(iter(evidence)), [column.name for column in subject.problem.inputs]
    share = float(np.mean(subject.examples.target == subject.problem.classes.index(label)))
    how = _remedy(subject, trace, tuple(evidence))
    left_out = partial(made_up, target=subject.problem.target, columns=columns, how=how) if how else None
    if left_out and not _leaves_real_rows(subject, left_out(subject.rows)):
        how = left_out = None
    finding = Finding(
        kind="oversampled",
        severity="warning",
        columns=(subject.problem.target,),
        message=f'Class "{label}" seems to have been oversampled: {evidence[label]}.',
        evidence={"class": label, "share": share, "trace": trace},
        scores=leaving_out(subject, left_out(subject.rows)) if left_out else None,
        cure={"split": {"oversampled": how.model_dump(mode="json", exclude_defaults=True)}} if how else {},
    )
    return CheckResult((finding,), related=pd.factorize(subject.row_digests)[0], left_out=left_out)


def _traces(subject: Subject) -> tuple[str, dict[str, str]] | None:
    """The first kind of trace that any class shows, and its evidence by class."""
    tests: dict[str, Callable[[Subject, Flags, Flags], str | None]] = {
        "decimals": _off_the_grid,
        "repeats": _repeats,
        "lines": _between_neighbours,
        "near_repeats": _near_repeats,
    }
    for trace, test in tests.items():
        found = {label: test(subject, inside, outside) for label, inside, outside in _classes(subject)}
        if evidence := {label: text for label, text in found.items() if text}:
            return trace, evidence
    return None


def _remedy(subject: Subject, trace: Any, labels: tuple[str, ...]) -> Oversampled | None:
    """None if real rows cannot be told from made ones."""
    if trace == "near_repeats" or subject.context.arrangement.is_thinned:
        return None
    decimals: dict[str, int] = {}
    for label, inside, outside in _classes(subject):
        if label in labels and trace == "decimals":
            decimals |= {name: count for name, (count, _) in _grids(subject, inside, outside).items()}
        if label in labels and trace == "repeats":
            # Where rows repeat by nature, leaving the repeats out would thin the real rows too.
            distinct = len(pd.unique(subject.row_digests[inside]))
            others = np.random.default_rng(subject.seed).permutation(subject.row_digests[outside])[:distinct]
            if pd.Series(others).duplicated().mean() > _NATURAL_REPEATS:
                return None
    return Oversampled(classes=labels, trace=trace, decimals=decimals)


def _leaves_real_rows(subject: Subject, made: Flags) -> bool:
    """Enough of two classes must be left, with no trace among them."""
    left = np.bincount(subject.examples.target.astype(np.int64), ~made)
    if not made.any() or np.sort(left)[-2] < _FEWEST_REAL:
        return False
    rest = replace(subject, rows=subject.rows[~made], related=None)
    return _traces(rest) is None


def _classes(subject: Subject) -> Iterator[tuple[str, Flags, Flags]]:
    """Each large class's name, its rows and all the others."""
    target = subject.examples.target
    counts = np.bincount(target.astype(np.int64))
    large = [at for at in np.argsort(-counts, kind="stable")[:_MOST_CLASSES] if counts[at] >= _FEWEST_ROWS]
    for at in large if len(large) > 1 else ():
        yield subject.problem.classes[at], target == at, target != at


def _repeats(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Chance is what the other classes show, or the class itself once its columns are shuffled.

    Each distinct row counts once, so a default that fills many rows, as of idle accounts, counts for little.
    """
    rng, digests = np.random.default_rng(subject.seed), subject.row_digests
    target = subject.examples.target
    rivals = [target == at for at in np.unique(target[outside])]
    rival = max(rivals, key=lambda rows: len(pd.unique(digests[rows])))
    ours = rng.permutation(np.flatnonzero(inside))[: rival.sum()]
    own, others = _log_counts(digests[ours]), _log_counts(digests[rival])
    if not _is_above(own, others):
        return None
    shuffled = np.zeros(len(ours), dtype=np.uint64)
    for column in subject.problem.inputs:
        shuffled = mix(shuffled ^ rng.permutation(value_digests(subject.rows[column.name].iloc[ours])))
    if not _is_above(own, _log_counts(shuffled)):
        return None
    distinct, theirs = (len(pd.unique(digests[rows])) for rows in (inside, rival))
    are_copied = subject.rows["_group"][rival].duplicated().mean() > _NATURAL_REPEATS
    if are_copied and inside.sum() / distinct < _TIMES_AS_OFTEN * rival.sum() / theirs:
        return None  # Every class has copies, and the split keeps them together.
    return (
        f"its {inside.sum():,} rows hold only {distinct:,} different ones, where "
        f'the {rival.sum():,} of "{subject.problem.classes[int(target[rival][0])]}" hold {theirs:,}'
    )


def _log_counts(digests: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.bincount(pd.factorize(digests)[0])))


def _is_above(own: np.ndarray, usual: np.ndarray) -> bool:
    excess = own.mean() - usual.mean()
    noise = np.sqrt(own.var() / len(own) + usual.var() / len(usual))
    return bool(len(own) >= 5 and excess > max(0.1 + 0.4 * usual.mean(), _ERRORS * noise))


def _near_repeats(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Repeats with noise added, or with a new timestamp."""
    target = subject.examples.target
    if inside.sum() < _EVENED * np.bincount(target.astype(np.int64)).max():
        return None  # Some classes repeat themselves by nature, as spam does. Oversampling evens the sizes.
    twins = subject.twins
    has_twin = (twins.closeness[:, 0] > TWIN) & (target[twins.rows] == target[twins.neighbours[:, 0]])
    ours = has_twin[inside[twins.rows]]
    rivals = (has_twin[target[twins.rows] == at] for at in np.unique(target[outside]))
    # A smaller class has fewer twins by nature, so only a class of like size is a fair measure.
    fair = [theirs for theirs in rivals if len(theirs) >= max(_FEWEST_ROWS, 0.7 * len(ours))]
    if not fair or len(ours) < _FEWEST_ROWS:
        return None
    theirs = min(fair, key=np.mean)
    table = [[side.sum(), (~side).sum()] for side in (ours, theirs)]
    if ours.mean() < 0.25 + 2 * theirs.mean() or fisher_exact(table).pvalue > _BY_CHANCE:
        return None
    return (
        f"{percent(ours.mean())} of its rows have a near copy, against {percent(theirs.mean())} in another "
        f"class"
    )


OVERSAMPLED = Check("Oversampling", "A class filled up with repeated or made-up rows", _check_oversampling)


def _off_the_grid(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Points between whole or rounded numbers are neither."""
    odd = _grids(subject, inside, outside)
    if len(odd) < 2:
        return None
    return (
        f"{percent(max(share for _, share in odd.values()))} of its rows have decimals in "
        f"{quoted_list(odd, 3)} that another class never has"
    )


def _grids(subject: Subject, inside: Flags, outside: Flags) -> dict[str, tuple[int, float]]:
    """By column, the decimals that another class keeps to, and the share of this one's rows that has more."""
    rows = subject.sample(_SAMPLED_ROWS)
    names, values = _numbers(subject, rows)
    target = subject.examples.target[rows]
    rivals = [target == at for at in np.unique(target[outside[rows]])]
    grids = {}
    for name, column in zip(names, values.T, strict=True):
        for decimals in range(MOST_DECIMALS):
            is_off = is_off_grid(column, decimals)
            # Every class has real rows, so the grid must hold for some of this one's too.
            if any((column[rival] != 0).sum() >= _ASKED and not is_off[rival].any() for rival in rivals):
                grids[name] = decimals, float(is_off[inside[rows]].mean())
                break
    return {name: grid for name, grid in grids.items() if 0.15 <= grid[1] < 0.995}


def _between_neighbours(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Rows that lie on the straight line between two neighbours, far more often than in another class."""
    target = subject.examples.target
    counts = np.bincount(target[outside].astype(np.int64))
    rng = np.random.default_rng(subject.seed)
    size = min(int(inside.sum()), counts.max(), _SAMPLED_ROWS)
    ours, theirs = (
        rng.permutation(np.flatnonzero(rows))[:size] for rows in (inside, target == counts.argmax())
    )
    values = _numbers(subject, np.r_[ours, theirs])[1]
    columns = _finest(values[:size], values[size:])
    if len(columns) < _FINEST or size < _ASKED:
        return None
    own, usual = (_bends(side, columns) for side in (values[:size], values[size:]))
    if min(len(own), len(usual)) < _ASKED / 2:
        return None
    share = np.mean(own < np.quantile(usual, _USUAL_SHARE) / 4)
    if share < _MADE_UP_SHARE:
        return None
    shown = percent(float(share))
    return f"at least {shown} of its rows lie on a straight line between two others, as SMOTE puts them"


def _numbers(subject: Subject, rows: np.ndarray) -> tuple[list[str], Floats]:
    chosen = [at for at, feature in enumerate(subject.features) if feature.kind == "number"]
    return [subject.features[at].source for at in chosen], subject.examples.values[rows[:, None], chosen]


def _finest(ours: Floats, theirs: Floats) -> list[int]:
    """The columns that rounding blurs least, less any that the others give: on a plane, lines are common."""
    distinct = np.array([len(np.unique(column)) for column in theirs.T])
    chosen: list[int] = []
    for at in np.argsort(-distinct, kind="stable")[: 3 * _FINEST]:
        tried = ours[:, [*chosen, at]]
        tried = tried[~np.isnan(tried).any(axis=1)]
        if distinct[at] < _FINE_VALUES or len(tried) < len(ours) / 2 or not tried.std(axis=0).all():
            continue
        if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(tried.T)))[0] > _FLAT:
            chosen.append(int(at))
    finest = distinct[chosen[:_FINEST]].min(initial=len(theirs))
    return [at for at in chosen if distinct[at] >= finest / 2]


def _bends(values: Floats, columns: list[int]) -> Floats:
    """For some rows, the least angle by which a path from one neighbour to another bends at the row."""
    values = np.nan_to_num(values[~np.isnan(values[:, columns]).any(axis=1)])
    scaled = values / (values.std(axis=0) + 1e-300)
    # The rows may have been made from neighbours by raw or by standardised distance.
    last = min(_NEIGHBOURS, len(values)) - 1
    nearest = np.hstack(
        [np.argpartition(cdist(view[:_ASKED], view), last)[:, :_NEIGHBOURS] for view in (values, scaled)]
    )
    steps = scaled[:, columns][nearest] - scaled[:_ASKED, None, columns]
    steps[(steps != 0).sum(axis=2) < _FINEST] = 0  # Equal values line rows up by themselves.
    steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300
    return np.asarray(np.arccos(np.clip(-(steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)), -1, 1)))

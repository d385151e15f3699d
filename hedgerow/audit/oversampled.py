"""Doubts a table in which a class was filled up with repeats, or with rows made from its own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.holdout.copies import TWIN
from hedgerow.holdout.hashing import mix, value_digests
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.findings import Finding
from hedgerow.text import percent, quoted_list

_FEWEST_ROWS = 30
_MOST_CLASSES = 8
_ERRORS = 5
_BY_CHANCE = 1e-7


_SAMPLED_ROWS = 20_000
_ASKED = 80
_NEIGHBOURS = 60
_DECIMALS = 7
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
    tests = {
        "repeats": _repeats,
        "off_the_grid": _off_the_grid,
        "between_neighbours": _between_neighbours,
        "near_repeats": _near_repeats,
    }
    for trace, test in tests.items():
        for label, inside, outside in _classes(subject):
            if evidence := test(subject, inside, outside):
                is_two = len(subject.problem.classes) == 2
                message = (
                    f'Class "{label}" seems to have been oversampled: {evidence}. Its share of '
                    f"{percent(inside.mean())} is then not the real one, so the probabilities will be too "
                    f"high, and test rows made from fitted ones flatter the score. Give the table as it was"
                    + (", and weigh the class with decision.costs: {false_negative: 5}." if is_two else ".")
                )
                finding = Finding(
                    kind="oversampled",
                    severity="warning",
                    columns=(subject.problem.target,),
                    message=message,
                    evidence={"class": label, "share": float(inside.mean()), "trace": trace},
                )
                return CheckResult((finding,), related=pd.factorize(subject.row_digests)[0])
    return CheckResult()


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
    return (
        f"its {inside.sum():,} training rows hold only {distinct:,} different ones, where "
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
    twins = subject.twins
    target = subject.examples.target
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
    rows = subject.sample(_SAMPLED_ROWS)
    names, values = _numbers(subject, rows)
    target = subject.examples.target[rows]
    rivals = [target == at for at in np.unique(target[outside[rows]])]
    shares = {}
    for name, column in zip(names, values.T, strict=True):
        for decimals in range(_DECIMALS):
            with np.errstate(invalid="ignore"):
                is_off = np.abs(column * 10**decimals - np.round(column * 10**decimals)) > 1e-4
            # Every class has real rows, so the grid must hold for some of this one's too.
            if any((column[rival] != 0).sum() >= _ASKED and not is_off[rival].any() for rival in rivals):
                shares[name] = is_off[inside[rows]].mean()
                break
    odd = [name for name, share in shares.items() if 0.15 <= share < 0.995]
    if len(odd) < 2:
        return None
    return (
        f"{percent(max(shares[name] for name in odd))} of its rows have decimals in {quoted_list(odd, 3)} "
        f"that another class never has"
    )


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
    nearest = np.hstack(
        [np.argsort(cdist(view[:_ASKED], view))[:, :_NEIGHBOURS] for view in (values, scaled)]
    )
    steps = scaled[:, columns][nearest] - scaled[:_ASKED, None, columns]
    steps[(steps != 0).sum(axis=2) < _FINEST] = 0  # Equal values line rows up by themselves.
    steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300
    return np.asarray(np.arccos(np.clip(-(steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)), -1, 1)))

"""Doubts a table in which a class was filled up with repeats, or with rows made from its own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from hedgerow.audit.check import Check, CheckResult, Subject
from hedgerow.audit.interpolation import between_neighbours, off_the_grid
from hedgerow.holdout.hashing import mix, value_digests
from hedgerow.holdout.likeness import TWIN
from hedgerow.learners.interface import Flags
from hedgerow.schemas.findings import doubt
from hedgerow.text import percent

_FEWEST_ROWS = 30
_MOST_CLASSES = 8
_ERRORS = 5
_BY_CHANCE = 1e-7


def _check_oversampling(subject: Subject) -> CheckResult:
    if not subject.problem.classes:
        return CheckResult(skipped="the target has no classes")
    if skipped := subject.cannot_measure():
        return CheckResult(skipped=skipped)
    for test in (_repeats, off_the_grid, between_neighbours, _near_repeats):
        for label, inside, outside in _classes(subject):
            if evidence := test(subject, inside, outside):
                is_two = len(subject.problem.classes) == 2
                message = (
                    f'Class "{label}" seems to have been oversampled: {evidence}. Its share of '
                    f"{percent(inside.mean())} is then not the real one, so the probabilities will be too "
                    f"high, and test rows made from fitted ones flatter the score. Give the table as it was"
                    + (", and weigh the class with decision.costs: {false_negative: 5}." if is_two else ".")
                )
                finding = doubt("oversampled", (subject.problem.target,), message)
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

"""The traces of rows that were made up between two others of their class, as SMOTE makes them."""

import numpy as np
from scipy.spatial.distance import cdist

from hedgerow.audit.check import Subject
from hedgerow.learners.interface import Flags, Floats
from hedgerow.text import percent, quoted_list

_ROWS = 20_000
_ASKED = 80
_NEIGHBOURS = 60
_DECIMALS = 7
_FINE_VALUES = 20
_FINEST = 3
_USUAL_SHARE = 0.05
_MADE_UP_SHARE = 0.3
_FLAT = 1e-3


def off_the_grid(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Points between whole or rounded numbers are neither."""
    rows = subject.sample(_ROWS)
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


def between_neighbours(subject: Subject, inside: Flags, outside: Flags) -> str | None:
    """Rows that lie on the straight line between two neighbours, far more often than in another class."""
    target = subject.examples.target
    counts = np.bincount(target[outside].astype(np.int64))
    rng = np.random.default_rng(subject.seed)
    size = min(int(inside.sum()), counts.max(), _ROWS)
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

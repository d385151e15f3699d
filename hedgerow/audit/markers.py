"""The columns whose value may mark one person or thing across rows, judged without any label."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.holdout.likeness import Profile, ordered_values
from hedgerow.learners.interface import Floats, Ints
from hedgerow.text import name_words

_ROWS = 12_000
_ROWS_OF_A_VALUE = 40
_FEWEST_NAMED = 8
_FEWEST_UNNAMED = 30
_REPEATED_SHARE = 0.1
_PLACEHOLDER_SHARE = 0.2
_FIXED = 0.99
_ALIKE = 0.5
_KEY_WORDS = {"id", "key", "uuid", "guid", "no", "nr", "ref", "number", "code"}
_THINGS = re.compile(
    r"(cust(omer)?|client|user|person|patient|subject|participant|member|account|acct|household|family|"
    r"employee|student|policy|borrower|device|machine|store|shop|company|firm|site|session|[pu]id)(id|no)?"
)


@dataclass(frozen=True)
class Marker:
    name: str
    codes: Ints
    """Each row's value as a number. A blank or a placeholder marks nothing, and gets a number of its own."""
    sample: Ints
    """Row positions in the order of their values, with most values' rows all there."""
    is_named: bool
    """Whether it is named as a key or a person is."""
    is_evident: bool
    """Whether its name or the other columns show what it is, so that no label is needed to tell."""

    def likeness(self, places: Floats) -> float:
        """How much more alike a value's rows are than those of adjacent values: from 0, as for an amount."""
        return _likeness(places, self.codes[self.sample])


def find_markers(rows: pd.DataFrame, together: Ints, seed: int) -> list[Marker]:
    """Rows that share a number in `together` are already one thing, and do not count as repeats."""
    rng = np.random.default_rng(seed)
    found = (_as_marker(str(name), rows, together, rng) for name in rows)
    return [marker for marker in found if marker]


def naming(name: str) -> int:
    """2 for a name that says whose the row is, 1 for that of any other key, and otherwise 0.

    >>> [naming(name) for name in ("customerID", "id", "Patient", "order_no", "account_age", "zip_code")]
    [2, 2, 2, 1, 0, 0]
    """
    words = name_words(name) or [""]
    rest = [word for word in words if word not in {*_KEY_WORDS, "name", "email"}]
    is_key = words[-1] in _KEY_WORDS or words[0] == "id"
    if words == ["id"] or (rest and _THINGS.fullmatch(rest[-1]) and (is_key or len(rest) == 1)):
        return 2
    return int(is_key and words[-1] != "code")


def _as_marker(name: str, rows: pd.DataFrame, together: Ints, rng: np.random.Generator) -> Marker | None:
    values, is_named = rows[name], naming(name) > 0
    codes, distinct = pd.factorize(values)
    if len(distinct) < (_FEWEST_NAMED if is_named else _FEWEST_UNNAMED):
        return None
    sizes = np.bincount(codes + 1)
    is_blank = (codes < 0) | (sizes[codes + 1] > _PLACEHOLDER_SHARE * len(rows))
    codes = np.argsort(np.argsort(np.asarray(distinct), kind="stable"))[codes]
    codes[is_blank] = len(distinct) + np.arange(is_blank.sum())
    some_group = np.empty(codes.max() + 1, dtype=np.int64)
    some_group[codes] = together
    crosses = np.bincount(codes, together != some_group[codes]) > 0
    if crosses[codes].mean() < _REPEATED_SHARE:
        return None
    sample = _sample(codes, rng)
    if is_named:
        return Marker(name, codes, sample, True, True)

    others = Profile.of(rows.iloc[sample], [str(other) for other in rows if other != name])
    varied = others.places[others.ties.mean(axis=1) < 1 - _REPEATED_SHARE]
    alike = np.array([_likeness(places, codes[sample]) for places in varied])
    fixed = int((alike >= _FIXED).sum())
    numbers = ordered_values(values)
    is_small = len(distinct) ** 2 >= len(rows) * 2 or len(distinct) >= 500
    is_shown = len(alike) > 1 and (fixed > 1 or np.median(alike) >= _ALIKE)
    if numbers is None or values.dtype.kind == "M":
        # A few large classes of rows, such as regions, are an ordinary category.
        return (
            Marker(name, codes, sample, False, bool(is_shown and numbers is None))
            if is_small or is_shown
            else None
        )
    issued = np.sort(np.asarray(distinct, dtype=np.float64))
    is_whole = not (issued % 1).any()
    if is_whole and len(issued) > np.ptp(issued) / 2 and (is_small or is_shown):
        return Marker(name, codes, sample, False, bool(is_shown))
    # An amount marks something if it fixes other columns. If it fixes nearly all, the rows are copies.
    fixes = 0 < fixed < len(alike) - 1 if is_whole else 0 < fixed < len(alike) / 2
    return Marker(name, codes, sample, False, False) if fixes else None


def _sample(codes: Ints, rng: np.random.Generator) -> Ints:
    """A run of adjacent values, or all of them: rows drawn one by one would seldom share a value."""
    shuffled = rng.permutation(len(codes))
    ordered = shuffled[np.argsort(codes[shuffled], kind="stable")]
    turn = np.arange(len(codes)) - np.searchsorted(codes[ordered], codes[ordered])
    ordered = ordered[turn < max(_ROWS_OF_A_VALUE, _ROWS // (codes.max() + 1))]
    repeats = np.flatnonzero(np.diff(codes[ordered]) == 0)
    start = max(0, min(int(np.median(repeats)) - _ROWS // 2, len(ordered) - _ROWS))
    return np.asarray(ordered[start : start + _ROWS])


def _likeness(places: Floats, codes: Ints) -> float:
    steps, is_same = np.minimum(np.abs(np.diff(places)), 1), np.diff(codes) == 0
    if is_same.all() or not steps[~is_same].any():
        return 0.0
    return float(1 - steps[is_same].mean() / steps[~is_same].mean())

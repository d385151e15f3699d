"""The columns whose value may mark one person or thing across rows, judged without any label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.holdout.copies import Profile
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.contract import RISING
from hedgerow.tables.key_names import is_place, naming
from hedgerow.tables.typing.numbers import has_fractions

_ROWS = 12_000
_ROWS_OF_A_VALUE = 40
_FEWEST_NAMED = 15
_FEWEST_UNNAMED = 30
_REPEATED_SHARE = 0.1
_PLACEHOLDER_SHARE = 0.2
_FIXED = 0.99
_LOOSE = 0.9
_ALIKE = 0.5
_MANY_VALUES = 500


@dataclass(frozen=True)
class Marker:
    columns: tuple[str, ...]
    """As `split.group` would have them."""
    codes: Ints
    """Each row's value as a number. A blank or a placeholder marks nothing, and gets a number of its own."""
    sample: Ints
    """Row positions in the order of their values, with most values' rows all there."""
    is_named: bool
    """Whether it is named as a key or a person is."""
    is_shown: bool
    """Whether the rows of one value agree in other columns, as a person's do."""
    is_fine: bool
    """Whether it has many values of few rows each."""

    @property
    def is_evident(self) -> bool:
        return self.is_named or self.is_shown

    @property
    def is_a_person(self) -> bool:
        """Or a thing like one, whatever the outcomes of its rows are."""
        return self.is_named or (self.is_shown and self.is_fine)

    @property
    def is_plain(self) -> bool:
        """Whether the table itself draws the lines, which no search among columns had to find."""
        return len(self.columns) == 1 or RISING in self.columns

    def likeness(self, places: Floats) -> float:
        """How much more alike a value's rows are than those of adjacent values: from 0, as for an amount."""
        return float(_likeness(places[None], self.codes[self.sample])[0])


def find_markers(rows: pd.DataFrame, together: Ints, seed: int) -> list[Marker]:
    """Rows that share a number in `together` are already one thing, and do not count as repeats."""
    rng = np.random.default_rng(seed)
    # Rows that share a place are neighbours, and the future brings more from the same places.
    rows = rows.drop(columns=[name for name in rows if is_place(str(name))])
    profile = Profile.of(rows, list(rows.columns))
    found = (_as_marker(str(name), values, profile, together, rng) for name, values in rows.items())
    return [marker for marker in found if marker]


def _as_marker(
    name: str, values: pd.Series, profile: Profile, together: Ints, rng: np.random.Generator
) -> Marker | None:
    is_named = naming(name) > 0
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and has_fractions(values)):
        return None  # A date or a price is nobody, however many rows share it.
    codes, distinct = pd.factorize(values)
    if len(distinct) < (_FEWEST_NAMED if is_named else _FEWEST_UNNAMED):
        return None
    sizes = np.bincount(codes + 1)
    is_blank = (codes < 0) | (sizes[codes + 1] > _PLACEHOLDER_SHARE * len(values))
    codes = np.argsort(np.argsort(np.asarray(distinct), kind="stable"))[codes]
    codes[is_blank] = len(distinct) + np.arange(is_blank.sum())
    some_group = np.empty(codes.max() + 1, dtype=np.int64)
    some_group[codes] = together
    crosses = np.bincount(codes, together != some_group[codes]) > 0
    if crosses[codes].mean() < _REPEATED_SHARE:
        return None
    sample = whole_values(codes, rng)
    is_varied = profile.ties[:, sample].mean(axis=1) < 1 - _REPEATED_SHARE
    others = profile.places[:, sample][is_varied & (np.array(profile.names) != name)]
    alike = _likeness(others.astype(np.float64), codes[sample])
    fixed, loose = int((alike >= _FIXED).sum()), int((alike < _LOOSE).sum())
    # A few large classes of rows, such as regions, are an ordinary category.
    is_fine = len(distinct) ** 2 >= len(values) * 2 or len(distinct) >= _MANY_VALUES
    is_shown = len(alike) > 1 and bool(fixed > 1 or np.median(alike) >= _ALIKE)
    if is_named or values.dtype.kind not in "iuf" or _is_issued(np.asarray(distinct, dtype=np.float64)):
        is_shown = is_shown or (is_fine and any(_once_each(codes[sample], column) for column in others))
        is_marker = naming(name) == 2 or is_fine or is_shown
    else:
        is_marker, is_shown = fixed > 0 and loose > 0, fixed > 1 and loose > 1
    return Marker((name,), codes, sample, is_named, is_shown, is_fine) if is_marker else None


def _once_each(codes: Ints, occasions: Floats) -> bool:
    """Whether each value has one row at most for each occasion, where chance would give it several."""
    occasion, distinct = pd.factorize(occasions)
    shuffled = np.random.default_rng(0).permutation(occasion)
    found, by_chance = (
        pd.Series(codes * len(distinct) + one).duplicated().mean() for one in (occasion, shuffled)
    )
    return bool(by_chance >= _REPEATED_SHARE and found <= by_chance / 20)


def _is_issued(numbers: Floats) -> bool:
    """Whole numbers that leave few gaps."""
    return not has_fractions(numbers) and bool(len(numbers) > np.ptp(numbers) / 2)


def whole_values(codes: Ints, rng: np.random.Generator) -> Ints:
    """A run of adjacent values, or all of them: rows drawn one by one would seldom share a value."""
    sizes = np.bincount(codes)
    wanted = np.minimum(sizes, max(_ROWS_OF_A_VALUE, _ROWS // len(sizes)))
    ends, repeated = np.cumsum(wanted), np.flatnonzero(sizes > 1)
    start = max(0, min(ends[repeated[len(repeated) // 2]] - _ROWS // 2, ends[-1] - _ROWS))
    chances = np.where((ends > start) & (ends <= start + _ROWS), wanted / sizes.clip(1), 0)
    rows = np.flatnonzero(chances[codes])
    rows = rng.permutation(rows[rng.random(len(rows)) < chances[codes[rows]]])
    return np.asarray(rows[np.argsort(codes[rows], kind="stable")])


def _likeness(places: Floats, codes: Ints) -> Floats:
    """One figure for each line of `places`."""
    steps, is_same = np.minimum(np.abs(np.diff(places)), 1), np.diff(codes) == 0
    if is_same.all() or not is_same.any():
        return np.zeros(len(places))
    within, between = steps[:, is_same].mean(axis=1), steps[:, ~is_same].mean(axis=1)
    return np.where(between > 0, 1 - within / np.maximum(between, 1e-30), 0)

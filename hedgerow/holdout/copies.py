"""Rows that are copies of each other, as against rows that merely happen to agree.

Exact copies share a digest. Near copies are twins: far more alike than a row and its nearest neighbours have
any reason to be. They are bound into small sets, which later rows may join but never merge.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.holdout.clocks import ordered_values
from hedgerow.holdout.groups import group_digests, linked_families
from hedgerow.holdout.hashing import Digests, row_digests, value_digests
from hedgerow.holdout.memory import positions, valid_rows
from hedgerow.learners.compiled import kernel
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.contract import RUNS, Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.split import CopiesSummary, CopyRule
from hedgerow.tables.typing.numbers import has_fractions
from hedgerow.text import counted

# Values this common are a default, such as an account never used, and one part could not hold them fairly.
COMMON_SHARE = 0.05
COMMON_ROWS = 100
_FEWEST_REPEATS = 20
_DISCORD = 0.3
_CHAINED_SHARE = 0.2


_ONE_BLOCK = 5_000
_BLOCK = 256
_PASSES = 8
_CELLS_A_COLUMN = 12
_SORTED_COLUMNS = 8


_COMPARISONS = 2e8
_FEWEST_ASKED = 300
_MOST_ASKED = 1_500


NEIGHBOURS = 32
TWIN = 2.5
"""The closeness above which two rows are twins. Chance gives such a neighbour to one row in twelve."""
FEWEST_ROWS = 40
_MOST_COLUMNS = 24
_SAMPLED_ROWS = 5_000
_FAR = 2

Singles = NDArray[np.float32]


_CACHED_ROWS = 1024
"""So many of their rows stay in the processor's cache while all of ours pass."""


def find_copies(
    rows: pd.DataFrame,
    contract: Contract,
    setting: str,
    remembered: CopyRule | None,
    memory: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, CopiesSummary]:
    """Each row's digest and whether it is bound to the rows that share it. `rows` needs no target."""
    ignored = tuple(sorted(contract.ignored))
    if remembered and (remembered.ignored != ignored or not set(remembered.columns) <= set(rows.columns)):
        remembered = None  # What tells rows apart for the model has changed.
    columns = remembered.columns if remembered else telling_columns(rows, contract)
    digests = row_digests(rows, columns)
    codes = pd.factorize(digests)[0]
    sizes = np.bincount(codes)
    most_copies = max(COMMON_ROWS, COMMON_SHARE * len(rows))
    if remembered is not None:
        together = remembered.together
    elif setting == "auto":
        together = _chance_pairs(rows, columns) < max(1, _pairs(sizes) / 10)
        together = together and not _would_chain_groups(rows, contract, codes, sizes <= most_copies)
    else:
        together = setting != "independent"
    is_common = (sizes > most_copies) & (setting in ("auto", "near"))
    linked = ~is_common & together & bool(columns)
    if setting == "near":
        before = np.zeros(len(rows), dtype=np.uint64)
        if remembered and memory is not None:
            known = valid_rows(memory)
            before = np.append(known["copy"].to_numpy(), np.uint64(0))[positions(rows["_key"], known["key"])]
        is_linked = linked[codes]
        digests[is_linked] = near_digests(rows[is_linked], columns, digests[is_linked], before[is_linked])
        codes = pd.factorize(digests)[0]
        sizes, linked = np.bincount(codes), np.bincount(codes, is_linked) > 0
        is_common = ~linked
    copies = rows[["_key", "_row"]].assign(values=digests, linked=linked[codes])
    findings = _findings(sizes[linked & (sizes > 1)], int(sizes[is_common & together].sum()), setting)
    return copies, CopiesSummary(
        rule=CopyRule(columns=columns, ignored=ignored, together=together), findings=findings
    )


def _would_chain_groups(rows: pd.DataFrame, contract: Contract, codes: Ints, is_linked: Flags) -> bool:
    """Shoppers who all meet the same prices are no copies of each other, and would end up in one part."""
    if not contract.grouping or set(contract.grouping) - {*rows, *RUNS} or len(is_linked) == len(rows):
        return False
    groups = group_digests(rows, contract.grouping)
    copies = np.where(is_linked[codes], codes + 1, 0).astype(np.uint64)
    alone, chained = (np.bincount(linked_families(*links)).max() for links in ([groups], [groups, copies]))
    return bool(chained > max(_CHAINED_SHARE * len(rows), 2 * alone, COMMON_ROWS))


def have_own_outcomes(sets: pd.Series, labels: pd.Series) -> bool:
    """Whether rows with equal inputs differ in their labels, as one shop's weeks do. Copies agree."""
    codes = pd.Series(pd.factorize(labels)[0], labels.index)
    differs = (codes != codes.groupby(sets).transform("first"))[sets.duplicated()]
    by_chance = 1 - (codes.value_counts(normalize=True) ** 2).sum()
    return len(differs) >= _FEWEST_REPEATS and bool(differs.mean() > _DISCORD * by_chance)


def telling_columns(rows: pd.DataFrame, contract: Contract) -> tuple[str, ...]:
    """The inputs, less those that name each row and so would hide every copy."""
    return tuple(name for name in contract.inputs if not _names_each_row(rows[name]))


def _names_each_row(values: pd.Series) -> bool:
    if values.dtype.kind in "Mb" or (values.dtype.kind == "f" and (has_fractions(values) or values.hasnans)):
        return False
    return bool(values.is_unique)


def _chance_pairs(rows: pd.DataFrame, columns: Sequence[str]) -> float:
    """The pairs of equal rows to expect if the columns were independent."""
    all_pairs = max(1.0, len(rows) * (len(rows) - 1) / 2)
    expected = all_pairs
    for name in columns:
        if expected < 1:
            break
        expected *= _pairs(rows[name].value_counts(dropna=False, sort=False).to_numpy()) / all_pairs
    return expected


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _findings(sizes: np.ndarray, common: int, setting: str) -> tuple[Finding, ...]:
    messages = []
    if len(sizes):
        messages.append(
            f"{counted(int(sizes.sum()), 'row')} are "
            f"{'copies or near copies' if setting == 'near' else 'copies'} of one another, in "
            f"{counted(len(sizes), 'set')}. A model tested on a copy of a row that it was fitted on looks "
            f"better than it is, so each set stays in one fold, and in one part unless dates or your own "
            f"column decide the split."
        )
    if common:
        messages.append(
            f"{counted(common, 'row')} share values so common that they were split row by row. "
            "If they are true copies, set split.copies: together."
        )
    return tuple(Finding(kind="copies", severity="info", message=message) for message in messages)


def near_digests(rows: pd.DataFrame, columns: Sequence[str], exact: Digests, remembered: Digests) -> Digests:
    """One digest for each set. `exact` are the rows' digests, and `remembered` their sets' digests, or 0.

    Only new rows make links, and each set is compared by one of its rows. So no row changes its part, and
    a table that drifts a little each week does not grow into one chain.
    """
    digests = _with_exact_copies(exact, remembered)
    # In the digests' order, which the rows' own order does not change; the row that named a set leads it.
    order = np.lexsort((exact, exact != digests, digests))
    distinct, first = np.unique(digests[order], return_index=True)
    leaders = order[first]
    is_old = np.isin(distinct, remembered)
    if len(leaders) < FEWEST_ROWS or is_old.all() or not columns:
        return digests
    joined = _join(_twins(Profile.of(rows[list(columns)].iloc[leaders], columns), ~is_old), is_old)
    return np.asarray(distinct[joined][np.searchsorted(distinct, digests)])


@dataclass(frozen=True)
class Profile:
    """Columns by rows, the most telling column first."""

    names: tuple[str, ...]
    places: Singles
    """Ranks as shares. Categories and blanks lie far from each other and from every rank."""
    ties: Singles
    """The share of the rows that have the same value."""

    @classmethod
    def of(cls, rows: pd.DataFrame, columns: Sequence[str]) -> Self:
        sample = rows.iloc[:: max(1, len(rows) // _SAMPLED_ROWS)]
        crowding = {name: (np.bincount(pd.factorize(sample[name])[0] + 1) ** 2).sum() for name in columns}
        names = sorted(columns, key=lambda name: crowding[name])[:_MOST_COLUMNS]
        places, ties = np.empty((2, len(names), len(rows)), dtype=np.float32)
        for at, name in enumerate(names):
            places[at], ties[at] = _placed(rows[name])
        return cls(tuple(names), places, ties)

    def nearest(self, rows: Ints, among: Ints, groups: Ints) -> tuple[Ints, Floats]:
        """Each row's nearest neighbours outside its group, the nearest first, and their closeness.

        Chance thins out neighbours by a factor e for each unit of closeness, and leaves one at 0. That holds
        in dense and sparse places alike, as closeness is counted from the row's own further neighbours.
        """
        count = min(NEIGHBOURS, len(among) // 4)
        ours, ties, theirs = self.places[:, rows], self.ties[:, rows], self.places[:, among]
        found, ranked = least_likely(ours, ties, theirs, groups[rows], groups[among], 2 * count)
        unit = max(1.0, float(np.median(ranked[:, count - 1] - ranked[:, -1])) / np.log(2))
        return among[found[:, :count]], (ranked[:, :count] - ranked[:, [count - 1]]) / unit - np.log(count)


@dataclass(frozen=True)
class Twins:
    """For a sample of the rows, the nearest rows that the split does not bind to them."""

    profile: Profile
    rows: Ints
    neighbours: Ints
    """For each of `rows`, the nearest first."""
    closeness: Floats

    @classmethod
    def among(cls, rows: pd.DataFrame, columns: list[str], seed: int) -> Self:
        """Each sampled row meets every row, so the work grows in step with the table."""
        profile = Profile.of(rows, columns)
        count = int(np.clip(_COMPARISONS / profile.places.size, _FEWEST_ASKED, _MOST_ASKED))
        asked = np.random.default_rng(seed).permutation(len(rows))[:count]
        return cls(profile, asked, *profile.nearest(asked, np.arange(len(rows)), rows["_group"].to_numpy()))

    def differing(self, has_twin: Flags) -> tuple[str, ...]:
        """The columns in which most of those rows differ from their nearest."""
        places = self.profile.places
        differs = places[:, self.rows[has_twin]] != places[:, self.neighbours[has_twin, 0]]
        return tuple(
            name for name, share in zip(self.profile.names, differs.mean(axis=1), strict=True) if share > 0.5
        )


def _with_exact_copies(exact: Digests, remembered: Digests) -> Digests:
    """Equal rows share a digest: the one that any of them had before, or else their digest."""
    none = np.iinfo(np.uint64).max
    known = pd.Series(np.where(remembered == 0, none, remembered)).groupby(exact).transform("min").to_numpy()
    return np.where(known == none, exact, known)


def _twins(profile: Profile, is_new: np.ndarray) -> Ints:
    """Pairs of positions, the closest first."""
    pairs, strengths, own = [], [], np.arange(len(is_new))
    for block in _blocks(profile):
        if len(asking := block[is_new[block]]):
            found, closeness = profile.nearest(asking, block, own)
            row, rank = np.nonzero(closeness > TWIN)
            pairs.append(np.column_stack([asking[row], found[row, rank]]))
            strengths.append(closeness[row, rank])
    return np.asarray(np.concatenate(pairs)[np.argsort(-np.concatenate(strengths), kind="stable")])


def _blocks(profile: Profile) -> Iterator[Ints]:
    """A large table is sorted into cells by a few columns at a time, so that twins meet in some pass."""
    width, size = profile.places.shape
    if size <= _ONE_BLOCK:
        yield np.arange(size)
        return
    rng = np.random.default_rng(0)
    for turn in range(_PASSES):
        # The most telling columns take turns to go last, as one of them is what differs between copies.
        columns = np.roll(np.arange(min(width, _SORTED_COLUMNS)), -turn - 1)
        columns[:-1] = rng.permutation(columns[:-1])
        cells = np.floor(profile.places[columns] * _CELLS_A_COLUMN + rng.random((len(columns), 1)))
        yield from np.array_split(np.lexsort(cells[::-1]), size // _BLOCK)


def _join(pairs: Ints, is_old: np.ndarray) -> Ints:
    """Each position's root. A set takes only so many new rows at once, and two old sets never merge."""
    root, size, old = list(range(len(is_old))), [1] * len(is_old), is_old.tolist()

    def find(at: int) -> int:
        while root[at] != at:
            at = root[at]
        return at

    for one, other in zip(*pairs.T.tolist(), strict=True):
        one, other = find(one), find(other)
        if one == other or (old[one] and old[other]) or size[one] + size[other] > NEIGHBOURS:
            continue
        if (old[other], size[other]) > (old[one], size[one]):
            one, other = other, one
        root[other] = one
        size[one] += size[other]
    return np.array([find(at) for at in range(len(root))])


def _placed(values: pd.Series) -> tuple[Floats, Floats]:
    numbers = ordered_values(values)
    keys = value_digests(values) if numbers is None else numbers
    codes, distinct = pd.factorize(keys, sort=True, use_na_sentinel=False)
    shares = np.bincount(codes) / len(values)
    if numbers is None:
        return _FAR * codes.astype(np.float64), shares[codes]
    return np.where(np.isnan(distinct), _FAR, np.cumsum(shares) - shares / 2)[codes], shares[codes]


def least_likely(
    ours: Singles, ties: Singles, theirs: Singles,
    our_groups: Ints, their_groups: Ints, count: int,
) -> tuple[Ints, Floats]:  # fmt: skip
    """For each of our rows, the `count` of theirs that chance is least likely to bring so close.

    Gives their positions, the nearest first, and minus the log of that chance. Rows of its own group are
    passed over, and where too few are left, the figure is -1. The tables are columns by rows.
    """
    found, chances = np.zeros((len(our_groups), count), np.int64), np.full((len(our_groups), count), math.e)
    theirs = np.ascontiguousarray(theirs)
    our_groups, their_groups = our_groups.astype(np.int64), their_groups.astype(np.int64)

    def search(part: slice) -> None:
        places, tied = (np.ascontiguousarray(table[:, part]) for table in (ours, ties))
        products = np.empty(_CACHED_ROWS)
        _search(places, tied, theirs, our_groups[part], their_groups, products, found[part], chances[part])

    if len(our_groups) * theirs.size < _COMPARISONS / 2:
        search(slice(None))
    else:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(search, (slice(len(our_groups) // 2), slice(len(our_groups) // 2, None))))
    return found, -np.log(chances)


@kernel
def _search(
    ours: Singles, ties: Singles, theirs: Singles,
    our_groups: Ints, their_groups: Ints, products: Floats, found: Ints, chances: Floats,
) -> None:  # fmt: skip
    last, one = found.shape[1] - 1, np.float32(1)
    for start in range(0, len(their_groups), _CACHED_ROWS):
        size = min(_CACHED_ROWS, len(their_groups) - start)
        for row in range(len(our_groups)):
            for at in range(size):
                products[at] = 1.0
            for column in range(len(ours)):
                place, tied, places = (
                    ours[column, row],
                    ties[column, row],
                    theirs[column, start : start + size],
                )
                for at in range(size):
                    apart = abs(place - places[at])
                    chance = apart + apart + tied
                    products[at] *= chance if chance < one else one
            for at in range(size):
                if products[at] < chances[row, last] and our_groups[row] != their_groups[start + at]:
                    rank = last
                    while rank and chances[row, rank - 1] > products[at]:
                        chances[row, rank], found[row, rank] = chances[row, rank - 1], found[row, rank - 1]
                        rank -= 1
                    chances[row, rank], found[row, rank] = products[at], start + at

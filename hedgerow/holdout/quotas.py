"""The random split: new families of rows fill each stratum's quotas, and no old one moves."""

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import Words, mix
from hedgerow.holdout.memory import TRAIN, UNPLACED
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.spec import SplitSpec

MAX_BINS = 10
ROWS_PER_BIN = 20


def fill_quotas(
    family: Ints, exposure: Ints, target: pd.Series, words: Words, settings: SplitSpec
) -> tuple[Ints, dict[str, int]]:
    """Each row's part, and the row counts of the classes that were too small to divide.

    A family is the rows that must stay together; they share one `exposure`. `words` are the keys' digests.
    """
    family = pd.factorize(family)[0]
    size = np.bincount(family)
    part = np.empty(len(size), dtype=np.int64)
    part[family] = exposure
    lot = np.full(len(size), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(lot, family, words)
    lot = mix(lot ^ mix(np.array([settings.seed], dtype=np.uint64)))
    shares = np.array([settings.test, settings.validation, 1 - settings.test - settings.validation])
    is_new = part == UNPLACED
    part[is_new & (size > 2 * shares[:TRAIN].max() * len(family)) & (size > 1)] = TRAIN

    if target.dtype.kind == "f":
        _fill(part, size, _target_bins(np.bincount(family, target.to_numpy()) / size), lot, shares)
        return part[family], {}

    counts = target.value_counts()
    ranked = sorted(counts.index[counts > 0], key=lambda name: (counts[name], name.casefold()))
    label = target.cat.set_categories(ranked).cat.codes.to_numpy(np.int64)
    stratum = np.full(len(size), len(ranked))
    np.minimum.at(stratum, family, label)  # A family counts for its rarest class.
    least_share = min((share for share in shares[:TRAIN] if share), default=1.0)
    is_small = np.bincount(label) * least_share < 1 - 1e-9
    part[is_new & is_small[stratum]] = TRAIN
    _fill(part, size, stratum, lot, shares)
    for untrained in np.setdiff1d(label, label[part[family] == TRAIN]):
        movable = np.unique(family[(label == untrained) & is_new[family]])
        if len(movable):
            part[movable[lot[movable].argmin()]] = TRAIN
    is_small |= np.bincount(label, part[family] != TRAIN) == 0
    undivided = np.flatnonzero(is_small & (shares[TRAIN] < 1))
    return part[family], {ranked[code]: int(counts[ranked[code]]) for code in undivided}


def _target_bins(means: Floats) -> Ints:
    bins = int(np.clip(len(means) // ROWS_PER_BIN, 1, MAX_BINS))
    return np.searchsorted(np.quantile(means, np.arange(1, bins) / bins), means, side="right")


def _fill(part: Ints, size: Ints, stratum: Ints, lot: Words, shares: Floats) -> None:
    """Places the unplaced families in `part`, in the order of their lots."""
    order = np.lexsort((lot, stratum))
    owed = np.zeros(len(shares))  # Rounding is carried on, so that the totals come out right too.
    for members in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        new, placed = members[part[members] == UNPLACED], members[part[members] != UNPLACED]
        if not len(new):
            continue
        held = np.bincount(part[placed], size[placed], minlength=len(shares))
        lacking = np.maximum(shares * size[members].sum() - held, 0)
        due = lacking * size[new].sum() / lacking.sum() + owed
        middles = np.cumsum(size[new]) - size[new] / 2
        part[new] = np.searchsorted(np.cumsum(np.maximum(due, 0))[:TRAIN], middles)
        owed = due - np.bincount(part[new], size[new], minlength=len(shares))

"""People or things that no one column marks: several columns that repeat together, or runs of rows.

All are judged without any label.
"""

import numpy as np
import pandas as pd

from hedgerow.audit.markers import Marker, whole_values
from hedgerow.audit.panels import rising_runs
from hedgerow.audit.sorting import runs_one_way
from hedgerow.holdout.hashing import mix, row_digests, value_digests
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import RISING, ROW_ORDER

_ROWS = 12_000
_ANCHORS = 3
_MOST_COLUMNS = 40
_FEWEST_THINGS = 30
_REPEATED_SHARE = 0.3
_FINE = 0.1
_KEPT_PAIRS = 0.6
_BEYOND_CHANCE = 20
_FEWEST_FIXED = 3
_FIXED_SHARE = 1 / 3
_RUN_RATE = 0.6
_LIKE_RATE = 1.4
_COINCIDING = 0.85
_LEADING = 0.4
_LEAST_VARIED = 0.05


def repeating_together(rows: pd.DataFrame, together: Ints, seed: int) -> Marker | None:
    """Much of a row comes back unchanged in others, far more often than chance would bring it."""
    sample = rows.iloc[:: max(1, len(rows) // _ROWS)]
    chance = {str(name): _agreeing(pd.factorize(values)[0]) for name, values in sample.items()}
    varied = sorted((name for name in chance if chance[name] < 1 - _LEAST_VARIED), key=chance.__getitem__)
    varied = varied[:_MOST_COLUMNS]
    # A column that hardly ever repeats is one of those that differ from row to row.
    fine = (name for name in varied if chance[name] <= _FINE)
    anchors = [name for name in fine if rows[name].duplicated().mean() >= _REPEATED_SHARE / 2]
    found = (_fixed_with(anchor, rows[varied], together, chance) for anchor in anchors[:_ANCHORS])
    fixed = max(found, key=len, default=[])
    if len(fixed) < max(_FEWEST_FIXED, _FIXED_SHARE * len(varied)) or len(fixed) == len(varied):
        return None
    # Numbers stay features under split.group, so they alone are named where they suffice.
    numbers = [name for name in fixed if rows[name].dtype.kind == "f"]
    is_enough = len(numbers) > 1 and _count(rows, numbers) >= 0.95 * _count(rows, fixed)
    names = tuple(str(name) for name in rows if name in (numbers if is_enough else fixed))
    return _marker(names, pd.factorize(row_digests(rows, names))[0], seed)


def in_runs(rows: pd.DataFrame, order: Ints, seed: int) -> Marker | None:
    """Several columns hold still over neighbouring rows, and then change at the same row.

    A sorted table has runs too, but its keys run one way.
    """
    head = rows.iloc[order[:_ROWS]]
    codes = {str(name): pd.factorize(values, sort=True)[0] for name, values in head.items()}
    varies = {name: share for name in codes if (share := 1 - _agreeing(codes[name])) >= _LEAST_VARIED}
    changes = {name: np.diff(codes[name]) != 0 for name in varies}
    # The share of rows at which a new thing begins, if the column is fixed for each.
    rates = {name: changes[name].mean() / varies[name] for name in varies}
    steady = [
        name for name in rates if rates[name] <= _RUN_RATE and changes[name].sum() >= _FEWEST_THINGS / 3
    ]
    steady.sort(key=rates.__getitem__)

    def is_witness(name: str, leader: str) -> bool:
        coincides = changes[leader][changes[name]].mean() >= _COINCIDING * varies[leader]
        is_own = _count(head, [leader, name]) > 1.2 * _count(head, [leader])  # And no mere recoding.
        return bool(rates[name] <= _LIKE_RATE * rates[leader] and coincides and is_own)

    leaders = [name for name in steady if varies[name] >= _LEADING and not runs_one_way(codes[name])]
    for leader in leaders[: 3 * _ANCHORS]:
        if witnesses := [name for name in steady if is_witness(name, leader)]:
            # A column that changes within a run would cut it; two runs taken for one do no harm.
            names = [leader, *witnesses[:2]]
            digests = row_digests(rows[names].iloc[order], names)
            runs = np.empty(len(rows), dtype=np.int64)
            runs[order] = np.cumsum(np.r_[False, digests[1:] != digests[:-1]])
            return _marker((ROW_ORDER, *(str(name) for name in rows if name in names)), runs, seed)
    return None


def in_rising_runs(rows: pd.DataFrame, order: Ints, seed: int) -> Marker | None:
    found = rising_runs(rows, order)
    return _marker((RISING, found[0]), found[1], seed) if found else None


def _marker(columns: tuple[str, ...], codes: Ints, seed: int) -> Marker | None:
    if codes.max() < _FEWEST_THINGS:
        return None
    sample = whole_values(codes, np.random.default_rng(seed))
    return Marker(columns, codes, sample, is_named=False, is_shown=True, is_fine=True)


def _fixed_with(anchor: str, rows: pd.DataFrame, together: Ints, chance: dict[str, float]) -> list[str]:
    """The columns that hold still among rows that share this one's value other than by chance."""
    lots = mix(value_digests(rows[anchor])) / 2.0**64
    kept = np.flatnonzero(lots < _ROWS / len(rows))
    kept = kept[np.unique(together[kept], return_index=True)[1]]  # Copies are one row already.
    if len(kept) < 2 * _FEWEST_THINGS:
        return []
    codes = {str(name): pd.factorize(values.iloc[kept])[0] + 1 for name, values in rows.items()}
    fixed, sets = [anchor], codes[anchor]
    by_chance = (
        _agreeing(sets) * min(1.0, len(kept) / len(rows)) if len(kept) < len(rows) / 2 else chance[anchor]
    )
    while others := [name for name in codes if name not in fixed]:
        joined = {name: pd.factorize(sets * (len(kept) + 1) + codes[name])[0] for name in others}
        kept_share = {name: _repeated(joined[name]) / max(_repeated(sets), 1e-9) for name in others}
        best = max(others, key=lambda name: (kept_share[name] - chance[name]) / (1 - chance[name]))
        is_plain = _agreeing(sets) >= _BEYOND_CHANCE * by_chance
        if kept_share[best] < (1 - (1 - _KEPT_PAIRS) / 2 if is_plain else _KEPT_PAIRS):
            break
        fixed, sets, by_chance = [*fixed, best], joined[best], by_chance * chance[best]
    is_common = (np.bincount(sets)[sets] > 1).mean() >= _REPEATED_SHARE
    return fixed if is_common and _agreeing(sets) >= _BEYOND_CHANCE * by_chance else []


def _repeated(codes: Ints) -> float:
    return 1 - len(pd.unique(codes)) / len(codes)


def _agreeing(codes: Ints) -> float:
    """The chance that two rows have the same code."""
    sizes = np.bincount(codes + 1)
    return float((sizes * (sizes - 1.0)).sum() / max(1, len(codes) * (len(codes) - 1)))


def _count(rows: pd.DataFrame, names: list[str]) -> int:
    return len(pd.unique(row_digests(rows, names)))

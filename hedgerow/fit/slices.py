"""The slices of the held-out rows where the model is worst.

Among hundreds of slices some always look bad. So they are found on half of the rows, and named only if the
other half confirms them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.grouping import OTHERS, Grouping, bands, quartiles
from hedgerow.evaluation.jackknife import MIN_UNITS, student
from hedgerow.evaluation.ratios import by_unit
from hedgerow.evaluation.scored import Scored
from hedgerow.fit.held_out import HeldOut
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.diagnosis import Slice, Slices

_MOST_COLUMNS = 30
_MOST_VALUES = 8
_FEWEST_ROWS = 20
_TRIED = 5
_NAMED = 3
_WORSE_BY = 1.2
_PAIR_HANDICAP = 1.15
"""A pair of conditions must beat each of its two by this much."""


class _Condition(NamedTuple):
    text: str
    rows: Flags


def worst_slices(held_out: HeldOut, columns: Sequence[str], seed: int) -> Slices | None:
    """None where the rows are too few to search."""
    scored = held_out.scored
    conditions = [one for name in columns[:_MOST_COLUMNS] for one in _conditions(held_out.rows[name], name)]
    if len(scored) < 8 * _FEWEST_ROWS or not conditions:
        return None
    unit, names = pd.factorize(scored.units)
    finds, loss = (np.random.default_rng(seed).permutation(len(names)) % 2 == 0)[unit], _losses(scored)
    if not (scored.weight[finds].any() and scored.weight[~finds].any()):
        return None
    clarity = _clarity(np.array([one.rows[finds] for one in conditions]), loss[finds], scored.weight[finds])
    tried: list[Flags] = []
    worst: list[Slice] = []
    for cell in np.argsort(-clarity, axis=None, kind="stable")[: np.count_nonzero(clarity > 0)]:
        first, second = (conditions[at] for at in divmod(int(cell), len(conditions)))
        rows = first.rows & second.rows
        if not any(np.sum(rows & other) > min(rows.sum(), other.sum()) / 2 for other in tried):
            tried.append(rows)
            texts = tuple(dict.fromkeys([first.text, second.text]))
            worst += _confirmed(texts, rows[~finds], scored.take(~finds), loss[~finds])
        if len(tried) == _TRIED:
            break
    worst.sort(key=lambda one: -one.loss)
    return Slices(searched=int(np.isfinite(clarity).sum()), worst=tuple(worst[:_NAMED]))


def _conditions(values: pd.Series, name: str) -> Iterator[_Condition]:
    is_date = pd.api.types.is_datetime64_any_dtype(values) and values.notna().any()
    named = bands(values, quartiles(values)) if is_date else Grouping(name).of(values, values)
    for value in named.value_counts().index[:_MOST_VALUES]:
        if value != OTHERS:
            yield _Condition(
                f"{name} is {value.replace('(missing)', 'missing')}", (named == value).to_numpy()
            )


def _losses(scored: Scored) -> Floats:
    if not scored.n_classes:
        return np.abs(scored.target - scored.predicted[:, 0])
    return -np.log(
        np.maximum(scored.predicted[np.arange(len(scored)), scored.target.astype(np.int64)], 1e-15)
    )


def _clarity(members: Flags, loss: Floats, weight: Floats) -> Floats:
    """Conditions by conditions: the rows that meet both have this much excess loss, for their number."""
    inside, total = members.astype(np.float64), weight.sum()
    held = (inside * weight) @ inside.T
    excess = (inside * (weight * (loss - np.average(loss, weights=weight)))) @ inside.T
    usable = np.triu((held >= _FEWEST_ROWS) & (held <= 0.6 * total))
    clarity = np.where(usable, excess / np.sqrt(np.where(usable, held * (total - held), 1)), -np.inf)
    alone = np.diag(clarity)
    adds_little = clarity <= _PAIR_HANDICAP * np.maximum.outer(alone, alone)
    return np.where(usable & adds_little & ~np.eye(len(alone), dtype=bool), 0, clarity)


def _confirmed(conditions: tuple[str, ...], rows: Flags, scored: Scored, loss: Floats) -> Iterator[Slice]:
    weight, units = scored.weight, min(np.count_nonzero(by_unit(scored, side)) for side in (rows, ~rows))
    if units < MIN_UNITS or rows.sum() < _FEWEST_ROWS / 2:
        return

    def mean(values: Floats, among: Flags) -> float:
        return float(np.average(values[among], weights=weight[among]))

    here, elsewhere = mean(loss, rows), mean(loss, ~rows)
    moves = np.where(rows, (loss - here) / weight[rows].sum(), (elsewhere - loss) / weight[~rows].sum())
    reach = student(int(units) - 1, 1 - 0.025 / _TRIED) * np.linalg.norm(by_unit(scored, moves))
    if here - elsewhere > reach and here > _WORSE_BY * elsewhere:
        has_mean = scored.n_classes <= 2
        yield Slice(
            conditions=conditions,
            rows=int(rows.sum()),
            loss=here,
            loss_elsewhere=elsewhere,
            actual=mean(scored.target, rows) if has_mean else None,
            expected=mean(scored.predicted[:, -1], rows) if has_mean else None,
        )

"""How far the new rows differ from those that the champion was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Floats, Ints
from hedgerow.model.features import category_codes
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input
from hedgerow.schemas.review import ColumnDrift
from hedgerow.text import counted, quoted_list, sentences

LARGE_PSI = 0.25
FALSE_ALARMS = 0.002
"""The chance that noise alone passes for drift in any of a run's columns."""
MOST_CATEGORIES = 20
CATEGORIES_SHOWN = 5
_MISSING = MOST_CATEGORIES + 1
_BINS = _MISSING + 1


@dataclass(frozen=True)
class _Side:
    """One column of the old rows or of the new ones."""

    values: pd.Series
    group: Ints | None = None
    """Positions from 0. None where each row stands alone."""


def measure_drift(
    before: pd.DataFrame, arrived: pd.DataFrame, inputs: Sequence[Input]
) -> tuple[ColumnDrift, ...]:
    """One entry for each input that both tables hold, text aside; none where either has no rows."""
    if before.empty or arrived.empty:
        return ()
    shared = [c for c in inputs if c.type != "text" and c.name in before and c.name in arrived]
    old, new = _groups(before), _groups(arrived)
    return tuple(
        _drift(c, _Side(before[c.name], old), _Side(arrived[c.name], new), FALSE_ALARMS / len(shared))
        for c in shared
    )


def settled(inputs: Sequence[Input], fitted: pd.DataFrame, contract: Contract) -> list[Input]:
    """Less the columns that move with the calendar, and the history that was still building up.

    While a log is younger than a window, the window fills, and the fitted rows already show it.
    """
    steady = contract.steady(inputs)
    history = {name for table in contract.related.values() if table.time for name in table.features}
    if not (doubtful := [one for one in steady if history & set(contract.needs([one.name]))]):
        return steady
    rows = fitted.sort_values([name for name in (contract.moment, "_row") if name and name in fitted])
    third = len(rows) // 3
    building = {
        one.column for one in measure_drift(rows.tail(third), rows.head(third), doubtful) if one.drifted
    }
    return [one for one in steady if one.name not in building]


def effect_on_scores(column: Input, before: pd.Series, arrived: pd.Series, scores: Floats) -> float:
    """How far the old rows' mean score would move, in its deviations, if their bins had the new shares."""
    old, new = _bins(column, before, arrived)
    rows, shares = np.bincount(old, minlength=_BINS), np.bincount(new, minlength=_BINS) / len(new)
    standard = (scores - scores.mean(axis=0)) / np.where(np.ptp(scores, axis=0) > 0, scores.std(axis=0), 1)
    return max(
        abs(float(shares @ (np.bincount(old, one, _BINS) / np.maximum(rows, 1)))) for one in standard.T
    )


def score_drift(before: Floats, arrived: Floats) -> ColumnDrift:
    """Of one model's predictions: the number, the positive class's probability, or the most-moved class's."""
    if not len(before) or not len(arrived):
        return ColumnDrift(column="score")
    old, new = before.reshape(len(before), -1), arrived.reshape(len(arrived), -1)
    outputs = [1] if old.shape[1] == 2 else range(old.shape[1])
    score, level = Input(name="score", type="number"), FALSE_ALARMS / len(outputs)
    drifts = (_drift(score, _Side(pd.Series(old[:, k])), _Side(pd.Series(new[:, k])), level) for k in outputs)
    return max(drifts, key=lambda drift: (drift.drifted, drift.psi))


def drift_of_scores(fitted: Floats, held_out: Floats, arrived: Floats) -> ColumnDrift:
    """The lesser drift from a model's scores of its fitted rows and from its search's held-out ones.

    Either alone misleads: a flexible model is surer of its own rows, and the search's trees differ.
    """
    drifts = [score_drift(before, arrived) for before in (fitted, held_out) if len(before)]
    return min(drifts, key=lambda drift: (drift.drifted, drift.psi or 0))


def dated_like(before: pd.DataFrame, arrived: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """Old rows at the new rows' dates, so that the trend and seasons that a model follows are no drift."""
    if time not in before or time not in arrived or arrived.empty:
        return before
    drawn = np.random.default_rng(0).integers(len(arrived), size=len(before))
    return before.assign(**{str(time): arrived[time].array[drawn]})


def drift_findings(drift: Sequence[ColumnDrift], score: ColumnDrift | None = None) -> list[Finding]:
    """One warning for the columns and the score that drifted, and a note of new categories."""
    findings, shifted = [], None
    if score is not None and score.drifted:
        shifted = (
            f"The champion's predictions have shifted on the new rows (PSI {score.psi:.2f}). "
            "Check the cut-offs and volumes that depend on them."
        )
    if moved := sorted((column for column in drift if column.drifted), key=lambda column: -(column.psi or 0)):
        listed = "; ".join(map(describe_drift, moved[:5])) + (
            f"; and {len(moved) - 5} more" if moved[5:] else ""
        )
        message = (
            f"The new rows differ from the champion's in {counted(len(moved), 'column')}: {listed}. "
            "Scores measured on older rows may no longer hold. "
            "Check whether the population changed, or the feed's units or coding."
        )
        names = tuple(column.column for column in moved)
        findings.append(
            Finding(kind="drift", severity="warning", columns=names, message=sentences(message, shifted))
        )
    elif shifted:
        findings.append(Finding(kind="drift", severity="warning", message=shifted))
    if grown := tuple(column.column for column in drift if column.new_category_count):
        message = (
            f"The new rows hold categories that the champion never saw, in {quoted_list(grown)}. "
            "Check that they are not new spellings of old ones."
        )
        findings.append(Finding(kind="new_categories", severity="info", columns=grown, message=message))
    return findings


def describe_drift(drift: ColumnDrift) -> str:
    facts = [f"PSI {drift.psi:.2f}"]
    if abs(drift.missing_arrived - drift.missing_before) >= 0.05:
        facts.append(f"missing in {drift.missing_arrived:.0%} of rows, from {drift.missing_before:.0%}")
    if drift.new_categories:
        facts.append(f'new values such as "{drift.new_categories[0]}"')
    return f'"{drift.column}" ({", ".join(facts)})'


def _drift(column: Input, before: _Side, arrived: _Side, level: float) -> ColumnDrift:
    bins = _bins(column, before.values, arrived.values)
    counts = np.array([np.bincount(side, minlength=_BINS) for side in bins], dtype=np.float64)
    shares = counts / counts.sum(axis=1, keepdims=True)
    # An empty bin gets half a row, but never more than the other side's share, so that the log is finite.
    filled = np.where(counts > 0, shares, np.minimum(0.5 / counts.sum(axis=1, keepdims=True), shares[::-1]))
    old, new = filled[:, counts.any(axis=0)]
    psi = float(np.sum((new - old) * np.log(new / old)))
    unseen = _new_categories(before.values, arrived.values) if column.type == "category" else []
    return ColumnDrift(
        column=column.name,
        psi=psi,
        drifted=psi >= LARGE_PSI and _chance(counts, bins, (before.group, arrived.group)) < level,
        missing_before=shares[0, _MISSING],
        missing_arrived=shares[1, _MISSING],
        new_categories=tuple(unseen[:CATEGORIES_SHOWN]),
        new_category_count=len(unseen),
    )


def _bins(column: Input, before: pd.Series, arrived: pd.Series) -> list[Ints]:
    """Each side's rows as bins, which are learned from the old rows alone."""
    sides = (before, arrived)
    if column.type == "date":
        # Dates move on by nature, so only their absence counts.
        codes = [np.zeros(len(side)) for side in sides]
    elif column.type == "category":
        shares = _by_frequency(before) / len(before)
        common = shares.index[shares >= 0.01][:MOST_CATEGORIES].tolist()
        codes = [category_codes(side, common) + 1 for side in sides]
    else:
        numbers = [side.to_numpy(np.float64, na_value=np.nan) for side in sides]
        edges = _edges(numbers[0][~np.isnan(numbers[0])])
        codes = [edges.searchsorted(side).astype(np.float64) for side in numbers]
    return [np.where(s.isna(), _MISSING, code).astype(np.int64) for s, code in zip(sides, codes, strict=True)]


def _edges(values: Floats) -> Floats:
    """Deciles. A value that fills more than one, such as a flood of zeros, gets a bin to itself."""
    if not len(values):
        return values
    deciles = np.quantile(values, np.arange(1, 10) / 10, method="inverted_cdf")
    return np.union1d(deciles, np.nextafter(deciles[1:][np.diff(deciles) == 0], -np.inf))


def _chance(counts: Floats, bins: Sequence[Ints], groups: Sequence[Ints | None]) -> float:
    """How often one population gives counts this different: a G-test, with grouped rows counted as fewer."""
    from scipy.special import chdtrc, xlogy  # scipy.stats takes a second to import.

    effects = [[_design_effect(side, group)] for side, group in zip(bins, groups, strict=True)]
    table = counts[:, counts.any(axis=0)] / effects
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic, freedom = 2 * xlogy(table, table / expected).sum(), table.shape[1] - 1
    return float(chdtrc(freedom, max(statistic, 0))) if freedom else 1.0


def _design_effect(bins: Ints, group: Ints | None) -> float:
    """How many rows are worth one independent row: 1, up to the groups' size if each keeps to one bin."""
    if group is None:
        return 1.0
    sizes = np.bincount(group).astype(np.float64)
    pairs = np.sum(sizes * (sizes - 1))
    cells = np.unique(group * _BINS + bins, return_counts=True)[1]
    by_chance = np.sum((np.bincount(bins) / len(bins)) ** 2)
    # Kappa: how much more often than by chance two rows of one group share a bin.
    alike = 1.0 if by_chance == 1 else (np.sum(cells * (cells - 1)) / pairs - by_chance) / (1 - by_chance)
    return float(1 + np.clip(alike, 0, 1) * pairs / len(bins))


def _groups(rows: pd.DataFrame) -> Ints | None:
    if "_group" not in rows or rows["_group"].is_unique:
        return None
    return np.asarray(pd.factorize(rows["_group"])[0])


def _new_categories(before: pd.Series, arrived: pd.Series) -> list[str]:
    known = {name.casefold() for name in before.dropna().unique().tolist()}
    return [name for name in _by_frequency(arrived).index.tolist() if name.casefold() not in known]


def _by_frequency(values: pd.Series) -> pd.Series:
    """The counts of the categories that occur, commonest first and then by name."""
    counts = values.value_counts()
    counts = counts[counts > 0]
    return counts.set_axis(counts.index.astype(str)).sort_index().sort_values(ascending=False, kind="stable")

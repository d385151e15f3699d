"""Of two classes: the number columns whose effect grows or fades with time, by logistic regression."""

import numpy as np
from scipy.special import expit

from hedgerow.learners.additive.scorecard_fit import fit_logistic
from hedgerow.learners.interface import Examples, Floats

_MOST_COLUMNS, _MOST_DRIFTING = 40, 5
_STANDARD_ERRORS = 3.5


def drifting_columns(rows: Examples, times: Floats) -> list[int]:
    """Of rows of numbers, the columns whose product with time has a coefficient far beyond chance."""
    (plain,) = _standardised(rows.values)
    strongest = np.argsort(-np.abs((rows.target - rows.target.mean()) @ plain), kind="stable")[:_MOST_COLUMNS]
    plain, (along,) = plain[:, strongest], _standardised(times[:, None])
    design = np.column_stack([np.ones(len(rows)), along, plain, plain * along])
    fitted = fit_logistic(design[:, 1:], rows.target, rows.weight)
    chances = expit(design @ fitted)
    curvature = (design.T * (rows.weight * chances * (1 - chances))) @ design + np.eye(len(fitted))
    clarity = np.abs(fitted / np.sqrt(np.diag(np.linalg.inv(curvature))))[2 + len(strongest) :]
    clearest = np.argsort(-clarity, kind="stable")[:_MOST_DRIFTING]
    return sorted(int(strongest[at]) for at in clearest if clarity[at] > _STANDARD_ERRORS)


def straight_chances(fitted: Examples, later: Floats) -> Floats:
    """Rows by classes, from the numbers alone. Unlike trees, it carries a drift on past the last date."""
    numbers = [at for at, column in enumerate(fitted.columns) if column.categories is None]
    numbers = numbers[-2 * _MOST_COLUMNS :]  # The features of time come last.
    known, unknown = _standardised(fitted.values[:, numbers], later[:, numbers])
    intercept, *slopes = fit_logistic(known, fitted.target, fitted.weight)
    return np.asarray(expit((intercept + unknown @ slopes)[:, None] * [-1, 1]))


def _standardised(values: Floats, *others: Floats) -> list[Floats]:
    """By the first array's means and spreads. A missing value is at the mean, and a wild one is held in."""
    present = np.ma.masked_invalid(values)
    mean, spread = np.ma.filled(present.mean(axis=0), 0), np.ma.filled(present.std(axis=0), 0)
    return [
        np.nan_to_num((one - mean) / np.where(spread, spread, 1)).clip(-5, 5) for one in (values, *others)
    ]

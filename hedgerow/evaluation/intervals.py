"""95% intervals that keep within a metric's range and lean the way that its errors do."""

import math

import numpy as np

from hedgerow.evaluation.jackknife import Jackknife, Spread
from hedgerow.learners.metrics import Metric
from hedgerow.learners.tallies import probability_errors
from hedgerow.schemas.evaluation import Figure


def with_interval(metric: Metric, value: float, jackknife: Jackknife) -> Figure:
    """The value with its interval, or else with the reason that it has none."""
    if shortage := jackknife.shortage(metric):
        return Figure(value=value, reason=f"No interval: {shortage}.")
    left_out = jackknife.left_out(metric)
    if np.isnan(left_out).any():
        return Figure(value=value, reason=f"No interval: the figure hangs on one {jackknife.scored.unit}.")
    spread = Spread.of(left_out, value)
    is_share = metric.higher_is_better and math.isfinite(metric.worst)
    if is_share and min(metric.best - value, value - metric.worst) < 1e-12:
        low, high = _after_a_clean_sweep(metric, value, jackknife.trials(metric))
    elif is_share:
        low, high = _wilson(metric, value, spread, jackknife.optimism(metric) if metric.is_peak else 0.0)
        down, up = jackknife.blind_spots(metric)
        low = max(value - math.hypot(max(value - low, 0), down), metric.worst)
        high = min(value + math.hypot(max(high - value, 0), up), metric.best)
    else:
        low, high = _by_ratio(metric, value, spread)
    if metric.tally is probability_errors and jackknife.scored.n_classes == 2:
        high = min(high, 1.0)  # The score of two classes is halved, and so is its range.
    if math.isclose(low, high, rel_tol=1e-12):
        reason = f"No interval: the figure is the same whichever {jackknife.scored.unit} is left out."
        return Figure(value=value, reason=reason)
    return Figure(value=value, low=min(low, value), high=max(high, value))


def _after_a_clean_sweep(metric: Metric, value: float, trials: float) -> tuple[float, float]:
    """All right or all wrong shows no spread, so the exact binomial bound stands in."""
    reach = (metric.best - metric.worst) * (1 - 0.025 ** (1 / trials))
    return max(value - reach, metric.worst), min(value + reach, metric.best)


def _wilson(metric: Metric, value: float, spread: Spread, optimism: float) -> tuple[float, float]:
    """Wilson's interval, for the number of trials that would give this standard error."""
    span = metric.best - metric.worst
    share = (value - metric.worst) / span
    pull = (spread.multiplier * spread.error / span) ** 2 / (share * (1 - share))
    centre = (share + pull / 2) / (1 + pull) - optimism / span
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return metric.worst + span * max(centre - reach, 0), metric.worst + span * min(centre + reach, 1)


def _by_ratio(metric: Metric, value: float, spread: Spread) -> tuple[float, float]:
    """On the logarithm of the distance from a perfect score, as losses have a long tail of bad luck."""
    distance, t = value - metric.best, spread.plain_multiplier
    if not distance:
        return value, value
    error = spread.error / abs(distance)
    # A few bad rows both skew the score and cost its error degrees of freedom. The far end allows for the
    # larger of the two, by the Cornish-Fisher shift or by Student's t: both would count those rows twice.
    shift = max(np.sign(distance) * spread.skew * (2 * t**2 + 1) / 6 - t**2 * error / 2, 0)
    far = max(t + shift, spread.multiplier)
    ends = metric.best + distance * np.exp(np.clip([-t * error, far * error], -20, 20))
    low, high = np.sort(ends.clip(*sorted((metric.worst, metric.best))))
    return float(low), float(high)

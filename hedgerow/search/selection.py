"""Which candidate wins: the best, a blend, or the simplest that is nearly as good."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hedgerow.evaluation.scored import Scored
from hedgerow.families import FAMILIES
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS, Metric
from hedgerow.schemas.search_result import Trial

_TIE = 0.001
"""Schedules whose errors differ by less than this share are as good as each other."""
_BLEND_STEPS = 10
_NEGLIGIBLE = 0.0005
"""A share of the error that is not worth a larger blend."""


def loss_metric(n_classes: int) -> Metric:
    """A smooth measure that is always defined."""
    return METRICS["log_loss" if n_classes else "rmse"]


def rank(trial: Trial) -> tuple[bool, float, float, int]:
    """Lower is better."""
    loss = math.inf if trial.validation_loss is None else trial.validation_loss
    return trial.status != "ok", _error(METRICS[trial.metric], trial.validation_score), loss, trial.trial


def error_of(trial: Trial) -> float:
    """Its score's distance from a perfect one; without a score, its loss."""
    if trial.validation_score is None:
        return math.inf if trial.validation_loss is None else trial.validation_loss
    return abs(METRICS[trial.metric].best - trial.validation_score)


def is_tied(first: Trial, second: Trial) -> bool:
    return math.isclose(error_of(first), error_of(second), rel_tol=_TIE)


def rivalry(trial: Trial) -> str:
    """The same for trials that differ only in their rates."""
    rest = {key: value for key, value in trial.settings.items() if key not in ("schedule", "learning_rate")}
    return json.dumps([trial.family, rest], sort_keys=True)


def ranking(trials: Iterable[Trial]) -> list[Trial]:
    """The best first. Of those that differ only in their rates and tie, the fastest leads."""
    ranked, tied = sorted(trials, key=rank), defaultdict[str, list[int]](list)
    for place, trial in enumerate(ranked):
        if trial.steps and trial.status == "ok":
            places = tied[rivalry(trial)]
            places += [place] if not places or is_tied(ranked[places[0]], trial) else []
    for places in tied.values():
        fastest = sorted((ranked[place] for place in places), key=lambda trial: trial.steps or 0)
        for place, trial in zip(places, fastest, strict=True):
            ranked[place] = trial
    return ranked


def simplest(trials: Sequence[Trial], standard_error: float) -> Trial:
    """Of those within a standard error of the best: a readable one first, then the smallest."""
    best = min(trials, key=rank)
    if best.validation_score is None:
        return best
    near = [t for t in trials if t.status == "ok" and rank(t)[1] <= rank(best)[1] + standard_error]
    return min(ranking(near), key=lambda trial: (not FAMILIES[trial.family].abilities.readable, trial.size))


def blend_weights(
    predictions: Mapping[int, Floats], unscored: Scored, metric: Metric, most: int
) -> dict[int, float]:
    """Weights by trial, the heaviest first, for predictions that come the best first.

    Each step adds the candidate that helps the mean most, and may add one again.
    """
    best = next(iter(predictions))
    if len(predictions) == 1:
        return {best: 1.0}

    def error(measure: Metric, predicted: Floats) -> float:
        return _error(measure, replace(unscored, predicted=predicted).score(measure))

    # Ranks and counts move in jumps, which a greedy choice would chase.
    guide = metric if metric.name == "mae" or metric.loss else loss_metric(unscored.n_classes)
    reached, pick = min((error(guide, predicted), trial) for trial, predicted in predictions.items())
    picks, errors, total = [pick], [reached], predictions[pick]
    for count in range(2, _BLEND_STEPS + 1):
        open_to = predictions if len(set(picks)) < most else set(picks)
        reached, pick = min((error(guide, (total + predictions[t]) / count), t) for t in open_to)
        picks.append(pick)
        errors.append(reached)
        total = total + predictions[pick]
    picks = picks[: next(n for n, e in enumerate(errors, start=1) if e <= min(errors) * (1 + _NEGLIGIBLE))]
    weights = {trial: count / len(picks) for trial, count in Counter(picks).most_common()}
    return (
        weights
        if error(metric, mix(predictions, weights)) < error(metric, predictions[best])
        else {best: 1.0}
    )


def mix(predictions: Mapping[int, Floats], weights: Mapping[int, float]) -> Floats:
    first, *others = (weight * predictions[trial] for trial, weight in weights.items())
    return sum(others, first)


def _error(metric: Metric, score: float | None) -> float:
    if score is None or math.isnan(score):
        return math.inf
    return -score if metric.higher_is_better else score

"""Chooses how the model follows time, by how a quick one predicts stretches as long as the test period."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hedgerow.evaluation.periods import periods_of
from hedgerow.families import FAMILIES
from hedgerow.families.family import Fitting
from hedgerow.holdout.periods import known_before
from hedgerow.learners.interface import Examples, Floats
from hedgerow.learners.losses import DEVIANCES
from hedgerow.model.examples import learn_examples, to_examples
from hedgerow.model.features import Cycle, Elapsed, Feature, learn_features, time_as_number
from hedgerow.model.trend import Trend
from hedgerow.schemas.following import Following, FollowingSummary, PathSetting
from hedgerow.search.drifting import drifting_columns, straight_chances
from hedgerow.search.following import can_bear_trend, favouring_recent, less_trend, time_features
from hedgerow.search.study import Study
from hedgerow.search.trend_fit import TrendFit

Scale = Literal["plain", "log"]
Losses = list[Floats]
"""Each held-out row's share of its fold's loss, fold by fold."""

_ORIGINS = (1.0, 0.8, 0.62)
"""Where each fold's fitted rows end, as a share of the latest fold's."""
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 40, 10_000, 300_000
_STRAIGHT, _SMOOTH, _NIMBLE = 1e4, 10.0, 0.3
_PATHS = tuple(
    PathSetting(stiffness=stiffness, memory=memory, carried=carried)
    for stiffness in (_SMOOTH, _NIMBLE, _STRAIGHT)
    for memory, carried in ((0.25, True), (None, True), (None, False))
    if not (memory and stiffness == _STRAIGHT)
)
_USUAL_PATHS = tuple(one for one in _PATHS if one.stiffness == _SMOOTH)
_BEST_PATHS = 2
"""Three folds are too few to trust their best alone, so the trend is the mean of these and the usual."""
_BLOCKS, _LEAST_SHIFT = 8, 0.01
"""The level has moved if this share of a still model's squared errors is common to whole blocks of time."""
_TREND_HANDICAP = 0.2
"""On the logarithm of the loss. Trees read the latest level off their last few rows, which is often luck."""
_HALF_LIVES = (0.25, 0.08)
_LEAST_GAIN, _STANDARD_ERRORS = 0.005, 2
"""A setting is taken only if it saves this share of the loss, by this many standard errors."""
_QUICK: dict[str, dict[str, float]] = {
    "boosted": {"max_depth": 8, "max_leaves": 24, "min_leaf": 15, "rounds": 30, "learning_rate": 0.25},
    "tree": {"max_depth": 8, "min_leaf": 15},
}


@dataclass(frozen=True)
class _Judged:
    following: Following
    losses: Losses

    def beats(self, other: "_Judged") -> bool:
        """Each fold counts alike, however large its errors are."""
        saved = [(was - now) / (was.sum() or 1) for now, was in zip(self.losses, other.losses, strict=True)]
        error = np.sqrt(sum(len(fold) * fold.var() for fold in saved)) / len(saved)
        return bool(self.gain_on(other) > max(_LEAST_GAIN, _STANDARD_ERRORS * error))

    def gain_on(self, other: "_Judged") -> float:
        return float(1 - np.exp(_size(self.losses) - _size(other.losses)))


class _Fold:
    """Encoded once, with every feature of time. A setting that goes without some leaves them out."""

    def __init__(self, study: Study, fitted: np.ndarray, held_out: np.ndarray, everything: Following) -> None:
        most = max(2_000, min(_MOST_ROWS, _MOST_CELLS // study.shape.columns))
        self._study, self._rows = study, study.rows.iloc[study.some_of(fitted, most)]
        self._has_drift = bool(everything.drifting)
        self.of_time = time_features(self._rows, study.problem, everything)
        self._features, self._fitted = learn_examples(self._rows, study.problem, study.seed, self.of_time)
        later = study.rows.iloc[study.some_of(held_out, most // 2)]
        self._held_out = to_examples(later, study.problem, self._features)
        self._blocks = periods_of(later[study.problem.timing.time], _BLOCKS)
        self._predicted: dict[Following, Floats] = {}

    def losses(self, following: Following, others: tuple[PathSetting, ...] = ()) -> list[Floats]:
        """Of the setting, and then with each of the `others` alone as its trend, under the same trees."""
        features, fitted, held_out = self._narrowed(following)
        fitted = favouring_recent(fitted, self._rows, self._study.problem, following.half_life)
        trends: list[Trend | None] = [None] * (1 + len(others))
        if following.scale and can_bear_trend(features, fitted, following.scale):
            fit = TrendFit(features, fitted, following.scale)
            trends = [fit.trend(paths) for paths in (following.paths, *([one] for one in others))]
        name = next(
            name for name in _QUICK if name == "tree" or not FAMILIES[name].obstacle(self._study.problem)
        )
        family = FAMILIES[name]
        quick = family.fit(
            less_trend(fitted, trends[0]), family.settings_type(**_QUICK[name]), Fitting(self._study.seed)
        )
        rest = quick.predict(held_out.values)
        if self._has_drift:  # The search will have linear models to blend, and they gain most from it.
            rest = (rest + straight_chances(fitted, held_out.values)) / 2
        self._predicted[following] = rest
        return [self._loss(held_out, one.apply(held_out.values, rest) if one else rest) for one in trends]

    def shift(self, still: Following) -> float:
        """The share of that setting's squared errors that blocks of time have in common, beyond luck."""
        rows, predicted = self._held_out, self._predicted[still]
        actual = rows.target[:, None] == np.arange(rows.n_classes) if rows.n_classes else rows.target[:, None]
        errors, weight = actual - predicted, rows.weight[:, None]
        pushes = [weight[block] * errors[block] for block in self._blocks]
        common = [
            (np.sum(push.sum(axis=0) ** 2) - _STANDARD_ERRORS**2 * np.sum(push**2))
            / (weight[block].sum() or 1)
            for push, block in zip(pushes, self._blocks, strict=True)
        ]
        return float(sum(common) / (np.sum(weight * errors**2) or 1))

    def _narrowed(self, following: Following) -> tuple[list[Feature], Examples, Examples]:
        wanted = {"elapsed": following.elapsed, "drifting": following.drifting}
        kept = [
            at
            for at, feature in enumerate(self._features)
            if feature not in self.of_time or wanted.get(feature.kind, following.seasons)
        ]
        fitted, held_out = (
            replace(one, columns=tuple(one.columns[at] for at in kept), values=one.values[:, kept])
            for one in (self._fitted, self._held_out)
        )
        return [self._features[at] for at in kept], fitted, held_out

    def _loss(self, rows: Examples, predicted: Floats) -> Floats:
        if rows.n_classes:
            chances = predicted[np.arange(len(rows)), rows.target.astype(np.int64)]
            return np.asarray(-rows.weight * np.log(np.maximum(chances, 1e-6)))
        whole = rows.in_totals()
        errors = np.abs(whole.target - self._study.floored(rows.totals(predicted))[:, 0])
        return np.asarray(whole.weight * errors ** (1 if self._study.metric.name == "mae" else 2))


def choose_following(study: Study, horizon: float, may_read_time: bool) -> FollowingSummary:
    """`horizon` is the test rows as a share of the study's. Each step keeps the simpler unless it loses."""
    may_read_time = may_read_time and not _is_for_a_card(study)
    if not (may_read_time or study.problem.has_usable_inputs):
        return FollowingSummary()  # The search says that there is nothing to learn from.
    drifting = _drifting(study) if may_read_time and study.problem.positive is not None else ()
    everything = Following(elapsed=may_read_time, seasons=may_read_time, drifting=drifting)
    # A table of nothing but dates and values has only the time to learn from.
    plainest = Following(elapsed=not study.problem.has_usable_inputs)
    folds = [_Fold(study, *rows, everything) for rows in _forward(study, horizon)]
    if not folds:
        return FollowingSummary(following=plainest)
    offered = [feature for fold in folds for feature in fold.of_time]
    has_seasons = any(isinstance(feature, Cycle) for feature in offered)
    with ThreadPoolExecutor(study.concurrency) as pool:

        def judged(following: Following) -> _Judged:
            return _Judged(following, list(pool.map(lambda fold: fold.losses(following)[0], folds)))

        def with_trend(scale: Scale) -> _Judged:
            tried = Following(elapsed=True, seasons=has_seasons, scale=scale, paths=_USUAL_PATHS)
            usual, *by_path = zip(*pool.map(lambda fold: fold.losses(tried, _PATHS), folds), strict=True)
            best = np.argsort([_size(list(losses)) for losses in by_path], kind="stable")[:_BEST_PATHS]
            paths = (*_USUAL_PATHS, *(_PATHS[at] for at in best))
            return _Judged(tried.model_copy(update={"paths": paths}), list(usual))

        still = chosen = judged(plainest)
        if has_seasons:
            chosen = judged(plainest.model_copy(update={"seasons": True}))
        if any(isinstance(feature, Elapsed) for feature in offered):
            moving = [*map(with_trend, _scales(study)), judged(Following(elapsed=True, seasons=has_seasons))]
            if drifting:
                moving.append(judged(everything.model_copy(update={"seasons": has_seasons})))
            best = min(
                moving, key=lambda one: _size(one.losses) - _TREND_HANDICAP * bool(one.following.scale)
            )
            if (
                any(one.beats(chosen) for one in moving)
                or np.mean([fold.shift(chosen.following) for fold in folds]) > _LEAST_SHIFT
            ):
                chosen = judged(best.following) if best.following.scale else best
        if has_seasons:
            without = (
                judged(chosen.following.model_copy(update={"seasons": False}))
                if chosen.following.elapsed
                else still
            )
            chosen = chosen if chosen.beats(without) else without
        for half_life in _HALF_LIVES:
            if not (recent := judged(chosen.following.model_copy(update={"half_life": half_life}))).beats(
                chosen
            ):
                break
            chosen = recent
    return FollowingSummary(following=chosen.following, folds=len(folds), gain=chosen.gain_on(still))


def _drifting(study: Study) -> tuple[str, ...]:
    """A product with the time would break a monotone rule."""
    rows = study.rows.iloc[study.some_of(np.arange(len(study.rows)), _MOST_ROWS)]
    features = [
        one for one in learn_features(rows, study.problem.inputs) if one.kind == "number" and not one.monotone
    ]
    examples, times = (
        to_examples(rows, study.problem, features),
        time_as_number(rows[study.problem.timing.time]),
    )
    found = drifting_columns(examples, times) if features else []
    return tuple(features[at].source for at in found)


def _forward(study: Study, horizon: float) -> list[tuple[np.ndarray, np.ndarray]]:
    rows, timing = study.rows, study.problem.timing
    times, horizon = rows[timing.time], min(max(horizon, 0.1), 0.3)
    ordered, found = times.sort_values(), {}
    for origin in _ORIGINS:
        first = int(len(rows) * origin * (1 - horizon))
        start, end = ordered.iloc[[first, min(first + int(len(rows) * horizon), len(rows) - 1)]]
        fitted, held_out = (
            np.flatnonzero(known_before(rows, timing, start)),
            np.flatnonzero(times.between(start, end)),
        )
        if len(fitted) >= _FEWEST_ROWS and rows[study.problem.target].iloc[fitted].nunique() > 1:
            found[start] = fitted, held_out
    return list(found.values())


def _scales(study: Study) -> list[Scale]:
    """What is left of a plain trend can be below 0, which a loss with a log link cannot bear."""
    if study.problem.classes:
        return []
    asked = [study.spec.asked_of(name) for name in FAMILIES]
    needs_log = study.shape.loss or any(
        value in (*DEVIANCES, "log")
        for axes in asked
        for key in ("loss", "link")
        for value in axes.get(key, ())
    )
    allowed: dict[Scale, bool] = {"log": study.shape.allows_log, "plain": not needs_log}
    return [scale for scale, is_allowed in allowed.items() if is_allowed]


def _is_for_a_card(study: Study) -> bool:
    """Whoever asks for a model of classes that people can read wants no points for the date."""
    stands_alone = any(not FAMILIES[name].abilities.blends for name in study.spec.families or ())
    return bool(study.problem.classes) and (stands_alone or study.spec.select == "simplest")


def _size(losses: Losses) -> float:
    return float(np.mean([np.log(fold.sum() + 1e-300) for fold in losses]))

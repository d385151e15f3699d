"""Fits linear models: one, or many candidates that share the design and each pass over its rows."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from hedgerow.errors import InputError
from hedgerow.learners.descent import Descent, descend
from hedgerow.learners.interface import Attempt, Examples, Flags, Floats
from hedgerow.learners.linear.dependence import Dependence, find_dependence
from hedgerow.learners.linear.design import Design
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.linear.objective import LinearObjective, Logistic, Regression, Softmax
from hedgerow.learners.linear.settings import LinearSettings
from hedgerow.learners.losses import DEVIANCES, REGRESSION_LOSSES, Absolute, Deviance, Squared
from hedgerow.learners.schedules import build_schedule

_POOLS = ThreadpoolController()
_TURN = threading.Lock()

_MOST_ROUNDS = 50
_SETTLED = 1e-10
"""The share of the loss that a round must gain."""
_EPOCHS = 25
"""Of descent in each round, where the table is too wide for the normal equation."""


def try_linear(
    candidates: Sequence[LinearSettings], fitted: Examples, held_out: Examples, sample: Floats, seed: int
) -> Iterator[Attempt]:
    """An attempt for each candidate, in order. Each is the same whatever other candidates there are."""
    with one_blas_thread():
        fits: dict[int, tuple[_Fitter, Descent]] = {}
        for kind in dict.fromkeys(map(_deviance, candidates)):
            own = {place: one for place, one in enumerate(candidates) if _deviance(one) == kind}
            fitter = _Fitter(fitted, seed, kind)
            fits |= {at: (fitter, found) for at, found in zip(own, fitter.fit([*own.values()]), strict=True)}
    held_values, sample = np.asfortranarray(held_out.values), np.asfortranarray(sample)
    for place, settings in enumerate(candidates):
        fitter, descent = fits[place]
        size = int(np.count_nonzero(descent.point))
        if descent.status != "ok":
            yield Attempt(descent.status, None, None, size, descent.rates, descent.losses)
            continue
        model = fitter.model(descent, settings)
        yield Attempt(
            "ok", model.predict(held_values), model.predict(sample), size, descent.rates, descent.losses
        )


def fit_linear(examples: Examples, settings: LinearSettings, seed: int) -> LinearModel:
    """The model that `try_linear` scores for these settings and rows."""
    with one_blas_thread():
        fitter = _Fitter(examples, seed, _deviance(settings))
        [descent] = fitter.fit([settings])
        collinear = fitter.dependence.finding(settings.l2)
    if descent.status != "ok":
        verb = "diverged" if descent.status == "diverged" else "oscillates"
        raise InputError(
            f"Gradient descent {verb} at learning_rate {settings.learning_rate:g}. "
            "Try a lower rate, a decaying schedule such as cosine, or a larger batch_size."
        )
    return replace(fitter.model(descent, settings), collinear=collinear)


def _deviance(settings: LinearSettings) -> Deviance | None:
    return DEVIANCES.get(settings.loss)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """How BLAS shares out a product changes its rounding.

    Its limit is the whole process's and only the thread that set it can lift it, so fits take turns, unless
    their caller has set it already, as the search does.
    """
    with _TURN:
        if any(pool["num_threads"] > 1 for pool in _POOLS.select(user_api="blas").info()):
            with _POOLS.limit(limits=1, user_api="blas"):
                yield
            return
    yield


class _Fitter:
    """What the candidates on one set of rows have in common."""

    def __init__(self, examples: Examples, seed: int, deviance: Deviance | None) -> None:
        if not (examples.weight > 0).any():
            raise InputError("No row to fit has a weight above 0. Check the weight column.")
        # Targets that are all 0 have no logarithm, and any loss fits them.
        is_log = not examples.n_classes and (examples.target * examples.weight).any()
        self._deviance = deviance if is_log else None
        if self._deviance:
            examples = replace(examples, weight=examples.offset_weight(self._deviance.power))
        self.design = Design(examples, seed, log=bool(self._deviance))

    def model(self, descent: Descent, settings: LinearSettings) -> LinearModel:
        learned, solver = self.design.in_own_units(descent.point), self.runnable(settings).solver
        return LinearModel(self.design.n_classes, *learned, solver, log=bool(self._deviance))

    @cached_property
    def dependence(self) -> Dependence:
        return find_dependence(self.design)

    def runnable(self, settings: LinearSettings) -> LinearSettings:
        settings = settings.effective(self.design.n_classes)
        if settings.loss in DEVIANCES and not self._deviance:
            settings = replace(settings, loss="squared")
        too_wide = settings.solver == "normal" and self.design.core < self.design.width
        return LinearSettings(l2=settings.l2) if too_wide else settings

    def fit(self, candidates: Sequence[LinearSettings]) -> list[Descent]:
        runnable = [self.runnable(settings) for settings in candidates]
        if deviance := self._deviance:
            return [fit_log_link(self.design, deviance, s.l2, self._needed([s.l2])) for s in runnable]
        groups = defaultdict(list)
        for place, settings in enumerate(runnable):
            groups[settings.solver, settings.loss, settings.epochs, settings.batch_size].append(place)
        found: dict[int, Descent] = {}
        for places in groups.values():
            found.update(zip(places, self._together([runnable[place] for place in places]), strict=True))
        return [found[place] for place in range(len(runnable))]

    def _together(self, group: Sequence[LinearSettings]) -> list[Descent]:
        shared, penalties = group[0], [settings.l2 for settings in group]
        n_batches = 1 if shared.batch_size == "full" else math.ceil(self.design.n_rows / shared.batch_size)
        objective = LinearObjective(
            self.design,
            self._kind(shared.loss),
            penalties,
            n_batches,
            self._needed(penalties),
            exact=shared.solver == "normal",
        )
        if shared.solver == "normal":
            return _solve(objective, len(group))
        schedules = [build_schedule(s.schedule, s.learning_rate, s.epochs) for s in group]
        return descend(objective, objective.start, schedules, shared.epochs, momentum=n_batches == 1)

    def _needed(self, penalties: Sequence[float]) -> Flags:
        return self._every_term if all(penalties) else self.dependence.needed

    @property
    def _every_term(self) -> Flags:
        return np.ones(self.design.width, dtype=bool)

    def _kind(self, name: str) -> Regression | Logistic | Softmax:
        if self.design.n_classes:
            return Logistic() if self.design.n_classes == 2 else Softmax()
        loss = REGRESSION_LOSSES[name]
        return Regression(loss, 1.0 if loss in (Squared(), Absolute()) else self._bend)

    @cached_property
    def _bend(self) -> float:
        """Huber's usual 1.345 standard deviations of the residuals, judged from a rough robust fit."""
        rough = LinearObjective(self.design, Regression(Absolute()), [1e-3], 1, self._every_term)
        [found] = descend(rough, rough.start, [build_schedule("cosine", 1.0, 15)], 15, momentum=True)
        residuals = [
            block.scores(found.point[None, None])[0, 0] - block.target for block in self.design.blocks()
        ]
        # The gradient is no steeper than the bend, so a very small one would make descent crawl.
        return max(1.345 * self.design.spread_of(np.concatenate(residuals)), 0.2)


def _solve(objective: LinearObjective, count: int) -> list[Descent]:
    """For squared loss a full step is the normal equation. Two more remove what rounding left."""
    which, points = np.arange(count), np.tile(objective.start, (count, 1))
    for _ in range(3):
        points = objective.step(points, which, objective.evaluate(points, which, 0)[1], np.ones(count))
    return [Descent(point, "ok", [], []) for point in points]


def fit_log_link(design: Design, deviance: Deviance, l2: float, needed: Flags) -> Descent:
    """Minimises half the mean deviance, plus ``l2 / 2`` times the squared coefficients.

    By reweighted least squares: each round solves a weighted squared loss.
    """

    def measure(point: Floats) -> tuple[float, Floats]:
        scores = np.concatenate([block.scores(point[None, None])[0, 0] for block in design.blocks()])
        losses = deviance.value(design.target, np.exp(scores.clip(-100, 100)))
        return float(losses @ design.weight + l2 * point[1:] @ point[1:]) / 2, scores

    point = np.zeros(design.width)
    loss, scores = measure(point)
    for _ in range(_MOST_ROUNDS):
        slope, bend = deviance.derivatives(design.target, np.exp(scores.clip(-25, 25)))
        weight = design.weight * bend
        local = design.reweighted(weight, scores - slope / bend)
        objective = LinearObjective(local, Regression(Squared()), [l2 / weight.sum()], 1, needed, exact=True)
        step = _least_squares(objective, point, is_exact=design.core == design.width) - point
        for halvings in range(30):
            moved = point + step / 2**halvings
            after, moved_scores = measure(moved)
            if after <= loss:
                break
        else:
            break
        gain, point, loss, scores = loss - after, moved, after, moved_scores
        if gain <= _SETTLED * loss:
            break
    return Descent(point, "ok", [], [])


def _least_squares(objective: LinearObjective, start: Floats, is_exact: bool) -> Floats:
    if not is_exact:
        schedule = build_schedule("constant", 1.0, _EPOCHS)
        return descend(objective, start, [schedule], _EPOCHS, momentum=True)[0].point
    which, points = np.arange(1), start[None]
    return np.asarray(objective.step(points, which, objective.evaluate(points, which, 0)[1], np.ones(1))[0])

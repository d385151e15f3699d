"""Fits a trend: a ridge regression whose level wanders as a random walk with drift, for each key too."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from hedgerow.learners.interface import Examples, Floats
from hedgerow.model.features import Elapsed, Feature
from hedgerow.model.trend import Levels, Path, Slope, Trend, place_of
from hedgerow.schemas.following import PathSetting

_PIECES = 16
_MOST_ROWS = 100_000
_MOST_SLOPES, _MOST_LEVELS, _MOST_PATHS = 30, 1_200, 200
_FEWEST_VALUES = 25
"""A number with fewer, other than a flag, is as likely a code, and is left to the members."""
_CYCLES = {"month": 13, "weekday": 7, "hour": 24}
_SLOPE_PENALTY, _LEVEL_PENALTY, _KEY_DRIFT_PENALTY = 1.0, 0.01, 0.3
"""In rows' worth."""
_REWEIGHTINGS = 3


class TrendFit:
    """One design, which serves every setting."""

    def __init__(
        self, features: Sequence[Feature], examples: Examples, scale: Literal["plain", "log"]
    ) -> None:
        weighed = np.flatnonzero(examples.weight)
        self._rows = rows = examples.take(weighed[:: -(-len(weighed) // _MOST_ROWS)])
        self._scale, self._solved = scale, dict[float, Floats]()
        self._time, clock = next((at, one) for at, one in enumerate(features) if isinstance(one, Elapsed))
        self._pieces = max(1, min(_PIECES, len(np.unique(rows.values[:, self._time])) - 1))
        self._first, self._step = clock.first, (clock.last - clock.first) / self._pieces
        self._levels, self._key, self._paths = _levels_and_key(features, rows)
        self._slopes = _slopes(features, rows, scale == "log")
        blocks = (
            [sparse.csr_array(np.column_stack([one.at(rows.values) for one in self._slopes]))]
            if self._slopes
            else []
        )
        blocks += [_indicators(rows.values[:, at], count) for at, count in self._levels.items()]
        self._design = sparse.hstack([*blocks, *self._knots()], format="csr")

    def trend(self, settings: Sequence[PathSetting]) -> Trend:
        """The mean of what each setting gives."""
        solved = np.mean([self._solve(one.stiffness) for one in settings], axis=0)
        terms: list[Slope | Levels] = [
            one.model_copy(update={"slope": one.slope * found})
            for one, found in zip(self._slopes, solved.tolist(), strict=False)
        ]
        start = len(terms)
        for feature, count in self._levels.items():
            terms.append(Levels(feature=feature, effects=solved[start : start + count].tolist()))
            start += count
        path = Path(
            time=self._time,
            key=self._key,
            first=self._first,
            step=self._step,
            levels=self._heights(solved).tolist(),
            growth=np.mean([self._growth(one) for one in settings], axis=0).tolist(),
        )
        return Trend(scale=self._scale, path=path, terms=tuple(terms))

    def _heights(self, solved: Floats) -> Floats:
        """Paths by knots. The design has the common path first, and then each key's distance from it."""
        knots = self._pieces + 1
        common, *own = solved[-knots * (self._paths + 1) :].reshape(-1, knots)
        return np.array([*(common + one for one in own), common])

    def _growth(self, setting: PathSetting) -> Floats:
        ages = np.arange(self._pieces)[::-1] / self._pieces
        weight = 0.5 ** (ages / (setting.memory or np.inf))
        slopes = np.diff(self._heights(self._solve(setting.stiffness))) / self._step
        return np.asarray(np.average(slopes, axis=1, weights=weight) * setting.carried)

    def _knots(self) -> list[Any]:
        """Each row lies between two knots, and leans on each by its nearness."""
        values, knots = self._rows.values, self._pieces + 1
        along = (values[:, self._time] - self._first) / self._step
        before = np.minimum(along.astype(np.int64), self._pieces - 1)
        rows, knot = np.tile(np.arange(len(along)), 2), np.r_[before, before + 1]
        nearness = np.r_[before + 1 - along, along - before]
        common = sparse.csr_array((nearness, (rows, knot)), shape=(len(along), knots))
        if self._key is None:
            return [common]
        path = np.tile(place_of(values[:, self._key], self._paths), 2)
        own = sparse.csr_array(
            (nearness, (rows, path * knots + knot)), (len(along), (self._paths + 1) * knots)
        )
        return [common, own[:, : self._paths * knots]]

    def _penalty(self, stiffness: float) -> Any:
        steps = np.diff(np.eye(self._pieces + 1), axis=0)
        bends, rise = steps.T @ (np.eye(self._pieces) - 1 / self._pieces) @ steps, steps.sum(axis=0)
        # Rows of one period share their luck, so more of them must not let the common path wander more.
        common = stiffness * len(self._rows) / self._pieces / 100
        own = 3 * max(stiffness, common / max(self._paths, 1)) * bends + _KEY_DRIFT_PENALTY * np.outer(
            rise, rise
        )
        plain = np.repeat([_SLOPE_PENALTY, _LEVEL_PENALTY], [len(self._slopes), sum(self._levels.values())])
        least = np.eye(self._pieces + 1) / (self._pieces + 1)
        paths = [common * bends + 1e-8 * least, *[own + _LEVEL_PENALTY * least] * self._paths]
        return sparse.block_diag([*([sparse.diags_array(plain)] if len(plain) else []), *paths])

    def _solve(self, stiffness: float) -> Floats:
        if stiffness in self._solved:
            return self._solved[stiffness]
        target, design, penalty = self._rows.target, self._design, self._penalty(stiffness)

        def ridge(response: Floats, weight: Floats) -> Floats:
            weighted = design.T.multiply(weight / weight.mean())
            normal = (weighted @ design + penalty).tocsc()
            return np.asarray(spsolve(normal, weighted @ response, permc_spec="MMD_AT_PLUS_A"))

        if self._scale == "plain":
            solved = ridge(target, self._rows.weight)
        else:
            # Tweedie's likelihood, which bears zeros and needs no correction on the way back from the log.
            score = np.log(0.9 * target + 0.1 * np.average(target, weights=self._rows.weight))
            score = design @ (solved := ridge(score, self._rows.weight))
            for _ in range(_REWEIGHTINGS):
                mean = np.exp(score)
                pull = np.minimum(target / mean - 1, np.log(np.maximum(target / mean, 1)) + 3)
                score = design @ (solved := ridge(score + pull, self._rows.weight * np.sqrt(mean)))
        return self._solved.setdefault(stiffness, solved)


def _levels_and_key(features: Sequence[Feature], rows: Examples) -> tuple[dict[int, int], int | None, int]:
    """How many levels each feature gets; and the category that says most, with how many paths it gets."""
    counts = {at: len(one.categories or ()) or _CYCLES.get(one.kind, 0) for at, one in enumerate(features)}
    strength = {at: _explained(rows, at, count) for at, count in counts.items() if count}
    ranked = sorted(strength, key=lambda at: -strength[at])
    key = next((at for at in ranked if features[at].kind == "category" and counts[at] <= _MOST_PATHS), None)
    others = [at for at in ranked if at != key]
    room = np.cumsum([counts[at] for at in others]) <= _MOST_LEVELS
    levels = {at: counts[at] for at, fits in zip(others, room, strict=True) if fits}
    return levels, key, 0 if key is None else counts[key]


def _explained(rows: Examples, feature: int, count: int) -> float:
    """The variance between the levels, less what so many would explain by chance."""
    place, off = place_of(rows.values[:, feature], count), rows.target - rows.target.mean()
    sizes = np.bincount(place)
    return float(np.sum(np.bincount(place, off) ** 2 / np.maximum(sizes, 1)) - np.sum(sizes > 0) * off.var())


def _slopes(features: Sequence[Feature], rows: Examples, takes_logs: bool) -> list[Slope]:
    """Each in standard deviations. A monotone column is left to the members, which obey its rule."""
    found: dict[Slope, float] = {}
    for at, feature in enumerate(features):
        present = rows.values[~np.isnan(rows.values[:, at]), at]
        distinct = len(np.unique(present))
        if feature.kind != "number" or feature.monotone or not (distinct == 2 or distinct >= _FEWEST_VALUES):
            continue
        is_logged = bool(takes_logs and distinct > 2 and present.min() > 0)
        scaled = np.log(present) if is_logged else present
        # A column may outgrow its past, but one wild value must not carry the prediction off.
        low, high = np.quantile(scaled, [0.001, 0.999])
        bounds = np.array([1.5 * low - high / 2, 1.5 * high - low / 2])
        if spread := float((scaled := scaled.clip(*bounds)).std()):
            low, high = np.exp(bounds) if is_logged else bounds
            slope = Slope(
                feature=at, slope=1 / spread, centre=scaled.mean(), low=low, high=high, is_logged=is_logged
            )
            found[slope] = abs(float(np.sum(slope.at(rows.values) * rows.target)))
    return sorted(found, key=lambda one: -found[one])[:_MOST_SLOPES]


def _indicators(codes: Floats, count: int) -> Any:
    rows = np.arange(len(codes))
    return sparse.csr_array((np.ones(len(codes)), (rows, place_of(codes, count))), (len(codes), count + 1))[
        :, :count
    ]

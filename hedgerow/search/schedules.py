"""What the search shows about learning rates: schedules compared like for like, and three short runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.families import FAMILIES
from hedgerow.families.family import Folds, Stepwise
from hedgerow.schemas.search_result import RateProbe, Trial
from hedgerow.search.selection import error_of, is_tied, rank, ranking, rivalry
from hedgerow.search.study import Study

_STEPS = 25
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 100_000, 200, 2_000
_TOO_LOW, _TOO_HIGH = 0.01, (4, 16, 64, 256)


@dataclass(frozen=True)
class Contest:
    """Among candidates that differ in nothing but their schedules."""

    entrants: tuple[Trial, ...]
    """The best trial of each schedule, the winner first."""
    stepwise: Stepwise[Any]
    is_on_sample: bool
    """Whether their scores and steps are those from the sample that the family was first tried on."""
    in_use: tuple[str, ...] = ()
    """The schedules of the run's winner, which need not be among the entrants."""

    @property
    def winner(self) -> Trial:
        return self.entrants[0]

    @property
    def rival(self) -> Trial | None:
        """What the winner is measured against: a constant rate, or else the runner-up."""
        others = [trial for trial in self.entrants[1:] if math.isfinite(error_of(trial))]
        return min(others, key=lambda trial: trial.schedule != "constant", default=None)

    @property
    def gain(self) -> float:
        """The share of the rival's error that the winner saves; 0 on a tie."""
        rival = self.rival
        if rival is None or is_tied(self.winner, rival):
            return 0.0
        return 1 - error_of(self.winner) / error_of(rival)


def contests(trials: Sequence[Trial]) -> Iterator[Contest]:
    """For each family with a schedule, a group in which the most schedules met: the winner's, or the best."""
    in_use = tuple(dict.fromkeys(trial.schedule for trial in trials if trial.weight and trial.schedule))
    for family in dict.fromkeys(trial.family for trial in sorted(trials, key=rank) if trial.schedule):
        own = [trial for trial in trials if trial.family == family and trial.schedule]
        if is_on_sample := any(trial.status == "dropped" for trial in own):
            own = [_on_sample(trial) for trial in own]
        groups: dict[str, dict[str | None, Trial]] = defaultdict(dict)
        for trial in ranking(own):
            groups[rivalry(trial)].setdefault(trial.schedule, trial)
        sound = [tuple(group.values()) for group in groups.values()]
        sound = [group for group in sound if group[0].status == "ok"]
        if sound and (stepwise := FAMILIES[family].abilities.stepwise):
            yield Contest(
                max(sound, key=lambda group: (len(group), max(one.weight for one in group))),
                stepwise,
                is_on_sample,
                in_use,
            )


def _on_sample(trial: Trial) -> Trial:
    """Only on the sample did every candidate have the same rows."""
    status = "ok" if trial.status == "dropped" else trial.status
    on_sample = {"validation_score": trial.sample_score, "validation_loss": None, "steps": trial.sample_steps}
    return trial.model_copy(update={"status": status, **on_sample})


def rate_probes(study: Study, ranked: Sequence[Trial]) -> tuple[RateProbe, ...]:
    """Short runs at too low a rate, a sound one and too high a one, for the first family with a schedule.

    They are no candidates, and choose nothing.
    """
    best = (t for name in FAMILIES for t in ranked if t.family == name and t.schedule and t.status == "ok")
    if (trial := next(best, None)) is None:
        return ()
    family, fold = FAMILIES[trial.family], study.encoded()[0]
    most = min(max(_CELLS // (len(fold.features) * study.shape.outputs), _FEWEST_ROWS), _MOST_ROWS)
    fitted = fold.fitted.take(study.some_of(np.flatnonzero(fold.fitted.weight), most))
    held_out = fold.held_out.take(study.some_of(np.arange(len(fold.held_out)), most))
    folds = Folds([(fitted, held_out)], fitted.values[:0], study.seed, threads=1)

    def probe(times: float) -> RateProbe:
        assert family.abilities.stepwise
        settings = family.abilities.stepwise.at_rate(family.settings_type(**trial.settings), times, _STEPS)
        ((attempt, _),) = family.attempts({trial.trial: settings}, folds)
        losses = tuple(float(f"{loss:.6g}") for loss in attempt.losses)
        is_lost = attempt.status == "diverged" or not losses
        return RateProbe(family=trial.family, rate=settings.learning_rate, losses=losses, diverged=is_lost)

    low, sound = probe(_TOO_LOW), probe(1)
    if low.diverged or sound.diverged:
        return ()
    for times in _TOO_HIGH:
        high = probe(times)
        # Log loss and capped steps bound the damage, so a loss that ends above its start counts too.
        if high.diverged or high.losses[-1] > 1.5 * low.losses[0]:
            return low, sound, high.model_copy(update={"diverged": True})
    return low, sound

"""Schedules compared like for like: among candidates that differ in nothing else."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hedgerow.families.family import Course
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import Trial
from hedgerow.search.selection import error_of, is_tied, rank, ranking, rivalry


@dataclass(frozen=True)
class Contest:
    entrants: tuple[Trial, ...]
    """The best trial of each schedule, the winner first."""
    course: Course
    is_on_sample: bool
    """Whether their scores and steps are those from the sample that the family was first tried on."""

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
    """For each family with a schedule, the best group in which the most schedules met."""
    for family in dict.fromkeys(trial.family for trial in sorted(trials, key=rank) if trial.schedule):
        own = [trial for trial in trials if trial.family == family and trial.schedule]
        if is_on_sample := any(trial.status == "dropped" for trial in own):
            own = [_on_sample(trial) for trial in own]
        groups: dict[str, dict[str | None, Trial]] = defaultdict(dict)
        for trial in ranking(own):
            groups[rivalry(trial)].setdefault(trial.schedule, trial)
        sound = [tuple(group.values()) for group in groups.values()]
        sound = [group for group in sound if group[0].status == "ok"]
        if sound and (course := FAMILIES[family].abilities.course):
            yield Contest(max(sound, key=len), course, is_on_sample)


def _on_sample(trial: Trial) -> Trial:
    """Only on the sample did every candidate have the same rows."""
    status = "ok" if trial.status == "dropped" else trial.status
    on_sample = {"validation_score": trial.sample_score, "validation_loss": None, "steps": trial.sample_steps}
    return trial.model_copy(update={"status": status, **on_sample})

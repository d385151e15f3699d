"""Three short runs that show why the learning rate matters: one too low, a sound one, and one too high."""

from collections.abc import Sequence

import numpy as np

from hedgerow.families.family import Folds
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import RateProbe, Trial
from hedgerow.search.study import Study

_STEPS = 25
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 100_000, 200, 2_000
_TOO_LOW, _TOO_HIGH = 0.01, (4, 16, 64, 256)


def rate_probes(study: Study, ranked: Sequence[Trial]) -> tuple[RateProbe, ...]:
    """On a sample, for the first family with a schedule. They are no candidates, and choose nothing."""
    best = (t for name in FAMILIES for t in ranked if t.family == name and t.schedule and t.status == "ok")
    if (trial := next(best, None)) is None:
        return ()
    family, fold = FAMILIES[trial.family], study.encoded()[0]
    most = min(max(_CELLS // (len(fold.features) * study.shape.outputs), _FEWEST_ROWS), _MOST_ROWS)
    fitted = fold.fitted.take(study.some_of(np.flatnonzero(fold.fitted.weight), most))
    held_out = fold.held_out.take(study.some_of(np.arange(len(fold.held_out)), most))
    folds = Folds([(fitted, held_out)], fitted.values[:0], study.seed, threads=1)

    def probe(times: float) -> RateProbe:
        settings = family.at_rate(family.read(trial.settings), times, _STEPS)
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

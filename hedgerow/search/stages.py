"""How candidates are batched, and which of them go on from a sample to all rows."""

from collections.abc import Iterable, Sequence

from hedgerow.families.budget import BUDGETS
from hedgerow.families.family import Screened
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import Trial
from hedgerow.search.batches import Batch
from hedgerow.search.grids import Candidate
from hedgerow.search.selection import error_of, ranking
from hedgerow.search.study import Study
from hedgerow.text import counted

_LEAST_SAVING = 4
"""A sample is at most one in so many of the rows."""
_HOPELESS = 1.05
"""More rows seldom close a gap of this ratio to the error of the family's best."""


def sample_size(study: Study, family: str, candidates: int) -> int | None:
    """How many rows the family is first tried on, or None where a sample would save little."""
    budget = BUDGETS[study.spec.effort]
    rows = FAMILIES[family].screening_rows(budget, study.shape)
    fitted = len(study.folds()[0].fitted)
    is_worthwhile = candidates > budget.finalists and fitted > 2 * rows
    return min(rows, fitted // _LEAST_SAVING) if is_worthwhile else None


def finalists(study: Study, screened: Sequence[Trial]) -> list[Trial]:
    """Each family's best, then in turn the best of the deeper ones, which gain most from more rows."""
    chosen: list[Trial] = []
    for family in FAMILIES:
        left = ranking(t for t in screened if t.family == family and t.status == "ok")
        left = [trial for trial in left if error_of(trial) <= _HOPELESS * error_of(left[0])]
        depth = 0
        for _ in range(min(len(left), BUDGETS[study.spec.effort].finalists)):
            pick = next((trial for trial in left if depth_of(trial) > depth), left[0])
            depth = depth_of(pick)
            left.remove(pick)
            chosen.append(pick)
    return chosen


def plan(
    study: Study, candidates: Sequence[Candidate], sample: int | None = None, screened: Iterable[Trial] = ()
) -> list[Batch]:
    """The longest first. A family that is not slow shares its work, and so makes one batch."""
    suffix = f", on {sample:,} rows" if sample else ""
    slow = sorted((c for c in candidates if FAMILIES[c.family].abilities.slow), key=_work, reverse=True)
    lengths = {trial.trial: Screened(trial.steps, trial.rows) for trial in screened if trial.steps}
    singly = [Batch(name=_name(c) + suffix, candidates=(c,), sample=sample, on_sample=lengths) for c in slow]
    shared = []
    for name, family in reversed(list(FAMILIES.items())):
        if not family.abilities.slow and (own := tuple(c for c in candidates if c.family == name)):
            shared.append(Batch(name=counted(len(own), family.noun) + suffix, candidates=own, sample=sample))
    longer = len(singly) // 2 + 1  # A shared batch takes about as long as a middling slow candidate.
    return [*singly[:longer], *shared, *singly[longer:]]


def depth_of(candidate: Candidate | Trial) -> int:
    family = FAMILIES[candidate.family]
    return family.depth(family.read(candidate.settings))


def _work(candidate: Candidate) -> int:
    family = FAMILIES[candidate.family]
    return family.work(family.read(candidate.settings))


def _name(candidate: Candidate) -> str:
    family, depth = FAMILIES[candidate.family], depth_of(candidate)
    parts = [
        candidate.family,
        f"depth {depth}" if depth else None,
        family.schedule(family.read(candidate.settings)),
    ]
    return f"trial {candidate.trial}: {', '.join(filter(None, parts))}"

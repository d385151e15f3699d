"""How candidates are batched, and which of them go on from a sample to all rows."""

from collections.abc import Sequence

from hedgerow.learners.schedules import schedule_name
from hedgerow.schemas.search_result import Trial
from hedgerow.schemas.search_spec import Family
from hedgerow.search.batches import Batch
from hedgerow.search.budget import BUDGETS
from hedgerow.search.checks import FAMILIES
from hedgerow.search.grids import Candidate
from hedgerow.search.selection import rank
from hedgerow.search.study import Study
from hedgerow.text import counted

_SAMPLE_ROWS = {"tree": 1_000_000, "linear": 150_000}
_FEWEST_ROWS = 5_000
_WIDE = 50


def sample_size(study: Study, family: Family, candidates: int) -> int | None:
    """How many rows the family is first tried on, or None where a sample would save little."""
    budget, shape = BUDGETS[study.spec.effort], study.shape
    usual = _SAMPLE_ROWS.get(family, budget.sample)
    width = shape.columns * (1 if family == "tree" else shape.outputs)
    rows = max(_FEWEST_ROWS, usual * _WIDE // max(width, _WIDE))
    is_worthwhile = candidates > budget.finalists and len(study.folds()[0].fitted) > 2 * rows
    return rows if is_worthwhile else None


def finalists(study: Study, screened: Sequence[Trial]) -> list[Trial]:
    """Each family's best, then in turn the best of the deeper ones, which gain most from more rows."""
    chosen: list[Trial] = []
    for family in FAMILIES:
        left = sorted((t for t in screened if t.family == family and t.status == "ok"), key=rank)
        depth = 0
        for _ in range(min(len(left), BUDGETS[study.spec.effort].finalists)):
            pick = next((trial for trial in left if trial.settings.get("max_depth", 0) > depth), left[0])
            depth = pick.settings.get("max_depth", 0)
            left.remove(pick)
            chosen.append(pick)
    return chosen


def plan(study: Study, candidates: Sequence[Candidate], sample: int | None = None) -> list[Batch]:
    """The longest first. Trees share their growing and linear models their passes, so each make one batch."""
    suffix = f", on {sample:,} rows" if sample else ""
    boosted = sorted((c for c in candidates if c.family == "boosted"), key=_work, reverse=True)
    batches = [Batch(name=_boosted_name(c) + suffix, candidates=(c,), sample=sample) for c in boosted]
    for family, noun in (("linear", "linear model"), ("tree", "tree")):
        if own := tuple(candidate for candidate in candidates if candidate.family == family):
            batches.insert(
                len(batches) // 2, Batch(name=counted(len(own), noun) + suffix, candidates=own, sample=sample)
            )
    return batches


def _work(candidate: Candidate) -> int:
    settings = candidate.settings
    return int(settings["rounds"] * min(2 ** settings["max_depth"], settings["max_leaves"]))


def _boosted_name(candidate: Candidate) -> str:
    depth, schedule = candidate.settings["max_depth"], schedule_name(candidate.settings["schedule"])
    return f"trial {candidate.trial}: boosted, depth {depth}, {schedule}"

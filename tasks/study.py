"""What the search and the fit share: the rows that they learn from, and the search's result."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

from hedgerow.schemas.base import Record
from hedgerow.schemas.following import Following
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import ValidationFacts
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.tasks.step import Result, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out

if TYPE_CHECKING:
    from hedgerow.search.study import Study

_opening = Lock()


class StudyPlan(Record):
    """All that a process needs to fit candidates. It travels to Dask workers, and holds no test handle."""

    train: Artifact
    validation: Artifact
    problem: Problem
    search: SearchSpec
    """Without `dask`, which changes no result, and may hold a password."""
    drop: tuple[str, ...]
    cutoff: float
    seed: int
    following: Following = Following()

    def open(self) -> "Study":
        """One a process, so that its batches share the encoded folds."""
        with _opening:
            return _study(self.model_dump_json())

    @contextmanager
    def opened(self) -> Iterator["Study"]:
        """The same, whose memory is freed afterwards."""
        try:
            yield self.open()
        finally:
            _study.cache_clear()


@lru_cache(maxsize=1)
def _study(plan_json: str) -> "Study":
    from hedgerow.search.study import Study
    from hedgerow.workspace.parquet import read_frame

    plan = StudyPlan.model_validate_json(plan_json)
    train, validation = read_frame(plan.train), read_frame(plan.validation)
    return Study(
        train, validation, plan.problem, plan.search, plan.drop, plan.cutoff, plan.seed, plan.following
    )


class Searched(Result):
    summary: Artifact
    held_out: Artifact
    trials: Artifact
    curves: Artifact
    validation: ValidationFacts
    tried: int

    def told(self) -> str:
        return f"Tried {counted(self.tried, 'candidate')}."


class Followed(Result):
    summary: Artifact
    following: Following

    def told(self) -> str:
        return "The model will follow time." if self.following != Following() else "Nothing moves with time."


@step()
def follow_time(out: Out, plan: StudyPlan, horizon: float, may_read_time: bool) -> Followed:
    """Chooses on forward folds whether the model has a trend, seasons, and more weight on recent rows."""
    from threadpoolctl import threadpool_limits

    from hedgerow.search.time_choice import choose_following

    with plan.opened() as study, threadpool_limits(1, "blas"):
        summary = choose_following(study, horizon, may_read_time)
    return Followed(summary=out.record("following", summary), following=summary.following)


@step(is_shown=False)
def check_search(_: Out, spec: SearchSpec, problem: Problem, may_read_time: bool) -> Result:
    """Refuses a search that cannot be made, before the audit's wait. A step, since it loads every learner."""
    from hedgerow.search import candidates

    candidates.check_search(spec, problem, may_read_time)
    return Result()

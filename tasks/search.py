from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.schemas.base import Record
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.run import ValidationFacts
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load
from hedgerow.workspace.step_scope import StepScope

if TYPE_CHECKING:
    from hedgerow.search.study import Study

_opening = Lock()


class StudyPlan(Record):
    """All that a process needs to fit candidates. It travels to Dask workers, and holds no test handle."""

    train: Artifact
    validation: Artifact
    problem: Problem
    search: SearchSpec
    drop: tuple[str, ...]
    cutoff: float
    seed: int

    @property
    def identity(self) -> object:
        where = {"train": {"path"}, "validation": {"path"}, "search": {"dask"}}
        return self.model_dump(mode="json", exclude=where)

    def open(self) -> "Study":
        """One a process, so that its batches share the encoded folds."""
        with _opening:
            return open_study(self.model_dump_json())


@lru_cache(maxsize=1)
def open_study(plan_json: str) -> "Study":
    from hedgerow.search.study import Study
    from hedgerow.workspace.parquet import read_frame

    plan = StudyPlan.model_validate_json(plan_json)
    train, validation = read_frame(plan.train), read_frame(plan.validation)
    return Study(train, validation, plan.problem, plan.search, plan.drop, plan.cutoff, plan.seed)


class Searched(NamedTuple):
    summary: Artifact
    held_out: Artifact


@step()
def search(scope: StepScope, plan: StudyPlan, run_trials: Callable[[StudyPlan, Path], None]) -> Searched:
    """Tries tree depths and learning-rate schedules, and chooses the winner."""

    def write(folder: Path) -> None:
        try:
            run_trials(plan, folder)
        finally:
            open_study.cache_clear()

    files = scope.produce(plan.identity, write)
    summary = load(files["search_summary"], SearchSummary)
    families = {str(family): best.validation_score for family, best in summary.best_by_family.items()}
    facts = ValidationFacts(
        metrics=summary.validation, families=families, readable_cost=summary.readable_cost
    )
    scope.update(validation=facts)
    scope.add_findings(summary.findings)
    return Searched(files["search_summary"], files["held_out"])

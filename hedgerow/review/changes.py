"""What changed since the champion, on non-test rows; of the others, only keys and digests are read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import scored_rows
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.model.fitted import FittedModel
from hedgerow.review.champion import compare_with_champion
from hedgerow.review.drift import measure_drift, score_drift
from hedgerow.review.policy import no_comparison
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.review import Changes
from hedgerow.text import quoted_list


@dataclass(frozen=True)
class Contender:
    """What a run's model was made from."""

    model: FittedModel
    contract: Contract
    assignments: pd.DataFrame
    fitted: pd.DataFrame
    """Its train and validation rows."""
    held_out: pd.DataFrame
    """Its predictions for those rows, from the search's fits that had not seen them."""


def _count_rows(newcomer: Contender, champion: Contender) -> tuple[int, int, int]:
    """The rows added, edited and removed between two runs' assignments."""
    now, before = newcomer.assignments, champion.assignments
    found = positions(now["_key"], before["_key"])
    kept = found >= 0
    # A new column is no edit of every row.
    same_columns = newcomer.contract.columns.keys() == champion.contract.columns.keys()
    digests = ["values", "later"] if same_columns else ["values"]
    edited = (now[digests].to_numpy()[kept] != before[digests].to_numpy()[found[kept]]).any(axis=1)
    return int((~kept).sum()), int(edited.sum()), len(before) - int(kept.sum())


def measure_changes(newcomer: Contender, champion: Contender, since: str, metric: str, seed: int) -> Changes:
    added, edited, removed = _count_rows(newcomer, champion)
    problem, rows = newcomer.model.problem, newcomer.fitted
    is_new = positions(rows["_key"], champion.fitted["_key"]) < 0
    arrived = rows[is_new]
    drift = measure_drift(
        champion.fitted, arrived, [c for c in problem.inputs if c in champion.model.problem.inputs]
    )
    changes = Changes(
        since=since,
        added=added,
        edited=edited,
        removed=removed,
        new_columns=tuple(
            name for name in newcomer.contract.columns if name not in champion.contract.columns
        ),
        new_categories={column.column: column.new_categories for column in drift if column.new_categories},
        drift=drift,
    )
    obstacle = _obstacle(champion.model, newcomer) or (
        None if len(arrived) else "No rows have arrived since."
    )
    if obstacle:
        return changes.model_copy(update={"comparison": no_comparison(metric, obstacle)})

    predicted = champion.model.score(arrived)
    moved = score_drift(held_out_outputs(champion.held_out), predicted)
    predicted = in_order_of(problem, predicted, champion.model.problem)
    on_new_rows = scored_rows(arrived, predicted, problem, newcomer.model.cutoff).score(METRICS[metric])

    ours = positions(arrived["_key"], newcomer.held_out["_key"])
    is_fair = ours >= 0
    if problem.time is None:  # The champion knows its rows' groups and copies; the held-out fits do not.
        is_fair &= ~arrived["_group"].isin(rows["_group"][~is_new]).to_numpy()
    held_out = scored_rows(
        arrived[is_fair], held_out_outputs(newcomer.held_out)[ours[is_fair]], problem, newcomer.model.cutoff
    )
    measured = {
        "score_drift": moved,
        "champion_on_new_rows": None if np.isnan(on_new_rows) else float(on_new_rows),
        "comparison": compare_with_champion(metric, held_out, predicted[is_fair], seed),
    }
    return changes.model_copy(update=measured)


def _obstacle(champion: FittedModel, newcomer: Contender) -> str | None:
    """A champion that leans on a column since ignored, perhaps as a leak, would otherwise win for ever."""
    offered = {(name, column.type) for name, column in newcomer.contract.inputs.items()}
    if lost := [
        column.name for column in champion.problem.inputs if (column.name, column.type) not in offered
    ]:
        return f"It reads {quoted_list(lost)}, which this run ignores, lacks or types differently."
    if not same_classes(champion.problem, newcomer.model.problem):
        return "It predicts other classes than this run."
    return None


def same_classes(ours: Problem, theirs: Problem) -> bool:
    return sorted(_folded(ours)) == sorted(_folded(theirs))


def in_order_of(problem: Problem, predicted: Floats, theirs: Problem) -> Floats:
    return predicted[:, [_folded(theirs).index(name) for name in _folded(problem)] or [0]]


def _folded(problem: Problem) -> list[str]:
    return [name.casefold() for name in problem.classes]


def held_out_outputs(held_out: pd.DataFrame) -> Floats:
    return np.asarray(held_out.filter(regex=r"^output_").to_numpy(np.float64))

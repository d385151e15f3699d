"""Whether labels have come loose from their rows, as after a bad join. Only fitted rows' labels are read."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hedgerow.holdout.hashing import value_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags
from hedgerow.review.feed import UsualRows
from hedgerow.review.skill import Skill, has_vanished, is_clear
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input, Problem
from hedgerow.text import counted, percent

FEW = 10
SHARE_OF_A_SHUFFLE = 0.2
"""Against what a shuffle would change, since shuffling a rare outcome changes few rows."""
_ADVICE = (
    "Check the join that supplies it. If outcomes take time to settle, set data.as_of and data.outcome_after."
)


def changed_labels(
    before: pd.DataFrame, now: pd.DataFrame, assignments: pd.DataFrame, target: str
) -> Iterator[Finding]:
    """`before` and `now` are the fitted rows of the champion and of this run."""
    found = positions(before["_key"], now["_key"])
    was, labels = before[target][found >= 0], now[target].iloc[found[found >= 0]]
    changed = int(_differ(was, labels).sum())
    by_a_shuffle = _differ(was, was.sample(frac=1, random_state=0)).sum()
    unlabelled = assignments["_key"][assignments["part"] == "unlabelled"]
    lost = int((positions(before["_key"], unlabelled) >= 0).sum())
    if changed > max(FEW, SHARE_OF_A_SHUFFLE * by_a_shuffle):
        count, how = changed, "changed"
    elif lost > max(FEW, SHARE_OF_A_SHUFFLE * (len(was) + lost)):
        count, how = lost, "gone blank"
    else:
        return
    message = (
        f'"{target}" has {how} in {count:,} of the {counted(len(was) + lost, "row")} that the champion was '
        f"fitted on ({percent(count / (len(was) + lost))}). {_ADVICE}"
    )
    yield Finding(kind="labels_changed", severity="warning", columns=(target,), message=message)


def odd_labels(before: pd.DataFrame, arrived: pd.DataFrame, problem: Problem) -> Iterator[Finding]:
    """New labels in another unit, or all alike. `arrived` has `_delivery`."""
    column = Input(name=problem.target, type="category" if problem.classes else "number")
    order = list(dict.fromkeys([problem.time or "_row", "_row"]))
    old, new = (
        rows.astype({column.name: "str" if problem.classes else "float64"}).sort_values(order)
        for rows in (
            before[[column.name, "_group", *order]],
            arrived[[column.name, "_group", "_delivery", *order]],
        )
    )
    usual = UsualRows(old, [column])
    for run, rows in new.groupby("_delivery"):
        which = f"{counted(len(rows), 'row')} that run {run} first saw"
        for found in usual.breaks(rows, which, in_part=False):
            message = f'In {which}, "{column.name}" {found.phrase}. {_ADVICE}'
            yield Finding(kind="labels_changed", severity="warning", columns=(column.name,), message=message)


def unrelated_labels(
    run: str, usual: Skill | None, theirs: Skill | None, ours: Skill | None, target: str
) -> Iterator[Finding]:
    """New labels have no earlier self to be held against, so they are held against the champion's skill.

    If the new model can tell those rows apart, their labels follow the inputs in a new way.
    """
    if usual and theirs and has_vanished(usual, theirs) and not is_clear(ours):
        message = (
            f'In {counted(theirs.rows, "row")} that run {run} first saw, "{target}" no longer follows the '
            f"inputs: the champion's ROC AUC there is {0.5 + theirs.lift:.3f}, from "
            f"{0.5 + usual.lift:.3f}. Check the join that supplies it, and correct or remove those rows."
        )
        yield Finding(kind="labels_changed", severity="warning", columns=(target,), message=message)


def _differ(was: pd.Series, now: pd.Series) -> Flags:
    if was.dtype.kind != "f" or now.dtype.kind != "f":
        return np.asarray(value_digests(was) != value_digests(now))
    old, new = was.to_numpy(), now.to_numpy()
    distances = np.abs(old - np.median(old)) if len(old) else old
    # Rounding and small revisions of an amount are no change.
    return np.asarray(np.abs(new - old) > (np.median(distances[distances > 0]) / 4 if distances.any() else 0))

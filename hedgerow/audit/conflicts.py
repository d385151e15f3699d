"""Rows with the same features and different targets, on which no model can be right."""

import numpy as np
import pandas as pd

from hedgerow.audit.check import (
    SAMPLE_ROWS,
    SHOWN_ROWS,
    Check,
    CheckResult,
    FlaggedRows,
    Subject,
    share_of_rows,
)
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.schemas.contract import ROW_ORDER
from hedgerow.schemas.findings import Finding
from hedgerow.text import counted, spell_amount

_TREE_DEPTH = 6
_TREE_COLUMNS = 40
_PRUNED_LEAF = 3
_ORDINARY_GROUP, _ORDINARY_ROWS = 20, 100
"""The rarer outcome is no outlier in groups as large as the first, or where so many rows conflict."""


def find_conflicts(subject: Subject) -> CheckResult:
    """Numeric targets conflict when they lie more than the target's standard deviation apart."""
    twins = _same_features(subject)
    target = subject.examples.target
    tolerance = 0.0 if subject.problem.classes else float(target.std())
    by_twins = pd.Series(target).groupby(twins)
    conflict = (by_twins.transform("max") - by_twins.transform("min")).to_numpy() > tolerance
    rows = np.flatnonzero(conflict)
    group = np.zeros(len(subject), dtype=np.int64)
    group[rows] = pd.factorize(twins[rows])[0] + 1
    odd = np.zeros(len(subject), dtype=np.bool_)
    columns = {"conflict": conflict, "conflict_group": pd.arrays.IntegerArray(group, ~conflict)}
    if not len(rows):
        return CheckResult(rows=FlaggedRows({**columns, "likely_outlier": odd}, conflict, odd))

    odd[rows] = np.abs(target[rows] - _believed_targets(subject, rows, group[rows])) > tolerance
    other = "a different label" if subject.problem.classes else "a far different target"
    message = (
        f"{share_of_rows(conflict)}, in {counted(int(group.max()), 'group')}, have the same features as a "
        f"row with {other}, so {_ceiling(subject, twins)}."
    )
    if len(rows) > _ORDINARY_GROUP * group.max() or len(rows) > max(_ORDINARY_ROWS, len(subject) / 4):
        message += " That is ordinary where few values describe many rows. Another column may help."
    else:
        message += (
            f"{_name_outliers(subject, odd)} Prune the tree, drop the likely outliers (audit.drop: "
            "[conflicts]), drop irrelevant columns, or collect a column that tells these rows apart."
        )
    finding = Finding(kind="conflicts", severity="info", message=message)
    examples = subject.show(_notes(group, target, odd))
    return CheckResult((finding,), examples, FlaggedRows({**columns, "likely_outlier": odd}, conflict, odd))


def _same_features(subject: Subject) -> Ints:
    """A number for each row, shared by those equal in every input and in time. With no input, by none."""
    twins = np.zeros(len(subject), dtype=np.int64)
    time = [] if subject.problem.time in (None, ROW_ORDER) else [subject.problem.time]
    for name in (*(column.name for column in subject.problem.inputs), *time):
        codes, distinct = pd.factorize(subject.rows[name], use_na_sentinel=False)
        twins, kinds = pd.factorize(twins * len(distinct) + codes)
        if len(kinds) == len(subject):
            break
    return twins if subject.problem.inputs else np.arange(len(subject))


def _believed_targets(subject: Subject, rows: Ints, group: Ints) -> Floats:
    """For each of `rows`, its group's commonest label or median. A pruned tree settles ties, or else NaN."""
    target = subject.examples.target[rows]
    votes = pd.DataFrame({"group": group, "target": target, "row": rows})
    if subject.problem.classes:
        count = votes.groupby(["group", "target"])["row"].transform("size")
        leading = count == count.groupby(group).transform("max")
    else:
        by_group = votes.groupby("group")["target"]
        middles = (
            by_group.quantile(0.5, interpolation=side)[group].to_numpy() for side in ("lower", "higher")
        )
        leading = np.any([target == middle for middle in middles], axis=0)
    leaders = votes[leading].drop_duplicates(["group", "target"])
    tied = leaders[leaders.duplicated("group", keep=False)]
    if len(tied):
        support = pd.Series(_tree_support(subject, tied["row"].to_numpy()), tied.index)
        leaders = leaders.drop(tied.index[support < support.groupby(tied["group"]).transform("max")])
    settled = leaders.drop_duplicates("group", keep=False).set_index("group")["target"]
    return np.asarray(settled.reindex(group).to_numpy())


def _tree_support(subject: Subject, rows: Ints) -> Floats:
    """How well a tree pruned to a few rows a leaf agrees with each row's target; higher is better."""
    # Imported here because loading numba takes a second, and most tables have no tie.
    from hedgerow.learners.trees.search import fit_tree
    from hedgerow.learners.trees.settings import TreeSettings

    criterion = "entropy" if subject.problem.classes else "variance"
    settings = TreeSettings(
        _TREE_DEPTH,
        criterion=criterion,
        splits="multiway",
        keep_features=_TREE_COLUMNS,
        prune_leaf=_PRUNED_LEAF,
    )
    tree = fit_tree(subject.examples.take(subject.sample(SAMPLE_ROWS)), settings, subject.seed)
    predicted, target = tree.predict(subject.examples.values[rows]), subject.examples.target[rows]
    if subject.problem.classes:
        return np.asarray(predicted[np.arange(len(rows)), target.astype(np.int64)])
    return np.asarray(-np.abs(predicted[:, 0] - target))


def _ceiling(subject: Subject, twins: Ints) -> str:
    """The best that any function of the features could do on these rows, weighted as the metrics are."""
    target, weight = subject.examples.target, subject.examples.weight
    if subject.problem.classes:
        best = pd.Series(weight).groupby([twins, target]).sum().groupby(level=0).max().sum() / len(subject)
        # Rounded down, so that one conflict among many rows does not read as 100%.
        return f"no model can pass {np.floor(best * 10_000 + 1e-9) / 100:g}% accuracy on the training rows"
    means = np.bincount(twins, weight * target) / np.maximum(np.bincount(twins, weight), 1e-300)
    least = np.sqrt(np.mean(weight * (target - means[twins]) ** 2))
    return f"no model can bring RMSE on the training rows below {spell_amount(least, 4)}"


def _name_outliers(subject: Subject, odd: Flags) -> str:
    rows = subject.rows["_row"].to_numpy()[odd]
    if len(rows) == 1:
        return f" Row {rows[0]} is the likely outlier."
    return f" {len(rows):,} of them are likely outliers." if len(rows) else ""


def _notes(group: Ints, target: Floats, odd: Flags) -> dict[int, str]:
    """Rows of the first few groups: the lowest and highest target of each, and a likely outlier."""
    notes: dict[int, str] = {}
    for number in range(1, min(int(group.max()), SHOWN_ROWS // 2) + 1):
        rows = np.flatnonzero(group == number)
        for at in sorted(
            {rows[target[rows].argmin()], rows[target[rows].argmax()], rows[odd[rows].argmax()]}
        ):
            notes[int(at)] = f"group {number}, of {len(rows):,} rows" + (
                ": likely outlier" if odd[at] else ""
            )
    return notes


CONFLICTS = Check(
    "Conflicting labels", "Rows that agree on every input but not on the target", find_conflicts
)

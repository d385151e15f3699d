"""What changed since the champion, on non-test rows; of the others, only keys and digests are read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored, held_out_outputs, scored_rows
from hedgerow.holdout.hashing import Digests, mix, text_digests, value_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.metrics import METRICS
from hedgerow.model.fitted import FittedModel
from hedgerow.review.champion import compare_with_champion
from hedgerow.review.drift import dated_like, drift_findings, drift_of_scores, measure_drift, settled
from hedgerow.review.feed import spread_over
from hedgerow.review.labels import changed_labels, odd_labels, unrelated_labels
from hedgerow.review.policy import NO_ROWS, Measured, Rival, no_comparison
from hedgerow.review.skill import Skill, follows_the_level, has_signal, is_clear, no_skill, skill_of
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.review import Changes, Comparison
from hedgerow.text import counted, listed, quoted_list

_MOST_JUDGED = 200_000
_STATES = {
    "unlabelled": "with no label yet",
    "immature": "too young for an outcome",
    "test": "sealed as test rows",
    "unused": "in split.gap",
}


_STARTS = 3
_REKEYED_SHARE = 0.2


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
    for_champion: tuple[str, ...] = ()
    """The related features in `fitted` that were computed only for the champion."""

    def holds_out(self, rows: pd.DataFrame) -> Flags:
        return positions(rows["_key"], self.held_out["_key"]) >= 0

    def outputs(self, rows: pd.DataFrame) -> Floats:
        """The held-out predictions for rows that it holds out."""
        return held_out_outputs(self.held_out)[positions(rows["_key"], self.held_out["_key"])]

    def scored(self, rows: pd.DataFrame) -> Scored:
        return scored_rows(rows, self.outputs(rows), self.model.problem, self.model.cutoff)

    def skill(self, seed: int) -> Skill | None:
        return skill_of(self.scored(self._judged()), seed)

    def lack_of_skill(self, champion: Skill | None, seed: int) -> Iterator[Finding]:
        rows, problem = self._judged(), self.model.problem
        scored = self.scored(rows)
        if problem.time and not problem.classes and not is_clear(champion):
            earlier = self.fitted[problem.target][self.fitted[problem.time] < rows[problem.time].min()]
            if follows_the_level(scored, earlier):
                return iter(())
        return no_skill(
            skill_of(scored, seed), champion, problem.task, lambda: has_signal(rows, scored, problem, seed)
        )

    def _judged(self) -> pd.DataFrame:
        rows = np.flatnonzero(self.holds_out(self.fitted))
        return self.fitted.iloc[rows[spread_over(len(rows), _MOST_JUDGED)]]

    def own_scores(self, arrived: pd.DataFrame) -> Floats:
        """Of a sample of the rows that it was fitted on."""
        return self.model.score(
            dated_like(self.fitted.iloc[spread_over(len(self.fitted))], arrived, self.model.problem.time)
        )


def _count_rows(newcomer: Contender, champion: Contender) -> tuple[int, int, int]:
    """The rows added, edited and removed between two runs' assignments."""
    now, before = newcomer.assignments, champion.assignments
    found = positions(now["_key"], before["_key"])
    kept = found >= 0
    # A new column is no edit of every row.
    same_columns = newcomer.contract.of_source.columns.keys() == champion.contract.of_source.columns.keys()
    digests = ["values", "later"] if same_columns else ["values"]
    edited = (now[digests].to_numpy()[kept] != before[digests].to_numpy()[found[kept]]).any(axis=1)
    return int((~kept).sum()), int(edited.sum()), len(before) - int(kept.sum())


def judge_alone(newcomer: Contender, seed: int) -> Measured:
    return Measured(findings=tuple(newcomer.lack_of_skill(None, seed)))


def judge(newcomer: Contender, champion: Contender, rival: Rival, metric: str, seed: int) -> Measured:
    problem, rows, usual = newcomer.model.problem, newcomer.fitted, champion.skill(seed)
    is_new = positions(rows["_key"], champion.fitted["_key"]) < 0
    first_run = newcomer.assignments["first_run"].array
    arrived = rows[is_new].assign(
        _delivery=first_run[positions(rows["_key"][is_new], newcomer.assignments["_key"])]
    )
    changes = _changes(newcomer, champion, arrived, rival.run)
    relabelled = list(changed_labels(champion.fitted, rows, newcomer.assignments, problem.target))

    obstacle = _no_new_rows(newcomer, champion) if arrived.empty else _obstacle(champion, newcomer, arrived)
    if obstacle:
        comparison = no_comparison(metric, obstacle)
    else:
        own = champion.model.score(arrived)
        moved = drift_of_scores(champion.own_scores(arrived), held_out_outputs(champion.held_out), own)
        predicted = in_order_of(problem, own, champion.model.problem)
        theirs = scored_rows(arrived, predicted, problem, newcomer.model.cutoff)
        on_new_rows = theirs.score(METRICS[metric])
        changes = changes.model_copy(
            update={
                "score_drift": moved,
                "champion_on_new_rows": None if np.isnan(on_new_rows) else on_new_rows,
            }
        )
        is_fair = newcomer.holds_out(arrived)
        if problem.time is None:  # The champion knows its rows' groups and copies; the held-out fits do not.
            is_fair &= ~arrived["_group"].isin(rows["_group"][~is_new]).to_numpy()
        comparison = compare_with_champion(
            metric, newcomer.scored(arrived[is_fair]), predicted[is_fair], seed
        )
        relabelled += odd_labels(champion.fitted, arrived, problem)
        relabelled += _unrelated(newcomer, arrived, theirs, usual, seed)

    keys = newcomer.assignments["_key"]
    are_many = len(arrived) and np.mean(positions(champion.fitted["_key"], keys) < 0) >= _REKEYED_SHARE
    if are_many and (rekeyed := _rekeyed_rows(champion.fitted, arrived, keys, newcomer.contract)):
        message = f"The champion's rows have new keys, so they may now be test rows. {rekeyed}"
        relabelled.insert(0, Finding(kind="rekeyed_rows", severity="warning", message=message))
    findings = [
        *relabelled[:1],
        *newcomer.lack_of_skill(usual, seed),
        *drift_findings(changes.drift, changes.score_drift),
    ]
    # A champion that leaned on a leak is no standard.
    is_standard = all(name in newcomer.contract.inputs for name in rival.leaks)
    is_changed = not rival.has_same_spec or newcomer.contract.inputs.keys() != champion.contract.inputs.keys()
    if (
        is_standard
        and is_changed
        and comparison.verdict != "worse"
        and (paired := _on_the_same_rows(newcomer, champion, metric, seed))
    ):
        comparison = paired if arrived.empty and not changes.added else comparison
        if paired.verdict == "worse":
            message = (
                f"{paired.message} If you did not choose a simpler model, go back with "
                f"`hedgerow promote SPEC --run {rival.run}`."
            )
            findings.append(Finding(kind="worse_than_champion", severity="warning", message=message))
    return Measured(changes=changes.model_copy(update={"comparison": comparison}), findings=tuple(findings))


def _unrelated(
    newcomer: Contender, arrived: pd.DataFrame, theirs: Scored, usual: Skill | None, seed: int
) -> Iterator[Finding]:
    for run, places in arrived.groupby("_delivery").indices.items():
        rows = arrived.iloc[places]
        ours = skill_of(newcomer.scored(rows[newcomer.holds_out(rows)]), seed)
        found = skill_of(theirs.take(np.asarray(places)), seed)
        yield from unrelated_labels(str(run), usual, found, ours, newcomer.model.problem.target)


def _changes(newcomer: Contender, champion: Contender, arrived: pd.DataFrame, since: str) -> Changes:
    added, edited, removed = _count_rows(newcomer, champion)
    shared = [
        column
        for column in newcomer.model.problem.inputs
        if column in champion.model.problem.inputs and _is_alike(column.name, champion, newcomer)
    ]
    drift = measure_drift(champion.fitted, arrived, settled(shared, champion.fitted, newcomer.contract))
    return Changes(
        since=since,
        added=added,
        edited=edited,
        removed=removed,
        new_columns=tuple(
            name for name in newcomer.contract.of_source.columns if name not in champion.contract.columns
        ),
        new_categories={column.column: column.new_categories for column in drift if column.new_categories},
        drift=drift,
    )


def _on_the_same_rows(newcomer: Contender, champion: Contender, metric: str, seed: int) -> Comparison | None:
    """The two searches' held-out predictions, where the models differ and there are enough."""
    ours, theirs = newcomer.model, champion.model
    if ours.digest == theirs.digest or not same_classes(ours.problem, theirs.problem):
        return None
    rows = newcomer.fitted[newcomer.holds_out(newcomer.fitted) & champion.holds_out(newcomer.fitted)]
    predicted = in_order_of(ours.problem, champion.outputs(rows), theirs.problem)
    paired = compare_with_champion(metric, newcomer.scored(rows), predicted, seed, "same_rows")
    return None if paired.verdict == "not_compared" else paired


def _no_new_rows(newcomer: Contender, champion: Contender) -> str:
    """Why none of the fitted rows is new."""
    now = newcomer.assignments
    parts = now["part"][positions(now["_key"], champion.assignments["_key"]) < 0].value_counts()
    if parts.empty:
        return NO_ROWS
    states = listed(f"{count:,} {_STATES.get(str(part), f'in {part}')}" for part, count in parts.items())
    return f"{counted(int(parts.sum()), 'row')} arrived since, but none can be fitted on: {states}."


def _obstacle(champion: Contender, newcomer: Contender, arrived: pd.DataFrame) -> str | None:
    """A champion that leans on a column since ignored, perhaps as a leak, would otherwise win for ever."""
    theirs = champion.model.problem
    offered = {(name, column.type) for name, column in newcomer.contract.inputs.items()}
    read = [column for column in theirs.inputs if column.name not in newcomer.for_champion]
    if lost := [column.name for column in read if (column.name, column.type) not in offered]:
        return f"It reads {quoted_list(lost)}, which this run ignores, lacks or types differently."
    if redefined := [column.name for column in read if not _is_alike(column.name, champion, newcomer)]:
        return f"It reads {quoted_list(redefined)}, which this run computes in another way."
    if not same_classes(theirs, newcomer.model.problem):
        return "It predicts other classes than this run."
    return _rekeyed_rows(champion.fitted, arrived, newcomer.assignments["_key"], newcomer.contract)


def _is_alike(name: str, one: Contender, other: Contender) -> bool:
    return one.contract.definition(name) == other.contract.definition(name)


def same_classes(ours: Problem, theirs: Problem) -> bool:
    return sorted(_folded(ours)) == sorted(_folded(theirs))


def in_order_of(problem: Problem, predicted: Floats, theirs: Problem) -> Floats:
    return predicted[:, [_folded(theirs).index(name) for name in _folded(problem)] or [0]]


def _folded(problem: Problem) -> list[str]:
    return [name.casefold() for name in problem.classes]


def _rekeyed_rows(
    champion: pd.DataFrame, arrived: pd.DataFrame, keys: pd.Series, contract: Contract
) -> str | None:
    """Says so if rows look new only because their keys changed: the champion knows them.

    `champion` has its fitted rows, and `keys` all of today's.
    """
    gone = champion[positions(champion["_key"], keys) < 0]
    if not len(gone) or len(gone) < len(arrived) / 20:
        return None
    columns = [name for name in contract.inputs if name in champion and name in arrived]
    steady = _steady_columns(gone.iloc[spread_over(len(gone))], arrived, columns)
    if len(steady) < len(columns) / 2 or not _tell_rows_apart(champion, steady, columns):
        return None
    came_back = f"Of the rows that it was fitted on, {len(gone):,} vanished and others like them appeared"
    if contract.id is not None:
        return f'{came_back} under a new "{contract.id}". Check that it names each row for good.'
    advice = "Set data.id to a column that names each row for good, and run once with --resplit."
    if changed := [name for name in columns if name not in steady]:
        return f"{came_back} with another {quoted_list(changed)}. {advice}"
    unused = [name for name in contract.columns if name not in columns and name != contract.target]
    return (
        f"{came_back}, changed only among {counted(len(unused), 'unused column')}: {quoted_list(unused)}. "
        f"{advice}"
    )


def _steady_columns(gone: pd.DataFrame, arrived: pd.DataFrame, columns: list[str]) -> list[str]:
    """The most columns on which the vanished rows match arrived ones, found greedily from a few starts."""
    digests = {name: (_digests(gone, name), _digests(arrived, name)) for name in columns}
    varied = sorted(columns, key=lambda name: -len(pd.unique(digests[name][0])))
    # Some come back as test rows, or not at all.
    enough = min(len(gone), len(arrived)) / 2

    def grown_from(start: int) -> list[str]:
        steady, old, new = [], np.zeros(len(gone), np.uint64), np.zeros(len(arrived), np.uint64)
        for name in varied[start:] + varied[:start]:
            wider = old + digests[name][0], new + digests[name][1]
            if pd.Series(wider[0]).isin(wider[1]).sum() >= enough:
                steady.append(name)
                old, new = wider
        return steady

    return max(map(grown_from, range(_STARTS)), key=len)


def _tell_rows_apart(rows: pd.DataFrame, some: list[str], columns: list[str]) -> bool:
    """Rows over a few coarse columns match by chance."""
    distinct = [len(rows[names].drop_duplicates()) if names else 0 for names in (some, columns)]
    return distinct[0] >= max(0.8 * distinct[1], len(rows) / 2)


def _digests(rows: pd.DataFrame, name: str) -> Digests:
    return mix(mix(value_digests(rows[name])) ^ text_digests([name])[0])

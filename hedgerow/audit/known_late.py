"""Leaks that one table cannot show: by rows as they look at prediction, and by rows as they looked before."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, fisher_exact, ks_2samp

from hedgerow.audit.columns import find_unusable
from hedgerow.audit.quick_model import without
from hedgerow.audit.run import subject_of
from hedgerow.audit.sorting import jumpiness
from hedgerow.holdout.audit_context import AuditContext
from hedgerow.holdout.hashing import value_digests
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec
from hedgerow.tables.typing.numbers import has_fractions
from hedgerow.text import counted, percent, quoted_list

_ROWS = 50_000
_BY_CHANCE = 1e-4
_ALL = 0.98
_APART = 0.5
_STEADY = 0.25
_FEWEST_REWRITTEN = 5
_REWRITTEN_SHARE = 0.02
_TIMES_AS_OFTEN = 4


def late_columns(
    read_train: Callable[[], pd.DataFrame],
    problem: Problem,
    contract: Contract,
    scoring: pd.DataFrame | None,
    versions: tuple[pd.DataFrame, pd.DataFrame, Flags] | None,
    seed: int,
) -> tuple[Finding, ...]:
    """One finding for each kind of evidence. `versions` holds the arguments of `_rewritten`."""
    own = problem.without(tuple(contract.made))
    said = {
        "scoring_rows": dict(_unlike_at_prediction(read_train(), scoring, own))
        if scoring is not None
        else {},
        "rewritten": dict(_rewritten(*versions, own)) if versions else {},
    }
    said["rewritten"] = {
        name: how for name, how in said["rewritten"].items() if name not in said["scoring_rows"]
    }
    findings = []
    for through, sentences in said.items():
        if not sentences:
            continue
        names = [
            *sentences,
            *(made for made in contract.derived if sentences.keys() & contract.needs([made])),
        ]
        subject, _ = subject_of(read_train(), problem, AuditSpec(), seed, AuditContext())
        gap = without(subject, names)
        more = f" So it is with {quoted_list(list(sentences)[1:])}." if len(sentences) > 1 else ""
        findings.append(
            Finding(
                kind="target_leak",
                severity="warning",
                columns=tuple(names),
                message=f"{sentences[names[0]]}, so it is not known when a prediction is made.{more}",
                evidence={"through": through},
                scores=gap.scores if gap else None,
                cure={"data": {"ignore": [*names]}},
            )
        )
    return tuple(findings)


def _unlike_at_prediction(
    train: pd.DataFrame, scoring: pd.DataFrame, problem: Problem
) -> Iterator[tuple[str, str]]:
    """`scoring` is typed as `train` is, and holds those of its columns that its source has."""
    train = train.sort_values(problem.time or "_row", kind="stable").tail(_ROWS)
    unusable = {name for found in find_unusable(train, problem) for name in found.columns}
    is_sorted = not problem.time and jumpiness(train[problem.target]) < _STEADY
    for column in problem.inputs:
        if column.name in unusable:
            continue
        ours = train[column.name]
        # A date, or the month's interest rate, is rightly the same throughout one batch and new in the next.
        moves = column.type == "date" or (jumpiness(ours) < _STEADY and not is_sorted)
        if column.name not in scoring:
            how: str | None = "is missing from"
        else:
            how = _unlike(ours, scoring[column.name], moves or column.type == "text")
        if how:
            yield column.name, f'"{column.name}" {how} audit.scoring_rows'


def _unlike(ours: pd.Series, theirs: pd.Series, moves: bool) -> str | None:
    def beyond_chance(here: pd.Series, there: pd.Series) -> bool:
        table = [[side.sum(), (~side).sum()] for side in (here.to_numpy(bool), there.to_numpy(bool))]
        is_all = there.mean() >= _ALL and 1 - there.mean() <= (1 - here.mean()) / 10
        return bool(is_all and fisher_exact(table).pvalue < _BY_CHANCE)

    if beyond_chance(ours.isna(), theirs.isna()):
        return "is blank in"
    if moves or not theirs.count() or not ours.count():
        return None
    here, there = (pd.Series(value_digests(side)) for side in (ours, theirs))
    usual = there.mode()[0]
    if beyond_chance(here == usual, there == usual):
        return "has one value throughout"
    if ours.dtype.kind == "f":
        test = ks_2samp(ours.dropna(), theirs.dropna(), method="asymp")
        apart, chance = test.statistic, test.pvalue
    else:
        # New names, as of customers, are no sign. So only the values that training saw often are told apart.
        common = here.value_counts().loc[lambda counts: counts >= len(here) / 50].index
        counts = pd.concat(
            [side.where(side.isin(common), 0).value_counts() for side in (here, there)], axis=1
        )
        counts = counts.fillna(0)
        apart = (counts / counts.sum()).diff(axis=1).iloc[:, 1].abs().sum() / 2
        chance = chi2_contingency(counts).pvalue
    return "holds clearly different values in" if apart >= _APART and chance < _BY_CHANCE else None


def _rewritten(
    before: pd.DataFrame, now: pd.DataFrame, is_test: Flags, problem: Problem
) -> Iterator[tuple[str, str]]:
    """The columns that changed in rows whose outcome came in between two runs, and seldom in other rows.

    Of a test row's label it reads only whether there is one.
    """
    key = _shared_key(before, now, problem)
    found = positions(now[key].astype("str"), before[key].astype("str"))
    before, now, is_test = before.iloc[found[found >= 0]], now[found >= 0], is_test[found >= 0]

    def changed(name: str) -> Flags:
        return np.asarray(value_digests(before[name]) != value_digests(now[name]))

    had, has = (side[problem.target].notna().to_numpy() for side in (before, now))
    arrived = has & (~had | (changed(problem.target) & ~is_test))
    settled = had & has & ~arrived & ~is_test
    for name in (column.name for column in problem.inputs):
        if name not in before or name not in now or before[name].dtype.kind != now[name].dtype.kind:
            continue
        ours, others = changed(name)[arrived], changed(name)[settled]
        if ours.sum() < max(_FEWEST_REWRITTEN, _REWRITTEN_SHARE * len(ours)) or not len(others):
            continue
        table = [[side.sum(), (~side).sum()] for side in (ours, others)]
        if ours.mean() >= _TIMES_AS_OFTEN * others.mean() and fisher_exact(table).pvalue < _BY_CHANCE:
            sentence = (
                f'"{name}" was rewritten in {ours.sum():,} of the {counted(len(ours), "row")} whose outcome '
                f"arrived since the last run, and in {percent(others.mean())} of the others"
            )
            yield name, sentence


def _shared_key(before: pd.DataFrame, now: pd.DataFrame, problem: Problem) -> str:
    """Without data.id a rewritten row has a new key, but a column may still name it."""
    if (positions(before["_key"], now["_key"]) >= 0).all():
        return "_key"
    names = [name for name in now if name in before and name not in ("_row", problem.target)]
    unique = [str(name) for name in names if now[name].is_unique and before[name].is_unique]
    whole = [name for name in unique if now[name].dtype.kind != "f" or not has_fractions(now[name])]
    return max(whole, key=lambda name: before[name].isin(now[name]).sum())

"""Columns that give the target away: alone, by being missing, in pairs, or in a small sum or product."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from hedgerow.audit.check import SHOWN_COLUMNS, SHOWN_ROWS, Check, CheckResult, Subject, spell
from hedgerow.audit.pairs import leaking_pairs
from hedgerow.audit.sums import find_sum
from hedgerow.schemas.audit import ExampleRow
from hedgerow.schemas.findings import Finding
from hedgerow.text import did_you_mean, quoted_list

_FEWEST_ROWS = 20
_FEWEST_HITS = 10
_BY_CHANCE = 1e-5
_CLASS_STRENGTH = 0.8
_NUMBER_STRENGTH = 0.97
_PURE_SHARE = 0.98
_SUMMED_ROWS = 2_000
_MOST_SUMS = 5


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    evidence: str
    """A sentence without its full stop."""


def find_leaks(subject: Subject) -> list[Leak]:
    """Each column is reported by the first test that names it."""
    leaks: list[Leak] = []
    if len(subject) >= _FEWEST_ROWS:
        named: set[str] = set()
        for test in (_by_being_missing, _in_a_sum, _alone):
            for leak in test(subject):
                if not named.issuperset(leak.columns):
                    leaks.append(leak)
                    named.update(leak.columns)
        leaks.extend(_in_pairs(subject, named))
    return leaks


def leak_findings(leaks: list[Leak], allowed: Mapping[str, str], inputs: list[str]) -> list[Finding]:
    """A warning for each leak that is not settled, then a note for each column that the user allows."""
    findings = []
    for leak in leaks:
        if names := tuple(name for name in leak.columns if name not in allowed):
            message = (
                f"{leak.evidence}. If that is not known when you predict, the score is too good to be true. "
                f"Add {quoted_list(names)} to data.ignore, or to audit.allow_leaks with your reason."
            )
            findings.append(Finding(kind="target_leak", severity="warning", columns=names, message=message))
    for name, reason in allowed.items():
        if evidence := next((leak.evidence for leak in leaks if name in leak.columns), None):
            message = f'{evidence}. audit.allow_leaks keeps "{name}": {reason}'
            findings.append(Finding(kind="target_leak", severity="info", columns=(name,), message=message))
        elif name not in inputs and inputs:
            message = (
                f'audit.allow_leaks names "{name}", which is not a feature, so it allows nothing. '
                f"{did_you_mean(name, inputs)}"
            )
            findings.append(Finding(kind="unused_allowance", severity="info", message=message))
    return findings


def leak_examples(subject: Subject, leaks: list[Leak]) -> tuple[ExampleRow, ...]:
    """Rows from the lowest target to the highest."""
    names = list(dict.fromkeys(name for leak in leaks for name in leak.columns))[:SHOWN_COLUMNS]
    order = np.argsort(subject.examples.target, kind="stable")
    rows = order[np.linspace(0, len(order) - 1, SHOWN_ROWS).astype(np.int64)]
    return subject.show(dict.fromkeys(rows.tolist(), ""), names) if names else ()


def _alone(subject: Subject) -> Iterator[Leak]:
    counts = np.unique(subject.examples.target, return_counts=True)[1]
    # Where the targets can be ordered in few ways, one column among many may match them by luck.
    log_orders = gammaln(len(subject) + 1) - gammaln(counts + 1).sum()
    if log_orders < np.log(max(len(subject.features), 1) / _BY_CHANCE):
        return
    limit = _CLASS_STRENGTH if subject.problem.classes else _NUMBER_STRENGTH
    for at in subject.strongest(int((subject.strengths >= limit).sum())):
        name, share = subject.features[at].source, subject.strengths[at]
        yield Leak(
            (name,), f'"{name}" alone explains {share:.1%} of the variation in "{subject.problem.target}"'
        )


def _in_pairs(subject: Subject, named: set[str]) -> Iterator[Leak]:
    for pair, share in leaking_pairs(subject, named):
        first, second = (subject.features[at].source for at in (pair.first, pair.second))
        alone = max(0, subject.strengths[[pair.first, pair.second]].max())
        yield Leak(
            (first, second),
            f'The {pair.how} "{first}" and "{second}" explains {share:.1%} of the variation in '
            f'"{subject.problem.target}", where neither alone explains over {alone:.1%}',
        )


def _by_being_missing(subject: Subject) -> Iterator[Leak]:
    """Blank, or filled, in most rows with one target and in hardly any other."""
    _, first, outcome, counts = np.unique_all(subject.examples.target)
    for column in subject.problem.inputs:
        blank = subject.rows[column.name].isna().to_numpy()
        for state, rows in (("filled in", ~blank), ("missing", blank)) if blank.any() else ():
            inside = np.bincount(outcome[rows], minlength=len(counts))
            at, total = int(inside.argmax()), int(rows.sum())
            hits, others = int(inside[at]), len(subject) - int(counts[at])
            # Against both totals, or nearly any column would seem to give away a class that fills the table.
            is_pure = total - hits <= (1 - _PURE_SHARE) * min(total, others)
            needed = 0.5 if counts[at] <= others else _PURE_SHARE
            if is_pure and hits >= needed * counts[at] and min(hits, others) >= _FEWEST_HITS:
                target = subject.problem.target
                value = spell(subject.rows[target].iloc[first[at]])
                yield Leak(
                    (column.name,),
                    f'"{column.name}" is {state} for {hits:,} of the {counts[at]:,} rows where "{target}" is '
                    f"{value}, and for {total - hits:,} of the other {others:,}",
                )


def _in_a_sum(subject: Subject) -> Iterator[Leak]:
    """A product is a sum of logarithms."""
    features = np.flatnonzero([feature.kind in ("number", "days") for feature in subject.features])
    if subject.problem.classes:
        return
    rows = subject.sample(_SUMMED_ROWS)
    values, target = subject.examples.values[np.ix_(rows, features)], subject.examples.target[rows]
    # A blank part of a sum most often stands for nothing.
    views = [("sum", features, np.nan_to_num(values), target)]
    positive = target > 0
    if positive.mean() > 0.5:
        factors = (values[positive] > 0).mean(axis=0) > _PURE_SHARE
        logs = np.log(np.where(values > 0, values, 1)[np.ix_(positive, factors)])
        views.append(("product", features[factors], logs, np.log(target[positive])))
    for kind, left, terms, total in views:
        for _ in range(_MOST_SUMS):
            found = find_sum(terms, total) if len(left) else []
            if not found:
                break
            names = tuple(subject.features[at].source for at in left[found])
            how = f"A {kind} of {quoted_list(names)}" if len(names) > 1 else f"{quoted_list(names)} alone"
            yield Leak(names, f'{how} gives "{subject.problem.target}" almost exactly')
            left, terms = np.delete(left, found), np.delete(terms, found, axis=1)


def _check_leaks(subject: Subject) -> CheckResult:
    leaks, inputs = (
        find_leaks(subject),
        [*(column.name for column in subject.problem.inputs), *subject.unusable],
    )
    return CheckResult(
        tuple(leak_findings(leaks, subject.spec.allow_leaks, inputs)),
        leak_examples(subject, leaks),
        skipped="there are too few rows" if len(subject) < _FEWEST_ROWS else None,
    )


TARGET_LEAK = Check("Leaks", "Columns that give the target away", _check_leaks)

"""Columns that give the target away: alone, by being missing, in pairs, or in a small sum or product."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from hedgerow.audit.check import SHOWN_COLUMNS, SHOWN_ROWS, Check, CheckResult, Leak, Subject, spell
from hedgerow.audit.pairs import leaking_pairs
from hedgerow.audit.quick_model import without
from hedgerow.audit.traces import bands_of_target, later_dates, parting_amounts, settling_flags
from hedgerow.learners.interface import Floats
from hedgerow.schemas.audit import ExampleRow
from hedgerow.schemas.findings import Finding
from hedgerow.text import did_you_mean, quoted_list

_FEWEST_ROWS = 20
_FEWEST_HITS = 10
_BY_CHANCE = 1e-5
_STRONG = {"classification": 0.8, "regression": 0.99}
_EXACT = {"classification": 0.97, "regression": 0.998}
_REST = {"classification": 0.5, "regression": 0.8}
_PURE_SHARE = 0.98
_SUMMED_ROWS = 2_000
_MOST_SUMS = 5
_FILLED_SHARE, _FEWEST_COMPLETE = 0.9, 0.25
_INVERSES = {"sum": "difference", "product": "ratio"}
_MOST_TERMS = 5
_CANDIDATES = 12
_ROWS_FOR_A_TERM = 4
_KEPT_SHARE = 0.95
# The share of the target's variance that may be left: by a plain sum or difference, and by any weights.
_PLAIN_ERROR = 5e-3
_WEIGHTED_ERROR = 1e-4
_EXACT_ERROR = 1e-4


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
        for later in (settling_flags, bands_of_target, later_dates, _in_pairs, parting_amounts):
            for leak in later(subject, frozenset(named)):
                leaks.append(_with_its_parts(subject, leak, named))
                named.update(leaks[-1].columns)
    return leaks


def _with_its_parts(subject: Subject, leak: Leak, named: set[str]) -> Leak:
    """The columns that add up to a leaking amount would rebuild it, so they leak as well."""
    names = [one.source for one in subject.features if one.kind == "number"]
    at = [at for at, one in enumerate(subject.features) if one.kind == "number"]
    values = np.nan_to_num(subject.examples.values[subject.sample(_SUMMED_ROWS)[:, None], at])
    found = list(leak.columns)
    for name in found:  # It grows as parts are found.
        left = [other for other in names if other not in (*found, *named)]
        if name in names and left and len(found) < 2 * _MOST_TERMS:
            terms = _find_sum(
                values[:, [*map(names.index, left)]], values[:, names.index(name)], _EXACT_ERROR
            )
            found += [left[term] for term in terms]
    if parts := found[len(leak.columns) :]:
        sentence = f"{leak.sentence}, and {quoted_list(parts)} would give the same"
        return replace(leak, columns=tuple(found), sentence=sentence)
    return leak


def leak_findings(leaks: list[Leak], allowed: Mapping[str, str], inputs: list[str]) -> list[Finding]:
    """A warning for each leak that is not settled, then a note for each column that the user allows."""
    findings = []
    for leak in leaks:
        if names := tuple(name for name in leak.columns if name not in allowed):
            findings.append(
                Finding(
                    kind="target_leak",
                    severity="warning",
                    columns=names,
                    message=f"{leak.sentence}.",
                    evidence=leak.evidence,
                    cure={"data": {"ignore": list(names)}},
                )
            )
    for name, reason in allowed.items():
        if kept := next((leak for leak in leaks if name in leak.columns), None):
            message = f'{kept.sentence}. audit.allow_leaks keeps "{name}": {reason}'
            findings.append(
                Finding(
                    kind="target_leak",
                    severity="info",
                    columns=(name,),
                    message=message,
                    evidence=kept.evidence,
                )
            )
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
    task, strengths = subject.problem.task, subject.strengths
    strong = subject.strongest(int((strengths >= _STRONG[task]).sum()))
    leaking = [at for at in strong if strengths[at] >= _EXACT[task]]
    if subject.problem.time and not subject.problem.classes:
        return  # Last period's figure may foretell this one's all but exactly. A true copy is a sum.
    if len(leaking) < len(strong) and _stand_alone(subject, {subject.features[at].source for at in strong}):
        leaking = list(strong)
    for at in leaking:
        name, share = subject.features[at].source, strengths[at]
        yield Leak(
            (name,),
            f'"{name}" alone explains {share:.1%} of the variation in "{subject.problem.target}"',
            {"through": "value", "explained": float(share)},
        )


def _stand_alone(subject: Subject, names: set[str]) -> bool:
    """An honest strong column has kin that tell much the same. A leak has none."""
    gap = without(subject, names)
    return gap is not None and gap.explained < _REST[subject.problem.task]


def _in_pairs(subject: Subject, named: frozenset[str]) -> Iterator[Leak]:
    found = dict(leaking_pairs(subject, named))
    leaking = [pair for pair, share in found.items() if pair.is_tied or share >= _EXACT[subject.problem.task]]
    names = {subject.features[at].source for pair in found for at in (pair.first, pair.second)}
    if len(leaking) < len(found) and _stand_alone(subject, names | named):
        leaking = list(found)
    for pair in leaking:
        share = found[pair]
        first, second = (subject.features[at].source for at in (pair.first, pair.second))
        alone = max(0, subject.strengths[[pair.first, pair.second]].max())
        yield Leak(
            (first, second),
            f'The {pair.how} "{first}" and "{second}" explains {share:.1%} of the variation in '
            f'"{subject.problem.target}", where neither alone explains over {alone:.1%}',
            {"through": "pair", "explained": float(share)},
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
                    {"through": "blanks", "rows": hits, "other_rows": total - hits},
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
        factors = (values[positive] > 0).mean(axis=0) > _FILLED_SHARE
        # A blank factor stands for no number, so its rows go, unless that leaves too few.
        if (complete := positive & (values[:, factors] > 0).all(axis=1)).mean() > _FEWEST_COMPLETE:
            positive = complete
        logs = np.log(np.where(values > 0, values, 1)[np.ix_(positive, factors)])
        views.append(("product", features[factors], logs, np.log(target[positive])))
    for kind, left, terms, total in views:
        for _ in range(_MOST_SUMS):
            found = _find_sum(terms, total) if len(left) else []
            if not found:
                break
            names = tuple(subject.features[at].source for at in left[found])
            said = _INVERSES[kind] if (_fit(terms[:, found], total)[0] < 0).any() else kind
            how = f"A {said} of {quoted_list(names)}" if len(names) > 1 else f"{quoted_list(names)} alone"
            yield Leak(names, f'{how} gives "{subject.problem.target}" almost exactly', {"through": kind})
            left, terms = np.delete(left, found), np.delete(terms, found, axis=1)


def _check_leaks(subject: Subject) -> CheckResult:
    leaks, inputs = (
        find_leaks(subject),
        [*(column.name for column in subject.problem.inputs), *subject.unusable],
    )
    findings = leak_findings(leaks, subject.spec.allow_leaks, inputs)
    leaking = {name for one in findings if one.cure for name in one.columns}
    scores = gap.scores if leaking and (gap := without(subject, leaking)) else None
    return CheckResult(
        tuple(one.model_copy(update={"scores": scores}) if one.cure else one for one in findings),
        leak_examples(subject, leaks),
        skipped="there are too few rows" if len(subject) < _FEWEST_ROWS else None,
    )


TARGET_LEAK = Check("Leaks", "Columns that give the target away", _check_leaks)


def _find_sum(values: Floats, target: Floats, plain_error: float = _PLAIN_ERROR) -> list[int]:
    """The fewest columns that add up to the target in all but a few rows; none if there are no such."""
    # Least squares would chase a few wild rows: first the extreme targets go, then the worst misses.
    low, high = np.quantile(target, [0.02, 0.98])
    kept = (target >= low) & (target <= high)
    if kept.sum() < _FEWEST_ROWS or low == high:
        return []
    values, target = values[kept], target[kept]
    terms = _forward(values, target)
    for _ in range(2):
        misses = np.abs(_fit(values[:, terms], target)[1])
        kept = misses <= np.quantile(misses, np.sqrt(_KEPT_SHARE))
        values, target = values[kept], target[kept]
        terms = _forward(values, target)
    if np.ptp(target) == 0:
        return []

    def error(columns: list[int]) -> float:
        return float(_fit(values[:, columns], target)[1].var() / target.var())

    # Dropping terms stops where the error jumps, so that a small part of an exact sum is still named.
    limit = min(max(2 * error(terms), 1e-10), plain_error)
    while len(terms) > 1:
        fewer = min(([term for term in terms if term != dropped] for dropped in terms), key=error)
        if error(fewer) > limit:
            break
        terms = fewer
    if not 0 < len(terms) <= _MOST_TERMS:
        return []
    is_plain = np.allclose(np.abs(_fit(values[:, terms], target)[0]), 1, atol=0.05)
    # One column that is close to the target may be last month's figure.
    return (
        sorted(terms)
        if error(terms) <= (plain_error if is_plain and len(terms) > 1 else _WEIGHTED_ERROR)
        else []
    )


def _forward(values: Floats, target: Floats) -> list[int]:
    """Columns in the order in which each explains most of what the earlier ones left."""
    values, left = values - values.mean(axis=0), target - target.mean()
    sizes = np.einsum("rc,rc->c", values, values)
    terms: list[int] = []
    for _ in range(min(_CANDIDATES, len(target) // _ROWS_FOR_A_TERM)):
        remaining = np.einsum("rc,rc->c", values, values)
        gains = np.divide(
            (left @ values) ** 2, remaining, out=np.zeros(len(sizes)), where=remaining > 1e-12 * sizes
        )
        if gains.max() <= 1e-14 * len(target) * target.var():
            break
        terms.append(int(gains.argmax()))
        direction = values[:, terms[-1]] / np.sqrt(remaining[terms[-1]])
        values -= np.outer(direction, direction @ values)
        left -= direction * (direction @ left)
    return terms


def _fit(values: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the residuals of least squares with an intercept."""
    values, target = values - values.mean(axis=0), target - target.mean()
    spread = values.std(axis=0) + 1e-300
    coefficients = np.linalg.lstsq(values / spread, target)[0] / spread
    return coefficients, target - values @ coefficients

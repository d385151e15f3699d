"""Before a first split: which kind of split does this table need?

The survey reads every row's label, so it hands on nothing but that choice, and only ever a more cautious one.
"""

from concurrent.futures import Executor, Future, wait
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.audit.check import CheckResult, Leak, Subject
from hedgerow.audit.leaks import find_leaks
from hedgerow.audit.markers import find_markers
from hedgerow.audit.run import CHECKS, subject_of
from hedgerow.audit.threads import LONG_TABLE, steady_threads
from hedgerow.holdout.audit_context import whole_context
from hedgerow.holdout.classes import define_problem
from hedgerow.holdout.clocks import find_clocks
from hedgerow.holdout.copies import have_own_outcomes
from hedgerow.holdout.hashing import text_digests
from hedgerow.holdout.periods import too_young
from hedgerow.schemas.findings import OF_THE_SPLIT, Finding
from hedgerow.schemas.spec import AuditSpec, TableSpec
from hedgerow.schemas.split import TableSummary
from hedgerow.tables.key_names import naming

_LEAK_ROUNDS = 3
_COPIED_SHARE = 0.03


def survey(
    rows: pd.DataFrame, copies: pd.DataFrame, table: TableSummary, spec: TableSpec, audit: AuditSpec
) -> tuple[list[Finding], dict[str, str]]:
    """The doubts that a random split would deserve, and the checks that could not be made."""
    contract, is_mature = table.contract, np.ones(len(rows), dtype=bool)
    if spec.data.outcome_after and contract.moment and table.complete_until:
        is_mature = ~too_young(rows[contract.moment], spec.data.outcome_after, table.complete_until)
    sets = pd.factorize(copies["values"])[0]
    rows = rows.assign(_group=np.where(copies["linked"], sets, len(rows) + np.arange(len(rows))))
    # In the keys' order, so that the choice for a shuffled table is the same.
    order = np.argsort(text_digests(rows["_key"].tolist()), kind="stable")
    rows = rows.take(order[is_mature[order]])
    if rows[contract.target].nunique() < 2:
        return [], {}  # The split says why there is nothing to learn.
    problem = define_problem(rows[contract.target].dropna(), contract, spec, ())

    def subject_among(kept: pd.DataFrame, hidden: tuple[str, ...]) -> Subject:
        kept = kept.drop(columns=list(hidden))
        labelled = kept[kept[contract.target].notna()].reset_index(drop=True)
        context = whole_context(kept, contract, spec)
        return subject_of(labelled, problem.without(hidden), audit, spec.split.seed, context)[0]

    results: dict[str, CheckResult] = {}
    with steady_threads() as pool:
        leaks: tuple[str, ...] = ()
        subject = subject_among(rows, leaks)
        ahead = _started(subject, pool)
        # A leak predicts as well under any split, and would hide the rest. The audit decides on it later.
        for _ in range(_LEAK_ROUNDS):
            if not (found := _true_leaks(subject)):
                break
            leaks = (*leaks, *sorted(found))
            _abandon(ahead)
            subject = subject_among(rows, leaks)
        for kind in OF_THE_SPLIT:
            results[kind] = result = ahead[kind].result() if ahead else CHECKS[kind].run(subject)
            if not result.findings or result.findings[0].severity != "warning":
                continue
            _abandon(ahead)
            if result.left_out is not None and kind not in audit.accept:
                in_order = rows.sort_values("_row")
                rows = rows.drop(index=in_order.index[result.left_out(in_order)])
                subject = subject_among(rows, leaks)
            else:
                subject = subject.after(kind, result.related)
            if kind == "time_matters":
                subject = replace(subject, is_by_time=True)
    doubts = {kind: result.findings[0] for kind, result in results.items() if result.findings}
    skipped = {kind: result.skipped for kind, result in results.items() if result.skipped}
    has_copies = spec.split.copies == "auto" and rows["_group"].duplicated().mean() >= _COPIED_SHARE
    has_copies = has_copies and not have_own_outcomes(rows["_group"], rows[contract.target])
    if has_copies and "near_copies" not in doubts and (time := doubts.get("time_matters")) and time.cure:
        lines: Any = time.cure  # Dates alone would let copies into the test.
        cure = lines | {"split": lines["split"] | {"copies": "together"}}
        doubts["time_matters"] = time.model_copy(update={"cure": cure})
    return _more_cautious(doubts, audit), skipped


def _true_leaks(subject: Subject) -> set[str]:
    """Less those that only pass for one under a random split, and are the very reason for another.

    A date foretells an amount that rises steadily. Where each person has one outcome, so does any column
    that tells people apart.
    """

    def is_a_trend(leak: Leak) -> bool:
        is_of_an_amount = leak.evidence["through"] == "value" and not subject.problem.classes
        return is_of_an_amount and bool(find_clocks(subject.rows[list(leak.columns)]))

    def leaking(among: Subject) -> set[str]:
        return {name for leak in find_leaks(among) if not is_a_trend(leak) for name in leak.columns}

    if found := leaking(subject):
        markers = find_markers(subject.other_columns, subject.related_rows, subject.seed)
        people = [one for one in markers if one.is_a_person]
        if person := max(people, key=lambda one: (naming(one.columns[0]), one.codes.max()), default=None):
            found &= leaking(subject.after("hidden_groups", person.codes))
    return found


def _started(subject: Subject, pool: Executor) -> dict[str, Future[CheckResult]]:
    """Most tables draw no warning, so in a long one each check starts as if none before it had."""
    if len(subject) < LONG_TABLE:
        return {}
    _ = subject.examples  # Made once here, or each thread might make its own copy of the table.
    return {kind: pool.submit(CHECKS[kind].run, subject) for kind in OF_THE_SPLIT}


def _abandon(ahead: dict[str, Future[CheckResult]]) -> None:
    """Waits for those under way, so that their copy of the table is freed before the next is made."""
    wait([future for future in ahead.values() if not future.cancel()])
    ahead.clear()


def _more_cautious(doubts: dict[str, Finding], audit: AuditSpec) -> list[Finding]:
    """A split goes by groups or by time. It takes the one under which the quick model does worse."""
    groups, time = (doubts.get(kind) for kind in ("hidden_groups", "time_matters"))
    if groups and time and not audit.accept.keys() & {groups.kind, time.kind}:
        if time.cure and float(time.evidence["hidden"]) > float(groups.evidence["hidden"]):
            del doubts[groups.kind]  # Later rows bring known and new people in the mix that the future will.
        else:
            doubts[time.kind] = time.model_copy(update={"severity": "info", "cure": {}})
    return list(doubts.values())

"""The whole of a split: the parts, what is said of them, and what is remembered for next time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hedgerow.holdout.audit_context import AuditContext, audit_context
from hedgerow.holdout.classes import define_problem, spelled_as_before
from hedgerow.holdout.compatibility import outcome_of, refuse_lost_test_rows
from hedgerow.holdout.hashing import Digests, mix, row_digests
from hedgerow.holdout.keys import later_columns
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION, updated
from hedgerow.holdout.periods import fine_durations
from hedgerow.holdout.placement import PART_NAMES, place_rows
from hedgerow.holdout.summary import (
    date_spans,
    measure_protections,
    move_findings,
    relabelled,
    split_findings,
    split_method,
)
from hedgerow.schemas.contract import ROW_ORDER, Contract
from hedgerow.schemas.findings import Findings
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import TableSpec
from hedgerow.schemas.split import Boundaries, CopyRule, SplitState, SplitSummary, TableSummary
from hedgerow.tables.typing.forms import with_gaps


@dataclass(frozen=True)
class Admitted:
    """Today's table, with its keys and copies."""

    rows: pd.DataFrame
    summary: TableSummary
    quarantined: pd.Series
    """The keys of the rows that were set aside."""
    copies: pd.DataFrame
    copy_rule: CopyRule


@dataclass(frozen=True)
class Division:
    parts: Iterator[tuple[str, pd.DataFrame]]
    """One at a time, to spare memory."""
    assignments: pd.DataFrame
    test_keys: pd.DataFrame
    memory: pd.DataFrame
    state: SplitState
    """Without the digest of the memory, which is not yet a file."""
    contract: Contract
    """For the model. Its forms decide how rows to score are read, so they show the fitted rows alone."""
    problem: Problem
    summary: SplitSummary
    events: Findings
    audit_context: AuditContext


def rehearse(
    rows: pd.DataFrame, table: TableSummary, spec: TableSpec, before: SplitState | None, memory: pd.DataFrame
) -> Problem:
    """Refuses, without looking for copies, a table whose split would leave nothing to learn."""
    contract, classes = table.contract, before.classes if before else ()
    rows = spelled_as_before(rows, contract.target, classes)
    labels = rows[contract.target].dropna()
    # A random split of all the rows leaves some of every class to fit on.
    if contract.time or contract.part or spec.data.outcome_after:
        alone = pd.DataFrame({"linked": False, "values": np.uint64(0)}, rows.index)
        boundaries = before.boundaries if before else Boundaries()
        placed = place_rows(rows, alone, contract, spec, memory, boundaries, "", table.complete_until)
        labels = rows[contract.target][placed.rows["part"] > TEST]
    return define_problem(labels, contract, spec, classes)


def divide(
    table: Admitted,
    spec: TableSpec,
    before: SplitState | None,
    memory: pd.DataFrame,
    generation: int,
    run: str,
) -> Division:
    contract = table.summary.contract
    rows = spelled_as_before(table.rows, contract.target, before.classes if before else ())
    boundaries = before.boundaries if before else Boundaries()
    key_columns = table.summary.key_columns
    # Hashing and sorting free the interpreter, so a second thread takes some of them.
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(row_digests, rows, later_columns(contract, key_columns))
        values = pool.submit(
            row_digests, rows, [*(one for one in key_columns if one in rows), contract.target]
        )
        placement = place_rows(
            rows, table.copies, contract, spec, memory, boundaries, run, table.summary.complete_until
        )
        placed = placement.rows.assign(later=later.result())
        refuse_lost_test_rows(placed, contract)
        remembered = pool.submit(updated, memory, placed, table.quarantined)
        labels = rows[contract.target][placed["part"] > TEST]
        problem = define_problem(labels, contract, spec, before.classes if before else ())
        assignments = _assignments(rows, placed, contract, values.result())
        test_keys, test_content = _identify_test(rows, placed, contract)
        protections = tuple(measure_protections(rows, placed, contract))
        context = audit_context(rows, placed, contract, spec)
    return Division(
        parts=_part_tables(rows, placed, contract, problem.window_from),
        assignments=assignments,
        test_keys=test_keys,
        memory=remembered.result(),
        state=SplitState(
            generation=generation,
            settings=spec.split,
            contract=contract,
            key_columns=key_columns,
            copies=table.copy_rule,
            classes=problem.classes,
            boundaries=placement.boundaries,
            outcome=outcome_of(spec),
            memory="",
        ),
        contract=with_gaps(contract, rows, (placed["part"] > TEST).to_numpy()),
        problem=problem,
        audit_context=context,
        summary=SplitSummary(
            method=split_method(contract),
            generation=generation,
            keyed_by=contract.id,
            parts={str(name): rows for name, rows in assignments["part"].value_counts().sort_index().items()},
            boundaries=placement.boundaries,
            protections=protections,
            test_content=test_content,
            spans=date_spans(rows, assignments["part"], contract),
            gap=problem.gap,
            findings=(
                *(
                    found
                    for found in split_findings(placement, protections, spec.split, generation)
                    if not (
                        spec.data.snapshots and found.kind == "group_overlap"
                    )  # That is what they are for.
                ),
                *fine_durations(rows, contract, spec),
            ),
        ),
        events=Findings(findings=(*move_findings(placed, spec.split), *relabelled(placed, memory, spec))),
    )


def _assignments(
    rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract, values: Digests
) -> pd.DataFrame:
    """`group` is the first of the rows that stay together; edits show in the two digests."""
    names = pd.array([*PART_NAMES.values(), "unlabelled", "immature"], dtype="str")
    position = pd.Index(list(PART_NAMES)).get_indexer(pd.Index(placed["part"]))
    position[rows[contract.target].isna()] = len(PART_NAMES)
    position[placed["immature"]] = len(PART_NAMES) + 1
    return rows[["_key", "_row"]].assign(
        part=names.take(position),
        group=rows["_row"].groupby(placed["family"].to_numpy()).transform("min"),
        first_run=placed["first_run"].array,
        values=values,
        later=placed["later"].to_numpy(),
    )


def _part_tables(
    rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract, window_from: str | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Train, validation, test and any unused rows, in an order and with categories that tell nothing of one
    another."""
    columns = list(dict.fromkeys(["_key", "_row", *_modelled(contract), *filter(None, [window_from])]))
    order = np.argsort(placed["digest"].to_numpy(), kind="stable")
    part, family = placed["part"].to_numpy()[order], placed["family"].to_numpy()[order]
    group = np.zeros(len(rows), dtype=np.int64)
    is_usable = (rows[contract.target].notna() & ~placed["immature"]).to_numpy()[order]
    for side in (part > TEST, part == TEST, part == UNPLACED):
        group[side] = pd.factorize(family[side])[0]
    for number in (TRAIN, VALIDATION, TEST, UNPLACED):
        if not (own := (part == number) & is_usable).any() and number == UNPLACED:
            return
        table = rows[columns].take(order[own])
        table = pd.concat([table, pd.Series(group[own], table.index, name="_group")], axis=1)
        for name in table.select_dtypes("category"):
            used = table[name].cat.remove_unused_categories()
            table[name] = used.cat.reorder_categories(used.cat.categories.sort_values())
        yield PART_NAMES[number], table


def _identify_test(rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract) -> tuple[pd.DataFrame, str]:
    """The test rows' keys as digests, and one digest of their keys and values in any order."""
    is_test = (placed["part"] == TEST).to_numpy()
    digests = placed["digest"].to_numpy()[is_test]
    content = mix(digests ^ row_digests(rows[is_test], _modelled(contract))).sum(dtype=np.uint64)
    return pd.DataFrame({"key": np.sort(digests)}), f"{int(content):016x}"


def _modelled(contract: Contract) -> list[str]:
    roles = [
        name
        for name in (contract.target, contract.weight, contract.exposure, contract.time)
        if name is not None and name != ROW_ORDER
    ]
    return list(dict.fromkeys([*contract.inputs, *roles]))

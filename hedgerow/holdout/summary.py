"""What there is to say about a split: what it protects against, measured, and what moved."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hedgerow.holdout.copies import have_own_outcomes
from hedgerow.holdout.hashing import MISSING, Digests
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION, positions, valid_rows
from hedgerow.holdout.placement import PART_NAMES, Placement
from hedgerow.schemas.contract import Contract, spell_group
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import SplitSpec, TableSpec
from hedgerow.schemas.split import Method, Protection, Spans
from hedgerow.text import counted

_PARTS = ("train", "validation", "test")

_SLIGHT_SHARE = 0.005
"""So few of the test rows cannot move the score by much of its interval."""


def split_method(contract: Contract) -> Method:
    return (
        "time" if contract.time else "column" if contract.part else "group" if contract.grouping else "random"
    )


def measure_protections(rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract) -> Iterator[Protection]:
    is_test, is_fitted = (placed["part"] == TEST).to_numpy(), (placed["part"] > TEST).to_numpy()

    def shared(column: str) -> int:
        digests: Digests = placed[column].to_numpy()
        return int(pd.Series(digests[is_test & (digests != 0)]).isin(digests[is_fitted]).sum())

    method = split_method(contract)
    question = "Test rows whose key is also a fitted row's"
    yield Protection(name="keys", question=question, crossing=shared("digest"), enforced=True)
    question = "Test rows that an earlier run fitted on"
    refitted = int((placed["was"][is_test] > TEST).sum())
    yield Protection(name="history", question=question, crossing=refitted, enforced=True)
    is_ours, bound = method in ("random", "group"), placed[is_fitted & (placed["copy"] != 0)]
    are_copies = is_ours or not have_own_outcomes(bound["copy"], bound["label"])
    if placed["copy"].any() and are_copies and not contract.has_history_by_date:
        question = "Test rows that are copies of a fitted row"
        yield Protection(name="copies", question=question, crossing=shared("copy"), enforced=is_ours)
    if contract.grouping:
        question = f"Test rows whose {spell_group(contract.grouping)} is also a fitted row's"
        yield Protection(
            name="groups", question=question, crossing=shared("group"), enforced=method != "time"
        )
    if contract.time:
        question = "Test rows dated no later than a fitted row"
        early = int((rows[contract.time][is_test] <= rows[contract.time][is_fitted].max()).sum())
        yield Protection(name="dates", question=question, crossing=early, enforced=True)


def split_findings(
    placement: Placement, protections: tuple[Protection, ...], settings: SplitSpec, generation: int
) -> Iterator[Finding]:
    crossing = {protection.name: protection.crossing for protection in protections}
    if crossing.get("copies"):
        decider = "dates decide" if settings.time else "your column decides"
        remedy = (
            "set split.copies: together and run with --resplit"
            if settings.time
            else "remove them from the source"
        )
        message = (
            f"The values of a fitted row come again in {counted(crossing['copies'], 'test row')}, because "
            f"{decider} the split. If they are true copies the test score is too kind: {remedy}."
        )
        is_slight = crossing["copies"] < _SLIGHT_SHARE * (placement.rows["part"] == TEST).sum()
        yield Finding(kind="copies", severity="info" if is_slight else "warning", message=message)
    if crossing.get("groups"):
        message = (
            f"{counted(crossing['groups'], 'test row')} share their {spell_group(settings.grouping)} with a "
            "fitted row, because dates decide the split. The score speaks for later rows, not for groups "
            "never seen."
        )
        yield Finding(kind="group_overlap", severity="info", columns=settings.grouping, message=message)
    if placement.undivided:
        listed = [f'"{name}" ({counted(count, "row")})' for name, count in placement.undivided.items()]
        more = f" and {len(listed) - 10} more" if len(listed) > 10 else ""
        message = (
            f"Too small to divide, so kept for training: class {', '.join(listed[:10])}{more}. "
            "The test score says nothing about such a class. Collect more rows, or merge it with another."
        )
        yield Finding(kind="small_class", severity="warning", message=message)
    if settings.test and not (placement.rows["part"] == TEST).any():
        message = (
            "No row is held out for the test, so this run has no test score. More rows or groups are needed."
        )
        yield Finding(kind="no_test_rows", severity="warning", message=message)
    if generation > 1:
        message = (
            f"This is generation {generation} of the split. Earlier generations' models may have been "
            "fitted on today's test rows, so what you learned from those runs can flatter this score."
        )
        yield Finding(kind="resplit", severity="info", message=message)


def move_findings(placed: pd.DataFrame, settings: SplitSpec) -> Iterator[Finding]:
    was, part = placed["was"].to_numpy(), placed["part"].to_numpy()
    moves = [
        f"{counted(count, 'row')} from {PART_NAMES[old]} to {PART_NAMES[new]}"
        for old, new in ((TEST, VALIDATION), (TEST, TRAIN), (VALIDATION, TRAIN), (TRAIN, VALIDATION))
        if (count := int(np.sum((was == old) & (part == new) & (was > UNPLACED))))
    ]
    if moves:
        cause = "their groups or copies joined more exposed rows"
        if settings.time or settings.column:
            cause = "the boundaries rolled forward" if settings.time else "your split column changed"
        message = f"Moved {', '.join(moves)}, because {cause}. They will never be test rows again."
        yield Finding(kind="moved_rows", severity="info", message=message)


def relabelled(placed: pd.DataFrame, memory: pd.DataFrame, spec: TableSpec) -> Iterator[Finding]:
    """Of the labels that are made from events, and were taken to be final."""
    if spec.data.outcome is None or memory.empty:
        return
    known = valid_rows(memory)
    found = positions(placed["key"], known["key"])
    before = np.append(known["label"].to_numpy(), MISSING)[found]
    is_final = (before != MISSING) & ~placed["immature"].to_numpy()
    if count := int(np.sum(is_final & (before != placed["label"].to_numpy()))):
        name, labels = spec.data.outcome.of, counted(int(np.count_nonzero(is_final)), "label")
        message = (
            f'Late or corrected events in "{name}" changed {count:,} of {labels} '
            f"since the last run. The rows keep their parts. If events often come late, set "
            f"data.related.{name}.known_after to how late."
        )
        yield Finding(kind="late_events", severity="info", message=message, evidence={"rows": count})


def date_spans(rows: pd.DataFrame, parts: pd.Series, contract: Contract) -> Spans | None:
    """By the column that dates the rows; failing that, by one that the split follows, or else the first."""
    dated = [name for name, column in contract.columns.items() if column.type == "date" and name in rows]
    declared = contract.time or contract.as_of
    found = []
    for name in [declared] if declared else dated if contract.part else dated[:1]:
        ends = rows[name].groupby(parts.array).agg(["min", "max"]).dropna()
        spans = {part: (*ends.loc[part],) for part in _PARTS if part in ends.index}
        found += [Spans(column=name, parts=spans)] if spans else []
    return max(found, key=lambda one: one.is_out_of_time, default=None)

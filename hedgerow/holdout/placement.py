"""Assigning every valid row to a part, in keeping with all that was assigned before."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.holdout.compatibility import RESPLIT, refuse_leap, refuse_reordered
from hedgerow.holdout.copies import telling_columns
from hedgerow.holdout.groups import group_digests, linked_families
from hedgerow.holdout.hashing import Digests, mix, text_digests, value_digests
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION, positions, valid_rows
from hedgerow.holdout.oversampling import made_up
from hedgerow.holdout.periods import boundaries_in_rows, parts_by_time, roll_boundaries, timing_of, too_young
from hedgerow.learners.interface import Floats, Ints
from hedgerow.schemas.contract import ROW_ORDER, Contract, spell_group
from hedgerow.schemas.fields import Span, spell_duration, spell_time
from hedgerow.schemas.spec import SplitSpec, TableSpec
from hedgerow.schemas.split import FURTHEST_PART, Boundaries
from hedgerow.text import counted, quoted_list

PART_NAMES = {TRAIN: "train", VALIDATION: "validation", TEST: "test", UNPLACED: "unused"}


MAX_BINS = 10
ROWS_PER_BIN = 20


@dataclass(frozen=True)
class Placement:
    rows: pd.DataFrame
    """In the given order: the memory's columns, `part`, `was` (its furthest part before), `family`, `digest`
    and `immature`."""
    boundaries: Boundaries
    undivided: dict[str, int]
    """Row counts of the classes too small to divide."""


def place_rows(
    rows: pd.DataFrame,
    copies: pd.DataFrame,
    contract: Contract,
    spec: TableSpec,
    memory: pd.DataFrame,
    boundaries: Boundaries,
    run: str,
    complete_until: datetime | None,
) -> Placement:
    settings, timing = spec.split, timing_of(contract, spec)
    memory = valid_rows(memory)
    placed = _recalled(rows, copies, contract, memory, run)
    placed["immature"] = _immature(rows, contract, spec.data.outcome_after, complete_until)
    labelled = (rows[contract.target].notna().to_numpy()) & ~placed["immature"].to_numpy()
    if settings.oversampled:
        columns = telling_columns(rows[labelled], contract.of_source)
        labelled[labelled] = ~made_up(rows[labelled], contract.target, columns, settings.oversampled)
    active, rows = (placed, rows) if labelled.all() else (placed[labelled], rows[labelled])
    was = active["was"].to_numpy(np.int64)
    past = memory[memory[FURTHEST_PART] > UNPLACED]
    family, furthest = _families(active, past, ["group", "copy"])
    undivided: dict[str, int] = {}
    if contract.time is not None:
        is_new, before = positions(placed["key"], memory["key"]) < 0, boundaries
        if contract.time == ROW_ORDER:
            refuse_reordered(was, is_new[labelled] & (contract.where is None))
            before = boundaries_in_rows(rows[ROW_ORDER], was)
        # Trying a filter must not carry the boundaries off for good: only new rows roll them.
        if contract.where is None or is_new.any():
            boundaries = roll_boundaries(rows, timing, settings, before)
        refuse_leap(rows[contract.time], before, boundaries)
        part = parts_by_time(rows, timing, was, boundaries)
        if settings.copies in ("together", "near"):
            part = _without_later_copies(part, active["copy"].to_numpy())
    elif contract.part is not None:
        numbers = {name: number for number, name in PART_NAMES.items()}
        part = np.asarray(rows[contract.part].astype("str").map(numbers), np.int64)
        _refuse_leaky_column(rows, part, _families(active, past, ["group"]), contract)
    else:
        part, undivided = fill_quotas(
            family, furthest, rows[contract.target], active["digest"].to_numpy(), settings
        )
    if not (part == TRAIN).any() and timing.gap and timing.window_from:
        first, last = (spell_time(end) for end in rows[timing.window_from].agg(["min", "max"]))
        raise InputError(
            f"An outcome takes {spell_duration(timing.gap)}, and the rows that have one run from {first} to "
            f"{last}. That leaves no row to train on whose outcome was known before the later parts begin. "
            "Add older rows or, to accept a kinder score, set split.gap: 0d."
        )
    if not (part == TRAIN).any():
        raise InputError(
            f"The split leaves none of the {counted(len(rows), 'labelled row')} to train on. Check that the "
            "split's column has train rows, that its dates differ, that split.gap is not too long, "
            "and that some rows come before split.validation_from and test_from."
        )
    placed.loc[labelled, "part"] = part
    placed.loc[labelled, "family"] = family
    placed[FURTHEST_PART] = np.maximum(placed["was"], placed["part"])
    return Placement(placed, boundaries, undivided)


def _without_later_copies(part: Ints, copy: Digests) -> Ints:
    """Dates decide the parts, so a row that repeats one of an earlier part can only be left out."""
    earliest = pd.Series(part).groupby(copy).transform("max").to_numpy()
    return np.where((copy != 0) & (part < earliest), UNPLACED, part)


def _immature(
    rows: pd.DataFrame, contract: Contract, outcome_after: Span | None, until: datetime | None
) -> NDArray[np.bool_]:
    if not outcome_after or contract.moment is None or until is None:
        return np.zeros(len(rows), dtype=bool)
    moments = rows[contract.moment]
    immature = too_young(moments, outcome_after, until)
    if rows[contract.target][~immature].isna().all():
        raise InputError(
            f"data.outcome_after is {spell_duration(outcome_after)}, and no labelled row is that old: "
            f'"{contract.moment}" runs from {moments.min():%Y-%m-%d} to {moments.max():%Y-%m-%d}, and '
            f"outcomes are known until {until:%Y-%m-%d}. Shorten it, or add older rows."
        )
    return immature


def _recalled(
    rows: pd.DataFrame, copies: pd.DataFrame, contract: Contract, memory: pd.DataFrame, run: str
) -> pd.DataFrame:
    found = positions(rows["_key"], memory["key"])
    no_link = np.uint64(0)
    group = np.full(len(rows), no_link)
    if contract.grouping:
        group = group_digests(rows, contract.grouping)
    return pd.DataFrame(
        {
            "key": rows["_key"].array,
            "digest": text_digests(rows["_key"].tolist()),
            "group": group,
            "copy": np.where(copies["linked"], copies["values"], no_link),
            "label": value_digests(rows[contract.target]),
            "was": np.append(memory[FURTHEST_PART].to_numpy(), UNPLACED)[found],
            "first_run": memory["first_run"].array.take(found, allow_fill=True, fill_value=run),
            "present": True,
            "part": UNPLACED,
            "family": -1 - np.arange(len(rows)),
        }
    )


def _families(today: pd.DataFrame, past: pd.DataFrame, links: list[str]) -> tuple[Ints, Ints]:
    """The family that `links` put each of today's rows in, and the furthest part of any of its members."""
    family = linked_families(
        *(np.concatenate([today[one].to_numpy(), past[one].to_numpy()]) for one in links)
    )
    furthest = np.full(family.max(initial=-1) + 1, UNPLACED)
    np.maximum.at(furthest, family, np.concatenate([today["was"], past[FURTHEST_PART]]).astype(np.int64))
    family = family[: len(today)]
    return family, furthest[family]


def _refuse_leaky_column(
    rows: pd.DataFrame, part: Ints, groups: tuple[Ints, Ints], contract: Contract
) -> None:
    group, furthest = groups
    is_cut = pd.Series(part).groupby(group).transform("nunique").to_numpy() > 1
    if is_cut.any():
        cut = rows.filter(contract.grouping).iloc[:, -1][is_cut].unique()
        raise InputError(
            f'split.column "{contract.part}" puts rows of one {spell_group(contract.grouping)} in different '
            f"parts: {quoted_list(cut)}. Give each group one part, "
            "or remove split.group."
        )
    is_reused = (part == TEST) & (furthest > TEST)
    if is_reused.any():
        raise InputError(
            f'split.column "{contract.part}" makes test rows of {counted(int(is_reused.sum()), "row")} '
            f"that were fitted on before, or whose group was: rows {quoted_list(rows['_row'][is_reused])}. "
            f"Put them back, or {RESPLIT}."
        )


def fill_quotas(
    family: Ints, furthest: Ints, target: pd.Series, digests: Digests, settings: SplitSpec
) -> tuple[Ints, dict[str, int]]:
    """Each row's part, and the row counts of the classes that were too small to divide.

    A family is the rows that must stay together; they share one `furthest`. `digests` are the keys' digests.
    """
    family = pd.factorize(family)[0]
    size = np.bincount(family)
    part = np.empty(len(size), dtype=np.int64)
    part[family] = furthest
    lot = np.full(len(size), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(lot, family, digests)
    lot = mix(lot ^ mix(np.array([settings.seed], dtype=np.uint64)))
    shares = np.array([settings.test, settings.validation, 1 - settings.test - settings.validation])
    is_new = part == UNPLACED
    part[is_new & (size > 2 * shares[:TRAIN].max() * len(family)) & (size > 1)] = TRAIN

    if target.dtype.kind == "f":
        _fill(part, size, _target_bins(np.bincount(family, target.to_numpy()) / size), lot, shares)
        return part[family], {}

    counts = target.value_counts()
    ranked = sorted(counts.index[counts > 0], key=lambda name: (counts[name], name.casefold()))
    label = target.cat.set_categories(ranked).cat.codes.to_numpy(np.int64)
    stratum = np.full(len(size), len(ranked))
    np.minimum.at(stratum, family, label)  # A family counts for its rarest class.
    least_share = min((share for share in shares[:TRAIN] if share), default=1.0)
    is_small = np.bincount(label) * least_share < 1 - 1e-9
    part[is_new & is_small[stratum]] = TRAIN
    _fill(part, size, stratum, lot, shares)
    for untrained in np.setdiff1d(label, label[part[family] == TRAIN]):
        movable = np.unique(family[(label == untrained) & is_new[family]])
        if len(movable):
            part[movable[lot[movable].argmin()]] = TRAIN
    is_small |= np.bincount(label, part[family] != TRAIN) == 0
    undivided = np.flatnonzero(is_small & (shares[TRAIN] < 1))
    return part[family], {ranked[code]: int(counts[ranked[code]]) for code in undivided}


def _target_bins(means: Floats) -> Ints:
    bins = int(np.clip(len(means) // ROWS_PER_BIN, 1, MAX_BINS))
    return np.searchsorted(np.quantile(means, np.arange(1, bins) / bins), means, side="right")


def _fill(part: Ints, size: Ints, stratum: Ints, lot: Digests, shares: Floats) -> None:
    """Places the unplaced families in `part`, in the order of their lots."""
    order = np.lexsort((lot, stratum))
    owed = np.zeros(len(shares))  # Rounding is carried on, so that the totals come out right too.
    for members in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
        new, placed = members[part[members] == UNPLACED], members[part[members] != UNPLACED]
        if not len(new):
            continue
        held = np.bincount(part[placed], size[placed], minlength=len(shares))
        lacking = np.maximum(shares * size[members].sum() - held, 0)
        due = lacking * size[new].sum() / lacking.sum() + owed
        middles = np.cumsum(size[new]) - size[new] / 2
        part[new] = np.searchsorted(np.cumsum(np.maximum(due, 0))[:TRAIN], middles)
        owed = due - np.bincount(part[new], size[new], minlength=len(shares))

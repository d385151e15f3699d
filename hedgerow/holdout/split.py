"""Assigning every valid row to a part, in keeping with all that was assigned before."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hedgerow.errors import InputError
from hedgerow.holdout.compatibility import RESPLIT, refuse_leap
from hedgerow.holdout.hashing import Words, mix, text_words, value_words
from hedgerow.holdout.memory import TEST, TRAIN, UNPLACED, VALIDATION, positions, valid_rows
from hedgerow.holdout.periods import parts_by_time, roll_boundaries, too_young
from hedgerow.holdout.quotas import fill_quotas
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.fields import Span, spell_duration
from hedgerow.schemas.spec import SplitSpec
from hedgerow.schemas.split import Boundaries
from hedgerow.text import counted, quoted_list

PART_NAMES = {TRAIN: "train", VALIDATION: "validation", TEST: "test", UNPLACED: "unused"}


@dataclass(frozen=True)
class Placement:
    rows: pd.DataFrame
    """In the given order: the memory's columns, `part`, `was` (the exposure before), `family`, `word`
    and `immature`."""
    boundaries: Boundaries
    undivided: dict[str, int]
    """Row counts of the classes too small to divide."""


def place_rows(
    rows: pd.DataFrame,
    copies: pd.DataFrame,
    contract: Contract,
    settings: SplitSpec,
    memory: pd.DataFrame,
    boundaries: Boundaries,
    run: str,
    outcome_after: Span | None = None,
) -> Placement:
    memory = valid_rows(memory)
    placed = _recalled(rows, copies, contract, memory, run)
    placed["immature"] = _immature(rows, contract, outcome_after)
    labelled = (rows[contract.target].notna().to_numpy()) & ~placed["immature"].to_numpy()
    active, rows = placed[labelled], rows[labelled]
    was = active["was"].to_numpy(np.int64)
    past = memory[memory["exposure"] > UNPLACED]
    family, exposure = _families(active, past, ["group", "copy"])
    undivided: dict[str, int] = {}
    if contract.time is not None:
        before = boundaries
        # Trying a filter must not carry the boundaries off for good: only new rows roll them.
        if contract.where is None or (positions(placed["key"], memory["key"]) < 0).any():
            boundaries = roll_boundaries(rows[contract.time], settings, before)
        refuse_leap(rows[contract.time], before, boundaries)
        part = parts_by_time(rows[contract.time], was, boundaries, settings.gap)
    elif contract.part is not None:
        numbers = {name: number for number, name in PART_NAMES.items()}
        part = np.asarray(rows[contract.part].astype("str").map(numbers), np.int64)
        _refuse_leaky_column(rows, part, _families(active, past, ["group"]), contract)
    else:
        part, undivided = fill_quotas(
            family, exposure, rows[contract.target], active["word"].to_numpy(), settings
        )
    if not (part == TRAIN).any():
        raise InputError(
            f"The split leaves none of the {counted(len(rows), 'labelled row')} to train on. Check that the "
            "split's column has train rows, that its dates differ, that split.gap is not too long, "
            "and that some rows come before split.validation_from and test_from."
        )
    placed.loc[labelled, "part"] = part
    placed.loc[labelled, "family"] = family
    placed["exposure"] = np.maximum(placed["was"], placed["part"])
    return Placement(placed, boundaries, undivided)


def _immature(rows: pd.DataFrame, contract: Contract, outcome_after: Span | None) -> NDArray[np.bool_]:
    if not outcome_after or contract.moment is None:
        return np.zeros(len(rows), dtype=bool)
    moments = rows[contract.moment]
    immature = too_young(moments, outcome_after)
    if rows[contract.target][~immature].isna().all():
        raise InputError(
            f"data.outcome_after is {spell_duration(outcome_after)}, and no labelled row is that old: "
            f'"{contract.moment}" runs from {moments.min():%Y-%m-%d} to {moments.max():%Y-%m-%d}. '
            "Shorten it, or add older rows."
        )
    return immature


def _recalled(
    rows: pd.DataFrame, copies: pd.DataFrame, contract: Contract, memory: pd.DataFrame, run: str
) -> pd.DataFrame:
    found = positions(rows["_key"], memory["key"])
    no_link = np.uint64(0)
    group = np.full(len(rows), no_link)
    if contract.group is not None:
        group = np.where(rows[contract.group].isna(), no_link, mix(value_words(rows[contract.group])))
    return pd.DataFrame(
        {
            "key": rows["_key"].array,
            "word": text_words(rows["_key"].tolist()),
            "group": group,
            "copy": np.where(copies["linked"], copies["values"], no_link),
            "label": value_words(rows[contract.target]),
            "was": np.append(memory["exposure"].to_numpy(), UNPLACED)[found],
            "first_run": memory["first_run"].array.take(found, allow_fill=True, fill_value=run),
            "present": True,
            "part": UNPLACED,
            "family": -1 - np.arange(len(rows)),
        }
    )


def _families(today: pd.DataFrame, past: pd.DataFrame, links: list[str]) -> tuple[Ints, Ints]:
    """The family that `links` put each of today's rows in, and the most that any member was ever exposed."""
    size = len(today) + len(past)
    edges = []
    for link in links:
        words: Words = np.concatenate([today[link].to_numpy(), past[link].to_numpy()])
        members = np.flatnonzero(words)
        codes = pd.factorize(words[members])[0]
        leader = np.empty(len(members), dtype=np.int64)
        leader[codes] = members
        edges.append(np.stack([members, leader[codes]]))
    ends = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(size, size))
    count, family = connected_components(graph, directed=False)
    exposure = np.full(count, UNPLACED)
    np.maximum.at(exposure, family, np.concatenate([today["was"], past["exposure"]]).astype(np.int64))
    family = family[: len(today)].astype(np.int64)
    return family, exposure[family]


def _refuse_leaky_column(
    rows: pd.DataFrame, part: Ints, groups: tuple[Ints, Ints], contract: Contract
) -> None:
    group, exposure = groups
    is_cut = pd.Series(part).groupby(group).transform("nunique").to_numpy() > 1
    if is_cut.any():
        raise InputError(
            f'split.column "{contract.part}" puts rows of one "{contract.group}" in different parts: '
            f"{quoted_list(rows[contract.group][is_cut].unique())}. Give each group one part, or remove "
            f"split.group."
        )
    is_reused = (part == TEST) & (exposure > TEST)
    if is_reused.any():
        raise InputError(
            f'split.column "{contract.part}" makes test rows of {counted(int(is_reused.sum()), "row")} '
            f"that were fitted on before, or whose group was: rows {quoted_list(rows['_row'][is_reused])}. "
            f"Put them back, or {RESPLIT}."
        )

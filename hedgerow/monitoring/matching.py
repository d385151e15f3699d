"""Which outcome is a scored row's: the one with its id and, where both have a date, of its day."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.features.known import DAY, microseconds
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Flags, Ints
from hedgerow.model.examples import targets
from hedgerow.monitoring.alerts import LEAST_ROWS
from hedgerow.monitoring.id_index import IdIndex
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.schemas.problem import Problem
from hedgerow.text import counted, quoted_list

_RENEWED_CLASSES, _RENEWED_NUMBERS = 0.5, 0.25
"""As shares of how far unrelated outcomes would differ."""


def same_rows(ours: pd.DataFrame, theirs: pd.DataFrame, index: IdIndex) -> Ints:
    """Where each of `ours` is among `theirs`, or -1. Both have `id` and `as_of`; a blank date fits any.

    `index` is of their ids.
    """
    found = index.find(ours["id"])
    if theirs["as_of"].isna().all():
        return found
    own, their = microseconds(ours["as_of"]), microseconds(theirs["as_of"])
    others = np.flatnonzero((found >= 0) & (own != their[found]))
    others = others[ours["as_of"].notna().to_numpy()[others]]
    others = others[theirs["as_of"].notna().to_numpy()[found[others]]]
    names, found[others] = found[others], -1
    for unit in (1, DAY):  # The very moment wins over the day.
        if len(others):
            codes, moments = pd.factorize(np.concatenate([own[others], their]) // unit)
            pairs = np.concatenate([names, index.firsts]) * len(moments) + codes
            at = pc.index_in(pairs[: len(others)], pa.array(pairs[len(others) :])).fill_null(-1).to_numpy()
            found[others], others, names = at, others[at < 0], names[at < 0]
    return found


def are_among(ours: pd.DataFrame, theirs: pd.DataFrame) -> Flags:
    """As `same_rows` finds them. A row of a later day than all of theirs need not be sought."""
    found = np.ones(len(ours), bool)
    if len(theirs) and theirs["as_of"].notna().all():
        found = microseconds(ours["as_of"]) < (microseconds(theirs["as_of"]).max() // DAY + 1) * DAY
    found[found] = same_rows(ours[["id", "as_of"]][found], theirs, IdIndex(theirs["id"])) >= 0
    return found


def match(entries: pd.DataFrame, outcomes: Outcomes) -> Ints:
    """Each entry's position in `outcomes.rows`, or -1. Refuses outcomes that cannot be meant for them."""
    if outcomes.places is not None:
        return outcomes.places
    rows, found = outcomes.rows, same_rows(entries, outcomes.rows, outcomes.index)
    _refuse_ambiguous(entries, outcomes, found)
    _refuse_respelled(entries, outcomes, found)
    if not outcomes.is_source and len(rows) and (found < 0).all():
        scored = entries.dropna(subset="id")
        if (known := rows[positions(rows["id"], scored["id"]) >= 0]).empty:
            such = (
                f"the scores have {quoted_list(scored['id'][:2])}" if len(scored) else "the scores have none"
            )
            raise InputError(
                f"{outcomes.where}: no id is that of a recorded score. It has {quoted_list(rows['id'][:2])}, "
                f"and {such}. Give the outcomes of the rows that were scored."
            )
        name, day = known.iloc[0][["id", "as_of"]]
        ours = scored["as_of"][scored["id"] == name].iloc[0]
        raise InputError(
            f'{outcomes.where}: no outcome has the date of a recorded score. That of "{name}" is of '
            f"{day:%Y-%m-%d}, and it was scored as of {ours:%Y-%m-%d}. "
            "Date each outcome as its row was when it was scored."
        )
    return found


def are_later_outcomes(given: pd.DataFrame, fitted: pd.DataFrame, problem: Problem) -> bool:
    """Whether they differ from those that were fitted on by far more than corrections would make them."""
    at = positions(given["id"], fitted["_key"])
    if np.sum(at >= 0) < LEAST_ROWS:
        return False
    now = targets(given[at >= 0][["outcome"]].set_axis([problem.target], axis=1), problem)
    before = targets(fitted.iloc[at[at >= 0]], problem)
    if not problem.classes:
        # A number that was only rounded is the same outcome.
        return bool(np.abs(now - before).mean() > _RENEWED_NUMBERS * np.abs(now - np.median(now)).mean())
    shares = [pd.Series(side).value_counts(normalize=True) for side in (now, before)]
    by_chance = 1 - (shares[0] * shares[1]).sum()
    return bool(np.mean(now != before) > _RENEWED_CLASSES * by_chance)


def _refuse_ambiguous(entries: pd.DataFrame, outcomes: Outcomes, found: Ints) -> None:
    if entries["as_of"].notna().all() and outcomes.rows["as_of"].notna().all():
        return
    rows, matched = outcomes.rows, np.flatnonzero(found >= 0)
    is_dated = entries["as_of"].notna().to_numpy()[matched]
    loose = matched[is_dated & rows["as_of"].isna().to_numpy()[found[matched]]]
    shared = loose[np.bincount(found[loose], minlength=1)[found[loose]] > 1]
    days = entries["as_of"].iloc[shared].dt.normalize().groupby(found[shared]).nunique()
    if len(names := rows["id"].iloc[days.index[days > 1]]):
        raise InputError(
            f"{outcomes.where}: has no date for {counted(len(names), 'id')} scored on several dates, "
            f"such as {quoted_list(names, 3)}. Add the column of data.as_of, to say which score is meant."
        )
    if not is_dated.all() and rows["as_of"].notna().any():
        codes = pd.factorize(rows["outcome"])[0]
        varied = rows["id"][codes != codes[outcomes.index.firsts]]
        undated = entries["id"].iloc[matched[~is_dated]]
        if len(names := undated[positions(undated, varied) >= 0].drop_duplicates()):
            raise InputError(
                f"{outcomes.where}: gives different outcomes for {counted(len(names), 'id')} scored "
                f"without a date, such as {quoted_list(names, 3)}. Keep one outcome for each."
            )


def _refuse_respelled(entries: pd.DataFrame, outcomes: Outcomes, found: Ints) -> None:
    ours, theirs = entries["id"][found < 0].dropna(), outcomes.rows["id"]
    if (ours := ours[outcomes.index.find(ours) < 0]).empty:
        return
    is_scored = np.zeros(len(theirs), bool)
    is_scored[outcomes.index.firsts[found[found >= 0]]] = True
    theirs = theirs[~is_scored[outcomes.index.firsts]]
    theirs = theirs[positions(theirs, entries["id"][found < 0]) < 0]
    if theirs.empty:
        return
    twins = positions(_plain(ours), _plain(theirs))
    # The source holds other rows too, so there a few likenesses may be chance.
    if (count := int((twins >= 0).sum())) > (
        max((found >= 0).sum(), len(ours) / 2) if outcomes.is_source else 0
    ):
        first = int((twins >= 0).argmax())
        raise InputError(
            f'{outcomes.where}: spells {counted(count, "id")} otherwise than the scored rows, as "'
            f'{theirs.iloc[twins[first]]}" for "{ours.iloc[first]}". Spell them alike.'
        )


def _plain(ids: pd.Series) -> pd.Series:
    """
    >>> _plain(pd.Series(["007", "7.0", " Ab 1", "1,200"])).tolist()
    ['7', '7', 'ab1', '1200']
    """
    return ids.str.lower().str.replace(r"^0+|\.0+$|[\s,]", "", regex=True)

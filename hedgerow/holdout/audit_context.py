"""What the audit needs in order to doubt the split, beyond the columns that a model is fitted on."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hedgerow.holdout.clocks import find_clocks
from hedgerow.holdout.memory import TEST, TRAIN, VALIDATION
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.spec import TableSpec
from hedgerow.schemas.split import Arrangement

_STRAY_SHARE = 0.05


@dataclass(frozen=True)
class AuditContext:
    """Holds no value of a test row."""

    other_columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The training rows' ignored and dating columns, in the order of the training table."""
    timeline: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The target and the dates outside the test set. Training rows alone show no blank and no young label."""
    arrangement: Arrangement = field(default_factory=Arrangement)


def audit_context(
    rows: pd.DataFrame, placed: pd.DataFrame, contract: Contract, spec: TableSpec
) -> AuditContext:
    part = placed["part"].to_numpy()
    train = np.flatnonzero(part == TRAIN)
    train = train[np.argsort(placed["digest"].to_numpy()[train], kind="stable")]
    others = _other_columns(rows, contract)
    untested = (part != TEST) & ~placed["immature"].to_numpy()
    timeline = rows[untested].drop(columns=contract.target)
    dates = [contract.moment] if contract.moment else [clock.name for clock in find_clocks(timeline)]
    arrangement = _arrangement(contract, spec)
    if contract.time is not None and contract.moment and (part == TEST).any():
        moments = rows[contract.moment]
        length = max(moments[part == TEST].max() - moments[untested].max(), pd.Timedelta(0))
        arrangement = arrangement.model_copy(update={"test_length": length.to_pytimedelta()})
    if contract.part is not None:
        arrangement = _with_own_split(arrangement, rows.filter([*contract.inputs, *others]), part)
    return AuditContext(
        _told_alone(rows[["_key", *others]].take(train)),
        _told_alone(rows.loc[untested, [contract.target, *dates]].sort_values([*dates, contract.target])),
        arrangement,
    )


def whole_context(rows: pd.DataFrame, contract: Contract, spec: TableSpec) -> AuditContext:
    """For the survey, which takes every labelled row for a training row."""
    clocks = find_clocks(rows.drop(columns=contract.target))
    dates = [contract.moment] if contract.moment else [clock.name for clock in clocks]
    return AuditContext(
        _told_alone(rows.loc[rows[contract.target].notna(), ["_key", *_other_columns(rows, contract)]]),
        _told_alone(rows[[contract.target, *dates]]),
        _arrangement(contract, spec),
    )


def _other_columns(rows: pd.DataFrame, contract: Contract) -> list[str]:
    spoken_for = {*contract.inputs, contract.target, contract.id, contract.weight, contract.part}
    return [name for name in contract.columns if name in rows and name not in spoken_for]


def _arrangement(contract: Contract, spec: TableSpec) -> Arrangement:
    return Arrangement(
        part=contract.part,
        is_grouped=bool(contract.grouping),
        is_thinned=spec.split.oversampled is not None,
        copies=spec.split.copies,
        moment=contract.moment,
        outcome_after=spec.data.outcome_after,
        apart=contract.grouping,
    )


def _with_own_split(arrangement: Arrangement, rows: pd.DataFrame, part: np.ndarray) -> Arrangement:
    """The user's own column may already keep groups whole, or follow time."""
    fitted, held_out = part == TRAIN, part == (VALIDATION if (part == VALIDATION).any() else TEST)
    known = rows[fitted | held_out]
    is_held = held_out[fitted | held_out]
    apart = [
        str(name)
        for name, values in known.items()
        if values[is_held].isin(values[~is_held].dropna()).mean() < _STRAY_SHARE
    ]
    ordered = [
        clock.name
        for clock in find_clocks(known)
        if is_held.any()
        and np.mean(clock.moments[is_held] < np.nanquantile(clock.moments[~is_held], 1 - _STRAY_SHARE))
        < _STRAY_SHARE
    ]
    return arrangement.model_copy(update={"apart": (*arrangement.apart, *apart), "ordered": tuple(ordered)})


def _told_alone(rows: pd.DataFrame) -> pd.DataFrame:
    """A list of categories would tell which values the other rows hold."""
    texts = {name: rows[name].astype("str") for name in rows.select_dtypes("category").columns}
    return rows.assign(**texts).reset_index(drop=True)

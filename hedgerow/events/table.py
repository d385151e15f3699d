"""The main table of a spec that has `data.outcome`, as if a source had held it."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.events.log import complete_until, lags_behind, read_log
from hedgerow.events.outcomes import Outcome
from hedgerow.events.snapshots import active_rows, row_ids, snapshot_dates
from hedgerow.features.delivery import as_datetime
from hedgerow.features.event_table import Events, Spread
from hedgerow.features.preparation import prepare
from hedgerow.holdout.periods import too_young
from hedgerow.schemas.contract import ColumnContract, Contract
from hedgerow.schemas.data_spec import AS_OF, ROW_ID, ColumnSpec, DataSpec
from hedgerow.schemas.fields import spell_duration, spell_time
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.names import find
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.reading.sources import Snapshot, read_source
from hedgerow.tables.validate import COMPLETE_UNTIL, Validated

_MANY_EVENTS = 1_000


def made_table(
    source: pd.DataFrame | None,
    related: Mapping[str, RawPieces],
    spec: TableSpec,
    scratch: Path | None = None,
    spread: Spread = starmap,
) -> Snapshot:
    """From the snapshots of the sources. There is no `source` under `data.snapshots`."""
    data = spec.data
    assert data.outcome
    events = related[data.outcome.of]
    outcome = Outcome.of(data.outcome, events.columns)

    def log_of(name: str, main: Contract, reads: Collection[str] = ()) -> Events:
        return read_log(name, related[name], data, main, reads, scratch, spread)

    if source is None:
        assert data.snapshots
        keyed = _keyed(data)
        log = who = log_of(data.outcome.of, keyed, outcome.reads)
        if data.snapshots.of != data.outcome.of:
            who = log_of(data.snapshots.of, keyed)
        dates = snapshot_dates(who, data.snapshots, data.complete_until or complete_until(who))
        source = _as_source(
            active_rows(who, related[data.snapshots.of], dates, data.snapshots.active_within), data
        )
        typed = _typed(
            source, TableSpec(data=DataSpec(target=data.target, as_of=AS_OF, columns=_declared(keyed)))
        )
    else:
        typed = _typed(source, spec)
        log = who = log_of(data.outcome.of, typed.contract, outcome.reads)
    until, rows = data.complete_until or complete_until(log), typed.rows
    moment = typed.contract.moment or AS_OF
    _refuse_all_young(rows[moment], data, until)
    labels = pd.Series(
        pd.arrays.ArrowExtensionArray(outcome.labels(log, rows, moment, until)), rows["_row"] - 1
    )
    # A window that closed before the log began is not one without events.
    if log.known_days["size"].sum() >= _MANY_EVENTS:
        closed = rows[moment] + data.outcome.within <= as_datetime(log.days["min"].iloc[0])
        labels = labels.mask(closed.to_numpy())
    made = {data.target: labels}
    if data.id == ROW_ID:
        ids = row_ids(rows, list(who.table.key), typed.contract).set_axis(labels.index)
        made[ROW_ID] = ids.reindex(source.index).fillna("row " + source["_row"].astype("str"))
    frame = source.assign(**made)
    frame.attrs = source.attrs | {COMPLETE_UNTIL: until.isoformat()}
    return Snapshot(frame, tuple(_delivery(log, data, until)))


def by_date(table: Validated, data: DataSpec) -> list[dict[str, Any]]:
    """Each date's rows and outcome, or each month's where a source has many dates."""
    rows, contract = table.rows, table.contract
    assert data.outcome_after and table.complete_until
    moments, target = rows[contract.moment], rows[contract.target]
    is_young = too_young(moments, data.outcome_after, table.complete_until)
    label = None
    if contract.task == "classification":
        classes = target.value_counts().index.tolist()
        label = find(data.positive or "true", classes) or classes[-1]
        target = (target == label).astype(float).where(target.notna())
    is_monthly = not data.snapshots and moments.nunique() > 60
    dates = moments.dt.to_period("M").dt.start_time if is_monthly else moments
    groups = pd.DataFrame({"young": is_young, "outcome": target.mask(is_young)}).groupby(dates)
    return [
        {
            "date": spell_time(pd.Timestamp(str(date)))[: 7 if is_monthly else None],
            "rows": len(own),
            "immature": int(own["young"].sum()),
            "labelled": int(own["outcome"].count()),
            "class": label,
            "outcome": float(own["outcome"].mean()) if own["outcome"].count() else None,
        }
        for date, own in groups
    ]


def _keyed(data: DataSpec) -> Contract:
    """All that the log's reader needs to know of rows that do not yet exist."""
    assert data.snapshots
    kinds = {name: data.columns.get(name, ColumnSpec()).type for name in data.related[data.snapshots.of].key}
    columns = {name: ColumnContract(type=kind or "category") for name, kind in kinds.items()}
    columns[AS_OF] = ColumnContract(type="date")
    return Contract(task="regression", target="", as_of=AS_OF, columns=columns, missing=data.missing)


def _declared(contract: Contract) -> dict[str, ColumnSpec]:
    return {name: ColumnSpec(type=column.type) for name, column in contract.columns.items()}


def _as_source(rows: pd.DataFrame, data: DataSpec) -> pd.DataFrame:
    assert data.snapshots
    if len(rows) < 2:
        raise InputError(
            f'data.snapshots finds nobody who was active in "{data.snapshots.of}" on its dates. Check its '
            "from and active_within."
        )
    frame = read_source(DataSpec(target=AS_OF), Path(), rows).frame
    name = f'The snapshots of "{data.snapshots.of}"'
    frame["_source"] = frame["_source"].cat.rename_categories([name])
    frame.attrs["files"] = [frame.attrs["files"][0] | {"name": name}]
    return frame


def _typed(source: pd.DataFrame, spec: TableSpec) -> Validated:
    """By the table's own rules, with stand-ins for the columns that are still to be made."""
    data = spec.data
    for name in (data.target, *([ROW_ID] if data.id == ROW_ID else [])):
        if taken := find(name, source.columns):
            raise InputError(
                f'data.outcome makes the column "{taken}", and the table has one already. Rename it, or give '
                "data.target another name."
            )
    names = [*source.columns, *data.derive]
    plain = {
        "id": None if data.id == ROW_ID else data.id,
        "task": "regression",
        "positive": None,
        "features": None,
        "ignore": tuple(name for name in data.ignore if find(name, names)),
        "columns": {name: rules for name, rules in data.columns.items() if find(name, names)},
    }
    stand_in = source.assign(**{data.target: np.arange(len(source)) + 0.5})
    return prepare(stand_in, spec.model_copy(update={"data": data.model_copy(update=plain)}), None)


def _refuse_all_young(moments: pd.Series, data: DataSpec, until: datetime) -> None:
    assert data.outcome
    if too_young(moments, data.outcome.within, until).all():
        older = "set an earlier data.snapshots.from" if data.snapshots else "add older rows"
        raise InputError(
            f'An outcome takes {spell_duration(data.outcome.within)}, and "{data.outcome.of}" is complete '
            f"until {spell_time(until)}, so not even the rows of {spell_time(moments.min())} have one. "
            f"Shorten data.outcome.within, or {older}."
        )


def _delivery(log: Events, data: DataSpec, until: datetime) -> Iterator[Finding]:
    assert data.outcome
    name, delay = data.outcome.of, log.table.known_after or timedelta()
    latest = as_datetime(log.days["max"].iloc[-1])
    if data.complete_until is None and latest - (until + delay) >= timedelta(days=1):
        message = (
            f'"{name}" is taken to be complete only until {spell_time(until)}, since it holds far fewer '
            "events than usual after that. Outcomes that reach further wait. If nothing is missing, set "
            "data.complete_until."
        )
        yield Finding(kind="partly_delivered", severity="info", message=message)
    elif data.complete_until and lags_behind(log, until + delay):
        message = (
            f'data.complete_until is {spell_time(until)}, but "{name}" holds far fewer events than usual '
            f"after {spell_time(complete_until(log) + delay)}. If some are missing, their rows are labelled "
            "as having none. Remove the key, or complete the log."
        )
        yield Finding(kind="partly_delivered", severity="warning", message=message)

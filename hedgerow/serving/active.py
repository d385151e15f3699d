"""Everyone who is active on a date, found from the events alone."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.events.log import complete_until, lags_behind
from hedgerow.events.snapshots import active_rows
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.schemas.fields import parse_moment, spell_time
from hedgerow.schemas.job import Job
from hedgerow.scoring.chosen import ChosenModel


class Active(NamedTuple):
    rows: pd.DataFrame
    warnings: tuple[str, ...]


def date_of(written: str, job: Job | None) -> datetime:
    """`today` begins at midnight, in the schedule's zone if the spec has one."""
    if written.strip().lower() == "today":
        zone = job and job.spec.serve.timezone
        today = datetime.now(ZoneInfo(zone) if zone else None)
        return datetime(today.year, today.month, today.day)
    try:
        return parse_moment(written)
    except ValueError as error:
        raise InputError(f"--as-of: {error}") from None


def active_on(date: datetime, chosen: ChosenModel, tables: RelatedTables) -> Active:
    asked = chosen.job.spec.data.snapshots if chosen.job else None
    if asked is None or asked.of not in chosen.contract.related or not chosen.contract.row_key:
        raise InputError(
            "--as-of scores those whom data.snapshots finds active, so it needs a spec and a run with that "
            "key. Give the rows to score as INPUT instead."
        )
    snapshot, _, log = tables.read(asked.of, chosen.contract)
    rows = active_rows(log, snapshot, pd.Series([date]), asked.active_within)
    until = spell_time(complete_until(log)) if len(log.days) else "no date"
    if rows.empty:
        raise InputError(
            f'Nobody is active on {spell_time(date)}, and "{asked.of}" is complete until {until}. Check the '
            "date, and that the log is up to date."
        )
    stale = (
        f'"{asked.of}" is complete only until {until}, so everyone looks quieter on {spell_time(date)} than '
        "they may be. Bring the log up to date, or score that earlier date."
    )
    return Active(rows, (stale,) if lags_behind(log, date) else ())

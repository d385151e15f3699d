"""Finds the time zones whose midnights some moments are, and how summer time stretches their days."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import SEVERAL_ZONES

DAYS = np.arange("1970", "2070", dtype="M8[D]")
"""Those whose length in a zone is looked up."""
_MOST_TRIED = 200
_EXPLAINED = 0.9
_WEEK_SECONDS = 604_800


def zones_of(midnights: Ints) -> tuple[str, ...]:
    """One for each set of rules under which nearly all of these moments begin a day. There may be none."""
    seconds = np.unique(midnights) // 1_000_000
    seconds = seconds[(seconds > 0) & (seconds < len(DAYS) * 86_400)]
    if not len(seconds):
        return ()
    tried = seconds[np.linspace(0, len(seconds) - 1, min(len(seconds), _MOST_TRIED)).astype(int)].tolist()

    def fit(name: str) -> int:
        zone, local = ZoneInfo(name), datetime.fromtimestamp
        return sum(local(at, zone).day != local(at - 1, zone).day for at in tried)

    def rules(name: str) -> tuple[object, ...]:
        weeks = range(tried[0], tried[-1] + 104 * _WEEK_SECONDS, _WEEK_SECONDS)
        return tuple(datetime.fromtimestamp(at, ZoneInfo(name)).utcoffset() for at in weeks)

    if fit("UTC") == len(tried):
        return ("UTC",)
    fits = {name: fit(name) for name in sorted(available_timezones()) if "/" in name}
    best = max(*fits.values(), _EXPLAINED * len(tried))
    return tuple({rules(name): name for name in fits if fits[name] == best}.values())


@cache
def offsets(name: str) -> Ints:
    """How many microseconds after UTC's midnight each of `DAYS` begins in that zone."""
    days = pd.DatetimeIndex(DAYS.astype("M8[us]"))
    local = days.tz_localize(ZoneInfo(name), np.ones(len(days), bool), "shift_forward")
    return np.asarray((local.tz_convert(None) - days).to_numpy("m8[us]").view(np.int64))


def named(zones: tuple[str, ...]) -> list[str]:
    return [zone for zone in zones if zone != SEVERAL_ZONES]

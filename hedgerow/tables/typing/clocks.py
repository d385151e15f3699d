"""Reads times of day and durations, both as seconds: a text file writes 02:30:00 for either."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.tables.arrow_types import TEXT, mask

DAY_SECONDS = 86_400
_SECONDS = r"(?P<seconds>[0-5]\d(?:\.\d+)?)"
_TIME = rf"(?i)^(?P<hours>\d\d?):(?P<minutes>[0-5]\d)(?::{_SECONDS})?(?:\pZ?(?P<half>[ap])m)?$"
_DURATIONS = (
    rf"^(?:(?P<days>-?\d+) days?,? ?)?(?:(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>[0-5]\d):{_SECONDS})?$",
    r"^P(?:(?P<days>-?\d+)D)?T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+(?:\.\d+)?)S)?$",
)
_MICROSECONDS = {"days": 86_400e6, "hours": 3_600e6, "minutes": 60e6, "seconds": 1e6}


def parse_times(values: pa.Array) -> NDArray[np.float64]:
    """Seconds since midnight; NaN where there is no time of day.

    >>> parse_times(pa.array(["00:01:30", "12:30 AM", "1:00 pm", "25:00"], TEXT)).tolist()
    [90.0, 1800.0, 46800.0, nan]
    """
    if values.type != TEXT:
        seconds = parse_durations(values)
    else:
        parts = pc.extract_regex(values, _TIME)
        seconds, half = _total(parts), pc.utf8_lower(pc.struct_field(parts, "half"))
        for letter, start in (("a", 0), ("p", DAY_SECONDS / 2)):
            marked = mask(pc.equal(half, letter)) & (seconds < DAY_SECONDS)
            seconds[marked] = (seconds[marked] % (DAY_SECONDS / 2) + start).round(6)
    return np.where((seconds >= 0) & (seconds <= DAY_SECONDS), seconds, np.nan)


def parse_durations(values: pa.Array) -> NDArray[np.float64]:
    """Seconds, from the spellings of pandas, Python, PostgreSQL, spreadsheets and ISO 8601; else NaN.

    >>> parse_durations(pa.array(["1 day, 0:00:05", "-1 days +23:59:00", "25:00:00", "PT2M"], TEXT)).tolist()
    [86405.0, -60.0, 90000.0, 120.0]
    """
    if pa.types.is_duration(values.type):
        return np.array(values.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6)
    if values.type != TEXT:
        return np.full(len(values), np.nan)
    plain, iso = (_total(pc.extract_regex(values, pattern)) for pattern in _DURATIONS)
    return np.where(np.isnan(plain) & ~mask(pc.equal(values, "PT")), iso, plain)


def _total(parts: pa.StructArray) -> NDArray[np.float64]:
    """Summed in whole microseconds, so that every spelling gives the same float."""
    total, found = np.full(len(parts), np.nan), mask(parts.is_valid())
    if found.any():
        fields = dict(zip(parts.type.names, parts.filter(found).flatten(), strict=True))
        sign = np.where(mask(pc.equal(fields["sign"], "-")), -1, 1) if "sign" in fields else 1
        total[found] = 0
        for name in fields.keys() & _MICROSECONDS:
            count = pc.if_else(pc.equal(fields[name], ""), "0", fields[name]).cast(pa.float64()).to_numpy()
            total[found] += (count * _MICROSECONDS[name]).round() * (1 if name == "days" else sign)
    return np.asarray(total / 1e6)

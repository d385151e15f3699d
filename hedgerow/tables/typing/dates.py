"""Reads dates. A spelling with one reading is always read; one like 03/04/2024 needs the column's format."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.tables.arrow_types import as_text, mask, matching
from hedgerow.tables.typing.cells import Cells

Dates = NDArray[np.datetime64]

QUARTER = r"(\d{4}[- ]?Q[1-4]|Q[1-4][- /]?\d{4})"
DATE_LIKE = (
    rf"^([A-Za-z]{{3,9}},? )?({QUARTER}$|"
    r"\d{4}-\d\d$|\d\d?/\d{4}$"
    r"|\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d"
    r"|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|\d\d?(st|nd|rd|th)?[ /-]?(?i:MONTH)[a-zA-Z]*[ /-]?\d\d"
    r"|(?i:MONTH)[a-zA-Z]*[ -](\d\d?(st|nd|rd|th)?,? )?\d\d)"
).replace("MONTH", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
COMPACT = "%Y%m%d"
DAY_NUMBERS = (10_000, 80_000)
"""A spreadsheet's numbers for 1927 to 2119. Shorter ones are more likely years."""
DAY_NUMBER_OF_1970 = 25_569
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_DAY_AND_CLOCK = r"^(?P<day>.*?)(?:,?[T :]+(?P<clock>\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?)(?: UTC)?)?$"
_TRIMMINGS = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th)\b|(sep)t\b"
"""A weekday, an ordinal's ending and the t of Sept."""
_ONE_READING = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%m/%Y", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d-%b-%y", "%d %b %y", "%d%b%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y", "%b-%Y"),
)
_SHAPES = {"%Y": r"\d{4}", " ": r"\s+"} | dict.fromkeys(("%d", "%m", "%y", "%H", "%M", "%S"), r" ?\d\d?")
_RIVALS = (
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%y-%m-%d",
)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I:%M:%S%p")
_CLOCK_START = np.datetime64("1900-01-01", "us")


def parse_dates(values: pa.Array, date_format: str | None) -> Dates:
    """NaT where there is no date. Times with a zone become UTC.

    >>> parse_dates(pa.array(["3/4/2024 9:30", "5 Jan 2024", "31/2/2024"]), "%d/%m/%Y").astype("M8[m]")
    array(['2024-04-03T09:30', '2024-01-05T00:00',              'NaT'],
          dtype='datetime64[m]')
    """
    if pa.types.is_timestamp(values.type):
        return np.array(values.to_numpy(zero_copy_only=False))
    text = as_text(values)
    formats = in_both_widths(date_format)
    dates = _strptime(text, [] if date_format in _RIVALS else formats)
    iso = np.isnat(dates) & matching(text, _ISO)
    dates[iso] = _strptime(_to_microseconds(text.filter(iso)), ["ISO8601"])
    rest = np.isnat(dates) & mask(text.is_valid())
    if rest.any():
        day, clock = pc.extract_regex(text.filter(rest), _DAY_AND_CLOCK).flatten()
        time = np.where(mask(pc.equal(clock, "")), _CLOCK_START, _by_distinct(clock, _CLOCKS)) - _CLOCK_START
        day = pc.replace_substring_regex(day, _TRIMMINGS, r"\1\2")
        dates[rest] = _by_distinct(_period_starts(day), [*formats, *_ONE_READING]) + time
    return dates


def from_day_numbers(numbers: NDArray[np.float64]) -> Dates:
    """
    >>> from_day_numbers(np.array([45594.5, 2019])).astype("M8[m]").tolist()
    [datetime.datetime(2024, 10, 29, 12, 0), None]
    """
    days = np.where((numbers >= DAY_NUMBERS[0]) & (numbers <= DAY_NUMBERS[1]), numbers, np.nan)
    seconds = np.floor((days - DAY_NUMBER_OF_1970) * 86_400 + 0.5)
    return np.asarray(seconds.astype("M8[s]"), "M8[us]")


def in_both_widths(date_format: str | None) -> list[str]:
    """The format and, where a day and a month come first, the same with the other width of year."""
    if date_format is None or not re.match(r"%[dm]\W%[dm]\W%[yY]", date_format):
        return [date_format] if date_format else []
    return [date_format, date_format[:7] + date_format[7].swapcase() + date_format[8:]]


def formats_that_fit(cells: Cells) -> list[str | None]:
    """The formats that read most of the column: several if it is ambiguous, and None if it needs none."""
    if pa.types.is_timestamp(cells.values.type):
        return [None]
    text = cells.text.filter(matching(cells.text, r"^\d\d?[-/]\d\d?[-/]\d\d|^\d{8}$"))
    days = pc.extract_regex(text, _DAY_AND_CLOCK).flatten()[0].unique()
    if not len(days):
        return [None]
    readings = {rival: _strptime(days, [rival]) for rival in (*_RIVALS, COMPACT)}
    read = {rival: int((~np.isnat(dates)).sum()) for rival, dates in readings.items()}
    # Each order of day and month stands once, under its commoner width of year.
    read = {
        max(widths, key=lambda one: (read[one], "%Y" in one)): sum(read[one] for one in widths)
        for widths in map(in_both_widths, read)
    }
    most = max(read.values())
    return [rival for rival in read if read[rival] == most] if most else [None]


def swapped(date_format: str | None) -> str | None:
    """The format with day and month exchanged, if people write it that way too.

    >>> swapped("%d/%m/%Y"), swapped("%Y-%m-%d")
    ('%m/%d/%Y', None)
    """
    if date_format is None or not date_format.startswith(_RIVALS[:-1]):
        return None
    return date_format.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m")


def check_format(date_format: str, key: str) -> None:
    try:
        if "%" not in date_format:
            raise ValueError
        pd.to_datetime(["1"], format=date_format, errors="coerce")
    except Exception:  # A repeated directive fails in the regular expression that pandas builds.
        raise InputError(f'{key} "{date_format}" is not a date format. Write it as in "%d/%m/%Y".') from None


def _period_starts(days: pa.Array) -> pa.Array:
    """With a quarter, or a week as pandas writes it, as its first day."""
    if pc.any(pc.match_substring(days, "Q")).as_py():
        days = pc.replace_substring_regex(days, r"^(Q[1-4])[- /]?(\d{4})$", r"\2\1")
        for quarter in range(4):
            days = pc.replace_substring_regex(
                days, rf"^(\d{{4}})[- ]?Q{quarter + 1}$", rf"\1-{3 * quarter + 1:02}"
            )
    return pc.replace_substring_regex(days, r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", r"\1")


def _to_microseconds(text: pa.Array) -> pa.Array:
    """One nanosecond in a column would narrow the years that pandas accepts in all of it."""
    longest = pc.max(pc.binary_length(text)).as_py() or 0
    return pc.replace_substring_regex(text, r"(\.\d{6})\d+", r"\1") if longest > 26 else text


def _by_distinct(text: pa.Array, formats: Sequence[str]) -> Dates:
    encoded = text.dictionary_encode(null_encoding="encode")
    return np.asarray(_strptime(encoded.dictionary, formats)[encoded.indices.to_numpy()])


def _shape(date_format: str) -> str:
    """A regular expression for all that the format reads, and more."""
    parts = re.findall(r"%.|.", " ".join(date_format.split()))
    return "^{}$".format(
        "".join(_SHAPES.get(part, f"[{part}]" if part in "-/.:" else ".*") for part in parts)
    )


def _strptime(text: pa.Array, formats: Sequence[str]) -> Dates:
    """Each value by the first format that reads it."""
    dates = np.full(len(text), np.datetime64("NaT", "us"))
    # pandas would read "now" and "today" under any format.
    rest = matching(text, r"\d") if formats else np.zeros(len(text), bool)
    for date_format in formats:
        # pandas is slow to fail, so it is shown only the values of the right shape.
        tried = rest if date_format == "ISO8601" else rest & matching(text, _shape(date_format))
        if tried.any():
            values = text.filter(tried).to_pandas()
            parsed = pd.to_datetime(values, format=date_format, errors="coerce", utc=True, cache=False)
            dates[tried] = parsed.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
            rest &= np.isnat(dates)
        if not rest.any():
            break
    return dates

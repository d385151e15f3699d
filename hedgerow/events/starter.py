"""Writes a first spec for a log of events, which has no column to predict."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.features.keys import NO_KEY, digests_of
from hedgerow.schemas.data_spec import DataSpec, ReadOptions
from hedgerow.tables.key_names import naming
from hedgerow.tables.names import RESERVED
from hedgerow.tables.pieces import Scratch
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.reading.sources import source_blocks
from hedgerow.tables.starter import spelled_read, spelled_source
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.dates import formats_that_fit, parse_dates
from hedgerow.tables.typing.infer import infer_type, is_empty
from hedgerow.tables.typing.typed_columns import sound_cells
from hedgerow.text import redact, yaml_text

_WINDOWS = (7, 14, 30, 60, 90, 180, 365)
_FEWEST_KEYS = 20
_TEMPLATE = """\
# A hedgerow spec for a log of events. It asks who will stop: change `value` to ask something else.
# `hedgerow check` shows each date's rows and outcome, and `hedgerow run` trains a model.
data:
  related:
    events:
      source: {source}
      key: {key}  # whose event it is
      time: {time}  # when it became known{more}
      # ignore: [COLUMN]  # whatever is filled in later
  snapshots: {{of: events, every: {every}, active_within: {active}d}}  # a row for each active key and date
  target: churned
  outcome:
    of: events
    within: {within}d
    value: count(*) = 0  # SQL over the events in that time, such as coalesce(sum({amount}), 0)
# search:
#   effort: quick  # or standard, thorough
"""


def starter_for_log(file: str, spec_path: Path, **read: Any) -> str:
    asked = DataSpec(source=file, target="", read=ReadOptions.model_validate(read))
    log = RawPieces.of(source_blocks(asked, Path(), in_pieces=True), Scratch())
    share, rows = len(log.sample) / max(len(log), 1), log.sample["_fault"].null_count
    cells = {name: Cells.of(sound_cells(log.sample, name)) for name in log.columns if name not in RESERVED}
    kinds = {name: infer_type(column) for name, column in cells.items() if not is_empty(column)}
    distinct = {name: cells[name].distinct(cells[name].filled) for name in kinds}
    dates = [name for name, kind in kinds.items() if kind == "date"]
    keys = [
        name
        for name, kind in kinds.items()
        if (naming(name) or (kind == "category" and distinct[name] >= _FEWEST_KEYS))
        and kind != "date"
        and distinct[name] < (1 - 0.1 * share) * rows  # In a sample, fewer recur.
    ]
    if not (dates and keys):
        lack = "no column names a customer or thing that recurs" if dates else "no column holds dates"
        raise InputError(
            f"{redact(file)}: give the column to predict with --target. Without one, the table must be a log "
            f"of events, and {lack}."
        )
    key = max(keys, key=lambda name: (naming(name), distinct[name]))
    time = max(dates, key=lambda name: cells[name].rows(cells[name].filled))
    formats = formats_that_fit(cells[time])
    events = pd.concat(
        [_of_some_keys(table, key, time, formats[0], share) for table in log.tables([key, time, "_fault"])],
        ignore_index=True,
    )
    within = _window(events["time"], events["key"])
    more = [f"read: {spelled_read(read)}"] if read else []
    if len(formats) > 1:
        more += [
            f'# columns: {{{yaml_text(time)}: {{format: "{formats[0]}"}}}}  # or "{formats[1]}": say which'
        ]
    amounts = (
        name for name, kind in kinds.items() if kind == "number" and name.isidentifier() and not naming(name)
    )
    return _TEMPLATE.format(
        source=spelled_source(file, spec_path),
        key=yaml_text(key),
        time=yaml_text(time),
        more="".join(f"\n      {line}" for line in more),
        every="1w" if within < 30 else "1mo",
        active=2 * within,
        within=within,
        amount=next(amounts, "amount"),
    )


def _of_some_keys(
    table: pa.Table, key: str, time: str, date_format: str | None, share: float
) -> pd.DataFrame:
    """The events of about that share of the keys."""
    keys = Cells.of(sound_cells(table, key))
    digests = keys.by_row(digests_of(keys.text))
    is_kept = (digests != NO_KEY) & (digests <= share * 2.0**64)
    times = Cells.of(sound_cells(table, time).filter(is_kept))
    return pd.DataFrame(
        {"key": digests[is_kept], "time": times.by_row(parse_dates(times.values, date_format))}
    )


def _window(times: pd.Series, keys: pd.Series) -> int:
    """Long enough that most who come back do so within it, and short enough for the log to hold several."""
    days = times.dt.floor("D").sort_values()
    pauses = days.groupby(keys, observed=True).diff().dt.days
    usual, span = pauses[pauses > 0].quantile(0.8), (days.max() - days.min()) / timedelta(days=1)
    fitting = [window for window in _WINDOWS if 8 * window <= span] or [_WINDOWS[0]]
    return next((window for window in fitting if window >= usual), fitting[-1])

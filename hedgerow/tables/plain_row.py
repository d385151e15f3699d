"""Types one row of plain Python values, without the reader's cost for each column.

It takes only what the reader would pass on as it stands, with no problem and no note. Any other row is left
to the reader, so this changes how long a row takes, and nothing else.
"""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

from hedgerow.limits import LARGEST_NUMBER
from hedgerow.schemas.contract import Contract, Form
from hedgerow.tables.names import fold
from hedgerow.tables.rules import declared_values
from hedgerow.text import FALSE_SPELLINGS, TRUE_SPELLINGS

_NUMBERS = (int, float, np.int64, np.float64)
_SCALARS = {str, bool, type(None), date, datetime, pd.Timestamp, type(pd.NaT), type(pd.NA), *_NUMBERS}
_TRUTHS = dict.fromkeys((*FALSE_SPELLINGS, "0"), 0.0) | dict.fromkeys((*TRUE_SPELLINGS, "1"), 1.0)
_FIGURE = re.compile(r"-?[0-9]{1,15}(\.([0-9]{1,2}|[0-9]{4,20}))?")
"""Three decimals might be thousands."""
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?"
_MOMENT = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([T ]{_CLOCK}((?<=:..:..)\.[0-9]{{1,6}})?)?")
_NAME = re.compile(r"[\w-]{1,200}", re.ASCII)


class _NotPlainError(ValueError):
    pass


def _only_if(condition: object) -> None:
    if not condition:
        raise _NotPlainError


class _Column:
    def __init__(self, name: str, contract: Contract, known: Collection[str]) -> None:
        column, form = contract.columns[name], contract.forms.get(name, Form(blanks=True))
        self.type, self.known, self.is_padded = column.type, frozenset(known), form.padded
        self.fewest_digits = form.digits or 0
        self.takes_gaps = column.nullable and form.blanks and not form.blank_words
        self.is_dressed = column.percent or {"%", "duration", "zone"} & set(form.marks)
        self.has_iso_dates = column.format == "%Y-%m-%d" or not (column.format or "").startswith("%Y-")
        self.markers: set[str | float] = {marker.strip().lower() for marker in contract.missing_in(name)}
        for marker in list(self.markers):
            with suppress(ValueError):
                self.markers.add(float(marker))
        self.least = None if column.min is None else declared_values(name, column, "min", [column.min])[0]
        self.most = None if column.max is None else declared_values(name, column, "max", [column.max])[0]
        self.allowed = column.values and set(declared_values(name, column, "values", column.values))

    def typed(self, cell: Any) -> Any:
        if cell is None or cell is pd.NA or cell != cell:
            _only_if(self.takes_gaps)
            return math.nan if self.type in ("number", "time", "boolean") else None
        _only_if(not self.markers or str(cell).lower() not in self.markers)
        _only_if(not self.fewest_digits or len(str(cell)) >= self.fewest_digits)
        value = self._converted(cell)
        _only_if(value not in self.markers)
        _only_if(self.least is None or value >= self.least)
        _only_if(self.most is None or value <= self.most)
        _only_if(self.allowed is None or value in self.allowed)
        return value

    def _converted(self, cell: Any) -> Any:
        kind = type(cell)
        match self.type:
            case "number":
                _only_if(kind in _NUMBERS or (kind is str and _FIGURE.fullmatch(cell)))
                number = float(cell) + 0.0  # The sum makes -0 the same as 0.
                _only_if(not self.is_dressed and abs(number) <= (LARGEST_NUMBER if kind is float else 1e15))
                return number
            case "boolean":
                return _TRUTHS[str(cell).lower()]
            case "category":
                _only_if(kind is str or (kind in (int, np.int64) and not self.is_padded))
                _only_if(str(cell) in self.known)
                return str(cell)
            case "time":
                _only_if(kind is str and re.fullmatch(_CLOCK, cell))
                clock = time.fromisoformat(cell)
                return clock.hour * 3_600.0 + clock.minute * 60 + clock.second
            case "date":
                _only_if(_MOMENT.fullmatch(str(cell)) and self.has_iso_dates and not self.is_dressed)
                return datetime.fromisoformat(str(cell))
        _only_if(kind in (str, int, np.int64) and _NAME.fullmatch(str(cell)))
        return str(cell)


class PlainRows:
    def __init__(self, contract: Contract, known: Mapping[str, Collection[str]]) -> None:
        """`known` has the columns to read, each with the categories that the model was fitted on."""
        self._id = contract.id
        names = dict.fromkeys([*filter(None, [contract.id]), *known])
        self._columns = [(name, fold(name), _Column(name, contract, known.get(name, ()))) for name in names]

    def typed(self, row: Mapping[str, Any]) -> dict[str, Any] | None:
        """Floats, text and datetimes, with the id if the row has it. None if the row is not plain."""
        cells = {fold(str(name)): cell for name, cell in row.items()}
        if len(cells) < len(row) or not _SCALARS.issuperset(map(type, cells.values())):
            return None
        try:
            return {
                name: column.typed(cells[folded])
                for name, folded, column in self._columns
                if folded in cells or name != self._id
            }
        except (KeyError, ValueError, OverflowError):
            return None

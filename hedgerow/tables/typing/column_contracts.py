"""Decides each column's contract: by its role, else as declared, else as remembered, else by its values."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.schemas.contract import ColumnContract, Contract
from hedgerow.schemas.data_spec import ColumnSpec, ColumnType, DataSpec
from hedgerow.schemas.findings import Finding
from hedgerow.tables.names import fold
from hedgerow.tables.typing.categories import parse_booleans
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.clocks import parse_times
from hedgerow.tables.typing.columns import dates_of, numbers_of
from hedgerow.tables.typing.dates import formats_that_fit, from_day_numbers, in_both_widths, parse_dates
from hedgerow.tables.typing.infer import holds_durations, infer_task, infer_type, is_empty, numbers_things
from hedgerow.tables.typing.numbers import has_fractions
from hedgerow.tables.typing.roles import KEYS, Roles
from hedgerow.tables.typing.suspicions import doubts, mixed_currencies, short_years, suspicions

_MONTHS = "%Y%m"
_ROLE_TYPES: dict[str | None, ColumnType] = {
    "id": "text",
    "weight": "number",
    "exposure": "number",
    "time": "date",
    "as_of": "date",
    "part": "category",
}


@dataclass(frozen=True)
class Decider:
    """For one column, so that columns can be decided side by side and their findings keep their order."""

    data: DataSpec
    roles: Roles
    remembered: Contract | None
    where: str
    findings: list[Finding] = field(default_factory=list)

    def is_lenient(self, name: str) -> bool:
        """Whether the column is ignored, and so can neither stop a run nor quarantine a row."""
        return name in self.roles.ignored and self.roles.of(name) is None

    def missing(self, name: str) -> tuple[str, ...]:
        shared = () if name in self.data.derive else self.data.missing
        return (*shared, *self.roles.declared.get(name, ColumnSpec()).missing)

    def contract(self, name: str, cells: Cells) -> ColumnContract:
        declared = self.roles.declared.get(name, ColumnSpec())
        if self.roles.of(name) == "exposure":
            # In the contract itself, since rows to score need one too.
            least = "0" if (declared.min or "-").startswith("-") else declared.min
            declared = declared.model_copy(update={"nullable": False, "min": least})
        before = self._before(name)
        if self.roles.dating(name) == "time" and declared.type is None and declared.format is None:
            declared = declared.model_copy(update=_periods(cells, before))
        kind = self._required_type(name, cells, declared) or declared.type or _implied_type(declared)
        recalled = kind is None and before is not None
        if kind is None and (before.empty if before else is_empty(cells)):
            self._report_empty(name, cells)
            return ColumnContract(type="text", empty=True, nullable=declared.nullable)
        if kind is None and before is not None:
            kind = before.type
        elif kind is None:
            kind = infer_type(cells)
            if kind in ("category", "text") and not self.is_lenient(name):
                self.findings.extend(doubts(cells, name, declared.missing))
            if kind == "number" and self._may_be_a_series(name) and numbers_things(cells, name):
                kind = "category"
        column = ColumnContract.model_validate(declared.model_dump() | {"type": kind})
        if (
            kind == "number"
            and declared.type is None
            and name not in (*self.roles.ignored, *self.roles.named.values())
        ):
            self.findings.extend(suspicions(cells, name))
        if declared.type == "date" and column.format is None:
            counted = cells.rows(~np.isnat(from_day_numbers(cells.numbers.values)))
            has_them = (
                counted > 1 or 2 * counted > cells.rows(cells.filled) or bool(before and before.day_numbers)
            )
            column = column.model_copy(update={"day_numbers": has_them})
        if kind == "date" and column.format is None:
            formats = formats_that_fit(cells)
            if (
                before is not None
                and before.format is not None
                and (set(in_both_widths(before.format)) & set(formats) or formats == [None])
            ):
                formats = [before.format]
            if len(formats) > 1 and self.is_lenient(name):
                return ColumnContract(type="text")
            column = column.model_copy(update={"format": self._only_format(name, cells, formats)})
        if kind == "date" and not self.is_lenient(name):
            self.findings.extend(short_years(cells, name, column.format))
        if kind == "number":
            duration = holds_durations(cells) or bool(before and before.duration)
            percent = 2 * cells.rows(cells.numbers.percent) > cells.rows(cells.numbers.read)
            column = column.model_copy(update={"percent": percent, "duration": duration})
            self.findings.extend(() if self.is_lenient(name) else mixed_currencies(cells, name))
        if kind in ("category", "text") and self.roles.of(name) is None:
            words = (
                before.words
                if recalled and before
                else 2 * cells.rows(cells.numbers.read) < cells.rows(cells.filled)
            )
            column = column.model_copy(update={"words": words})
        if (recalled or self.roles.dating(name)) and (stranger := _stranger(cells, column)):
            if self.is_lenient(name):
                return ColumnContract(type="text")
            raise InputError(self._changed(name, column, stranger, recalled))
        if (
            column.monotone
            and kind not in ("number", "date", "time", "boolean")
            and not self.is_lenient(name)
        ):
            raise InputError(
                f'data.columns.{name}.monotone needs numbers, but "{name}" is read as {kind}. Set its type.'
            )
        return column

    def _may_be_a_series(self, name: str) -> bool:
        """Under a split by time, each value of a category can get a trend of its own, and a number's not."""
        expressions = fold(" ".join([*self.data.derive.values(), self.data.where or ""]))
        is_spoken_of = name in (*self.roles.declared, *self.roles.ignored) or fold(name) in expressions
        return "time" in self.roles.named and not is_spoken_of

    def _before(self, name: str) -> ColumnContract | None:
        """The remembered contract, unless it came from a role that the column no longer has."""
        if self.remembered is None:
            return None
        was = next((role for role in KEYS if getattr(self.remembered, role) == name), None)
        return self.remembered.columns.get(name) if was in (None, self.roles.of(name)) else None

    def _required_type(self, name: str, cells: Cells, declared: ColumnSpec) -> ColumnType | None:
        role = self.roles.dating(name) or self.roles.of(name)
        if role == "target":
            return self._target_type(name, cells, declared)
        if role == "time" and declared.type == "number":
            if has_fractions(cells.numbers.values[cells.numbers.read]):
                raise InputError(
                    f'{self.where}: split.time needs dates or whole periods, but "{name}" holds fractions. '
                    "Number the periods in a column under data.derive, and name that."
                )
            return "number"
        if role == "group":
            return declared.type or "category"
        if role in ("weight", "exposure", "time", "as_of") and declared.type not in (None, _ROLE_TYPES[role]):
            raise InputError(
                f'{KEYS[role]} needs a {_ROLE_TYPES[role]}, but data.columns declares "{name}" as '
                f"{declared.type}. Change one of them."
            )
        return _ROLE_TYPES.get(role)

    def _target_type(self, name: str, cells: Cells, declared: ColumnSpec) -> ColumnType:
        task = self.data.task
        if self.data.exposure is not None:
            if task == "classification" or self.data.positive is not None:
                raise InputError(
                    f'data.exposure needs a count or an amount, but "{name}" is declared to hold classes. '
                    "Remove data.task and data.positive, or use data.weight."
                )
            task = "regression"
        if task is None and (self.data.positive is not None or declared.values is not None):
            task = "classification"
        if task is None and declared.type is not None:
            task = "regression" if declared.type == "number" else "classification"
        if task is None and self.remembered is not None and self.remembered.target == name:
            task = self.remembered.task
        if task is None and (declared.min is not None or declared.max is not None):
            task = "regression"
        if (
            task is None
            and self.data.outcome
            and len(np.unique(cells.numbers.values[cells.numbers.read])) > 2
        ):
            task = "regression"  # A count is no class, however few values it takes.
        if task is None:
            task, findings = infer_task(cells, name)
            self.findings.extend(findings)
        amounts = ColumnContract(type="number", duration=holds_durations(cells))
        if task == "regression" and (stranger := _stranger(cells, amounts)):
            raise InputError(
                f'{self.where}: regression needs numbers, but the target "{name}" holds values such as '
                f'"{stranger}". Correct the source, or set data.task to classification.'
            )
        return "category" if task == "classification" else "number"

    def _only_format(self, name: str, cells: Cells, formats: list[str | None]) -> str | None:
        if len(formats) > 1:
            first, second = (parse_dates(cells.values, rival) for rival in formats[:2])
            differing = (first != second) & ~np.isnat(first)
            example = cells.example(differing if differing.any() else cells.filled)
            raise InputError(
                f'{self.where}: the dates in "{name}", such as "{example}", fit both "{formats[0]}" and '
                f'"{formats[1]}". Set data.columns.{name}.format to the right one.'
            )
        return formats[0]

    def _changed(self, name: str, column: ColumnContract, stranger: str, recalled: bool) -> str:
        if not recalled and (role := self.roles.dating(name)):
            wanted = "dates or whole periods" if role == "time" else "dates"
            return (
                f'{self.where}: {KEYS[role]} needs {wanted}, but "{name}" holds values such as "{stranger}". '
                f'If they are dates, set data.columns.{name}.format, as in "%d/%m/%Y" or "%Y"; for a '
                "spreadsheet's day numbers, set its type to date."
            )
        return (
            f'{self.where}: "{name}" was a {column.type} column in earlier runs, but now holds values such '
            f'as "{stranger}". Correct the source, set data.columns.{name}.type, or list it under '
            "data.ignore."
        )

    def _report_empty(self, name: str, cells: Cells) -> None:
        if self.is_lenient(name):
            return
        message = f'"{name}" has no values, so it is left out.'
        if not is_empty(cells):
            message = (
                f'"{name}" had no values when it was first read, so it is left out. It has some now: '
                f"set data.columns.{name}.type to use it."
            )
        self.findings.append(
            Finding(
                kind="empty_column",
                severity="info" if is_empty(cells) else "warning",
                columns=(name,),
                message=message,
            )
        )


def _periods(cells: Cells, before: ColumnContract | None) -> dict[str, str]:
    """What to declare of a `split.time` that is written in digits: 2024 is a period, and 202403 a month."""
    if before is not None and before.type == "date":
        return {"format": _MONTHS} if before.format == _MONTHS else {}
    if pa.types.is_temporal(cells.values.type) or _stranger(cells, ColumnContract(type="number")):
        return {}
    numbers = cells.numbers.values[cells.numbers.read]
    years, months = np.divmod(numbers, 100)
    if len(numbers) and ((years >= 1900) & (years < 2100) & (months >= 1) & (months <= 12)).all():
        return {"format": _MONTHS}
    as_dates = ColumnContract(type="date", format=formats_that_fit(cells)[0])
    return {"type": "number"} if _stranger(cells, as_dates) else {}


def _implied_type(declared: ColumnSpec) -> ColumnType | None:
    if declared.use:
        return "text"
    return "date" if declared.format is not None else "category" if declared.values is not None else None


def _stranger(cells: Cells, column: ColumnContract) -> str | None:
    """An example, if most of the values are not of the column's type."""
    if column.type == "number":
        read = ~np.isnan(numbers_of(cells, column))
    elif column.type == "date":
        read = ~np.isnat(dates_of(cells, column))
    elif column.type == "time":
        read = ~np.isnan(cells.seconds(parse_times))
    elif column.type == "boolean":
        read = np.logical_or(*parse_booleans(cells, digits=True))
    else:
        all_numbers = column.words and cells.numbers.read.any() and not cells.unread(cells.numbers.read).any()
        return cells.example(cells.numbers.read) if all_numbers else None
    unread = cells.unread(read)
    return cells.example(unread) if cells.rows(unread) > cells.rows(read) else None

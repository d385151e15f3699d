"""How a column is written, and how a later file departs from that."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.schemas.contract import BLANK_SPELLINGS, ColumnContract, Contract, Form
from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, Mask, as_text, mask, matching
from hedgerow.tables.reading.layout import UNITS
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.clocks import parse_durations
from hedgerow.tables.typing.numbers import one_currency
from hedgerow.text import quoted_list

Departure = tuple[str, Mask]
"""What is said of a column, with {} where the count goes, and the rows that it is true of."""

_SPELLED = {
    "%": "with %",
    "plain": "as plain numbers",
    "duration": "as durations",
    "zone": "with a time zone",
    "no zone": "without a time zone",
}
"""The marks that are not currencies."""
_ON_ZONES = "Times with a zone are moved to UTC, and others are taken as they stand."
_READ_AS = {
    "%": "Plain numbers are read as fractions, so that 0.05 is 5%.",
    "duration": "Plain numbers are read as seconds.",
    "zone": _ON_ZONES,
    "no zone": _ON_ZONES,
}
ZONE = r"\d:\d\d[\d:.]* ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_LOST_AS_NUMBER = r"^(0\d+|\d+\.\d*0|\d+E\d+)$"
_BLANK_SPELLING = f"(?i)^({'|'.join(BLANK_SPELLINGS)})$"


def marks_of(cells: Cells, column: ColumnContract) -> dict[str, Mask]:
    """The values under each mark of scale, currency or time zone."""
    kind, found = cells.values.type, {}
    if column.type == "date":
        zoned = matching(cells.values, ZONE) if kind == TEXT else cells.filled & bool(getattr(kind, "tz", ""))
        dated = matching(cells.values, r"[1-9]") if kind == TEXT else cells.filled
        found = {"zone": zoned, "no zone": dated & ~zoned}
    elif column.type == "number":
        numbers, found = cells.numbers, dict(sorted(cells.currencies.items()))
        if column.duration or pa.types.is_duration(kind):
            found["duration"] = ~np.isnan(cells.seconds(parse_durations))
        amounts = np.abs(numbers.values) > 0  # Zero is the same on any scale.
        found["%"] = numbers.percent & amounts
        found["plain"] = amounts & ~np.logical_or.reduce(list(found.values()))
    return {mark: values for mark, values in found.items() if values.any()}


def units_of(table: pa.Table, name: str) -> tuple[str, ...]:
    """What stands under a column's name in the rows of units."""
    faults = table["_fault"]
    if faults.null_count == len(faults):
        return ()
    units = as_text(table[name].filter(pc.equal(faults, UNITS)).combine_chunks()).drop_null().to_pylist()
    return tuple(sorted({unit.strip(" []()") for unit in units} - {""}))


def with_gaps(contract: Contract, rows: pd.DataFrame, among: Mask | None = None) -> Contract:
    """With what these typed rows, and no others, show of blanks and of categories that pandas would alter."""
    forms = {
        name: form.model_copy(update=_gaps(rows[name], slice(None) if among is None else among))
        for name, form in contract.forms.items()
        if name != contract.target and name in rows
    }
    return contract.model_copy(update={"forms": contract.forms | forms})


def changed_forms(contract: Contract, remembered: Contract | None) -> Iterator[Finding]:
    """For a training table, against the last run's and within itself."""
    for name, now in contract.forms.items():
        before = remembered.forms.get(name) if remembered else None
        if name not in contract.ignored and (said := (before and _changed(now, before)) or _mixed(now)):
            message = f'"{name}" {said} Check that its rows all mean the same, and that rows to score do.'
            yield Finding(kind="changed_form", severity="warning", columns=(name,), message=message)


def restored(
    column: pa.ChunkedArray, contract: Contract, name: str, is_frame: bool
) -> tuple[Cells, list[Departure]]:
    """A column to score, with the categories that pandas or a spreadsheet has altered put back."""
    form, found = contract.forms.get(name, Form()), []
    is_typed, lost = column.type != TEXT, [word for word in form.blank_words if word in BLANK_SPELLINGS]
    if is_frame and lost and column.null_count:
        said = f"is missing in {{}}, which pandas may have made of the category {quoted_list(lost)}. "
        said += "They are read as missing." if form.blanks else f'They are read as "{lost[0]}".'
        if form.blanks or len(lost) > 1:
            said += " To be sure, give the file's path, or read it with keep_default_na=False."
        found.append((said, column.is_null().to_numpy()))
        if not form.blanks:
            column = pa.chunked_array([as_text(column.combine_chunks()).fill_null(lost[0])])
    cells = Cells.of(column, contract.missing_in(name))
    if cells.listed and (spellings := contract.blank_spellings(name)):
        said = "has a word such as NA in {}, where the model knows only blanks. It is read as a blank."
        lowered = pa.array([word.lower() for word in spellings], TEXT)
        found.append((said, cells.by_row(mask(pc.is_in(pc.utf8_lower(cells.listed.text), lowered)))))
    if form.digits:
        short = matching(cells.text, rf"^\d{{1,{form.digits - 1}}}$")
        cells = replace(
            cells, values=pc.if_else(short, pc.utf8_lpad(cells.text, form.digits, "0"), cells.text)
        )
        said = f"has codes of under {form.digits} digits in {{}}. Their leading zeros are put back."
        found.append((said, cells.by_row(short)))
    elif form.padded and is_typed:
        said = "has numbers in {}, where the model knows codes such as 007 or 1.10. Read the column as text."
        found.append((said, cells.by_row(cells.filled)))
    return cells, found


def departures(
    cells: Cells, missing: Mask, column: ColumnContract, form: Form, units: Sequence[str]
) -> Iterator[Departure]:
    """How a column to score, with these rows `missing`, differs from the rows that were fitted on."""
    if not form.blanks:
        said = "is missing in {}, which it never was when the model was fitted."
        if form.blank_words:
            said += f" If the category {quoted_list(form.blank_words)} was saved as a blank, put it back."
        yield said, missing
    marks = marks_of(cells, column)
    for mark in _new_marks(marks, form):
        said = f"is written {_spelled([mark])} in {{}}, {_against([mark], form, 'when the model was fitted')}"
        yield said, cells.by_row(marks[mark])
    if form.units and (new := [unit for unit in units if unit not in form.units]):
        said = f"has {{}} in {quoted_list(new)}, but the model was fitted on {quoted_list(form.units)}."
        yield f"{said} Nothing is converted.", ~missing


def foreign(cells: Cells, form: Form) -> Mask:
    """The values in a currency that cannot be the model's."""
    found = np.zeros(len(cells.values), bool)
    if _currencies(form.marks):
        for name in other_currencies(cells.currencies, form):
            found |= cells.currencies[name]
    return found


def other_currencies(marks: Collection[str], before: Form) -> list[str]:
    """Those that cannot be the one that a column was written in, if it named one."""
    known = _currencies(before.marks)
    return [name for name in _currencies(marks) if known and not any(one_currency({name, k}) for k in known)]


def _gaps(column: pd.Series, among: Mask | slice) -> dict[str, object]:
    if column.dtype != "category":
        return {"blanks": bool(np.asarray(column.array.isna())[among].any())}
    categories = column.cat.categories
    counts = np.bincount(column.cat.codes.to_numpy()[among].astype(np.intp) + 1, None, len(categories) + 1)
    blanks, counts = bool(counts[0]), counts[1:]
    names, counts = pa.array(categories, TEXT).filter(counts > 0), counts[counts > 0]
    spellings = np.flatnonzero(matching(names, _BLANK_SPELLING))
    padded = bool(matching(names, _LOST_AS_NUMBER).any())
    codes = names.filter(matching(names, r"^\d+$")) if padded else names[:0]
    widths = pc.utf8_length(codes).unique().to_pylist() if matching(codes, r"^0\d").any() else []
    return {
        "blanks": blanks,
        "blank_words": tuple(
            names.take(spellings[np.argsort(-counts[spellings], kind="stable")]).to_pylist()
        ),
        "padded": padded,
        "digits": widths[0] if len(widths) == 1 else None,
    }


def _currencies(marks: Collection[str]) -> list[str]:
    return [mark for mark in marks if mark not in _SPELLED]


def _new_marks(marks: Collection[str], before: Form) -> list[str]:
    """An amount that has lost its currency, or spells it otherwise, is the same amount."""
    known = _currencies(before.marks)
    return [
        mark
        for mark in marks
        if before.marks
        and mark not in before.marks
        and not any(mark == "plain" or (mark not in _SPELLED and one_currency({mark, one})) for one in known)
    ]


def _spelled(marks: Sequence[str]) -> str:
    return " and ".join(_SPELLED.get(mark, f"with {mark}") for mark in marks)


def _against(new: Sequence[str], before: Form, when: str) -> str:
    meaning = next((_READ_AS[mark] for mark in (*before.marks, *new) if mark in _READ_AS), None)
    return f"but was written {_spelled(before.marks)} {when}. {meaning or 'Nothing is converted.'}"


def _changed(now: Form, before: Form) -> str | None:
    if new := _new_marks(now.marks, before):
        return f"is now written {_spelled(new)}, {_against(new, before, 'in earlier runs')}"
    if before.units and set(now.units) - set(before.units):
        return f"is now in {quoted_list(now.units)}, but was in {quoted_list(before.units)}."
    if before.blank_words and now.blanks and not before.blanks:
        return (
            f"now has blanks. It had none before, but had the category {quoted_list(before.blank_words)}, "
            "which pandas saves as a blank."
        )
    if before.blanks and now.blank_words and not before.blank_words:
        return f"now has the category {quoted_list(now.blank_words)}, where earlier runs had only blanks."
    if (before.digits and now.digits != before.digits) or (before.padded and not now.padded):
        return "had codes such as 007 or 1.10, and some may have lost their zeros, as in a spreadsheet."
    return None


def _mixed(form: Form) -> str | None:
    if len(form.units) > 1:
        return f"is in {quoted_list(form.units)} in different files. Nothing is converted."
    for pair in (("zone", "no zone"), ("duration", "plain")):
        if set(pair) <= set(form.marks):
            return f"is written both {_spelled(pair)}. {_READ_AS[pair[0]]}"
    return None

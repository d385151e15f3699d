"""Writes a first spec for a table: its names and types, and nothing else that is learned from its rows."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow.schemas.audit import Proposal
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.data_spec import DataSpec, ReadOptions
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.names import RESERVED, resolve
from hedgerow.tables.quarantine import ON_FIELDS
from hedgerow.tables.reading.fingerprint import is_url
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.typing.cells import Cells
from hedgerow.tables.typing.dates import formats_that_fit
from hedgerow.tables.typing.infer import infer_task, infer_type, is_empty, numbers_things
from hedgerow.tables.typing.suspicions import doubts, suspicions
from hedgerow.tables.validate import validate
from hedgerow.text import redact_url, yaml_text

Propose = Callable[[pd.DataFrame, Contract], Sequence[Proposal]]

_TEMPLATE = """\
# A hedgerow spec. `hedgerow check` shows how the table is read, and `hedgerow run` trains a model.
data:
  source: {source}
  {read}
  target: {target}
  task: {task}  # {other_task}
  # positive: LABEL     # of two classes, the one of interest; by default 1, true, yes or the rarer
  # {id}
  # ignore: [COLUMN]    # never features: list whatever is not known when the prediction is made
  # missing: ["?"]      # further spellings of a missing value
  # Types are number, category, boolean, date and text, which is a feature only with `use: words`.
  # A row that breaks a rule is quarantined: {{type: number, min: 0, max: 120, nullable: false}}
  columns:{columns}
# split:
#   {group}
#   {time}
# search:
#   effort: quick       # or standard, thorough
"""
_SPACES_IN_PROSE = 2
"""On average. Ids and most names have fewer."""
_READ_HINT = '# read: {decimal: ","}  # also encoding, separator, sheet, header_row and names'
_ROLE_HINTS = {
    "id": "id: COLUMN          # names each row for good, so that an edited row keeps its part",
    "group": "group: COLUMN       # rows that share a value, such as a customer's, stay in one part",
    "time": "time: COLUMN        # the latest rows are the test set",
}


def starter_spec(file: str, target: str, spec_path: Path, propose: Propose | None = None, **read: Any) -> str:
    """The YAML of a spec to be saved at `spec_path`, for a `file` named from the current folder.

    `read` holds the settings of `data.read` without which the file cannot be opened.
    """
    data = DataSpec(source=file, target=target, read=ReadOptions.model_validate(read))
    frame = read_source(data, Path()).frame
    faults = frame["_fault"]
    if faults.notna().all():
        if len(frame):
            raise InputError(f"{redact_url(file)}: no row is valid ({faults[0][:120]}). {ON_FIELDS}")
        raise InputError(f"{redact_url(file)}: has no rows below its header. Check the export.")
    frame = frame[faults.isna()]
    names = [name for name in frame.columns if name not in RESERVED]
    target = resolve(target, names, "The target", redact_url(file))

    def cells(name: str) -> Cells:
        return Cells.of(pa.table({name: frame[name]})[name])

    task, close_call = infer_task(cells(target), target)
    other = "regression" if task == "classification" else "classification"
    lines = [_column_line(name, cells(name)) for name in names if name != target]
    hints = dict(_ROLE_HINTS)
    if propose:
        dates = (
            name
            for name in names
            if name != target and not is_empty(cells(name)) and infer_type(cells(name)) == "date"
        )
        # Either reading of an ambiguous date shows that it is one.
        columns = {
            name: {"format": fit[0]} for name in dates if len(fit := formats_that_fit(cells(name))) > 1
        }
        spec = TableSpec.model_validate({"data": {"target": target, "read": read, "columns": columns}})
        with suppress(InputError):  # `check` names the fault, once there is a spec in which to mend it.
            table = validate(frame, spec, None)
            for one in propose(table.rows, table.contract):
                role = one.key.partition(".")[2]
                hints[role] = f"{role}: {yaml_text(one.column)}  # proposed: it {one.why}"
    return _TEMPLATE.format(
        **hints,
        source=spelled_source(file, spec_path),
        read=f"read: {spelled_read(read)}" if read else _READ_HINT,
        target=yaml_text(target),
        task=task,
        other_task=f"a close call: it may be {other}" if close_call else f"or {other}",
        columns=("" if any(line[0] != "#" for line in lines) else " {}")
        + "".join(f"\n    {line}" for line in lines),
    )


def spelled_source(file: str, spec_path: Path) -> str:
    return yaml_text(redact_url(file) if is_url(file) else _relative(file, spec_path))


def spelled_read(read: dict[str, Any]) -> str:
    return "{" + ", ".join(f"{key}: {_setting(value)}" for key, value in read.items()) + "}"


def _relative(file: str, spec_path: Path) -> str:
    path = Path(os.path.expanduser(file.removeprefix("file://")))
    if path.is_absolute() and not path.is_relative_to(spec_path.parent):
        return file
    return Path(os.path.relpath(path.parent.resolve() / path.name, spec_path.parent.resolve())).as_posix()


def _column_line(name: str, cells: Cells) -> str:
    if is_empty(cells):
        return f"# {yaml_text(name)}: has no values"
    kind = infer_type(cells)
    if kind == "number" and numbers_things(cells, name):
        return f"{yaml_text(name)}: {{type: category}}  # its numbers seem to be labels"
    line = f"{yaml_text(name)}: {{type: {kind}}}"
    doubted = suspicions(cells, name) if kind == "number" else doubts(cells, name)
    if kind in ("category", "text", "number") and any(doubted):
        return f"# {line}  # in doubt: `hedgerow check` says why"  # Declaring it would silence that.
    if kind == "text" and pc.mean(pc.count_substring(cells.text, " ")).as_py() >= _SPACES_IN_PROSE:
        return f"{line}  # to learn from its words: {{type: text, use: words}}"
    if kind == "date" and len(formats := formats_that_fit(cells)) > 1:
        return f'{line}  # ambiguous: add format: "{formats[0]}" or format: "{formats[1]}"'
    return line


def _setting(value: str | int | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_text, value))}]"
    return yaml_text(value) if isinstance(value, str) else str(value)

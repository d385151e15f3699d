"""Reads JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hedgerow.errors import InputError
from hedgerow.tables.arrow_types import TEXT, from_objects
from hedgerow.tables.names import name_columns
from hedgerow.tables.reading.layout import Request


def read_json_lines(blocks: Iterator[str], where: str, request: Request) -> Iterator[pa.Table]:
    """A table for each block. A key that a line lacks is a missing value."""
    for number, block in enumerate(blocks):
        lines = [line for line in block.split("\n") if line.strip()]
        parsed = list(map(_object, lines))
        records = [record or {} for record in parsed]
        if number == 0 and not any(records):
            raise InputError(
                f'{where}: is not JSON Lines. Write one object on each line, as in {{"age": 40}}.'
            )
        keys = list(dict.fromkeys(key for record in records for key in record))
        columns = {
            name: from_objects([record.get(keys[at]) for record in records])
            for at, name in name_columns(keys, where, request.only).items()
        }
        faults = [
            f"not a JSON object: {line}" if record is None else None
            for line, record in zip(lines, parsed, strict=True)
        ]
        yield pa.table({**columns, "_fault": pa.array(faults, TEXT)})


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None

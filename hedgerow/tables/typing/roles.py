"""Matches the names in the spec, and those remembered, to the columns of today's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hedgerow.errors import InputError
from hedgerow.schemas.contract import RISING, ROW_ORDER, RUNS, Contract
from hedgerow.schemas.data_spec import ColumnSpec
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.key_names import naming
from hedgerow.tables.names import find, fold, resolve
from hedgerow.tables.typing.dates import check_format
from hedgerow.text import quoted_list

KEYS = {
    "target": "data.target",
    "id": "data.id",
    "weight": "data.weight",
    "exposure": "data.exposure",
    "group": "split.group",
    "time": "split.time",
    "part": "split.column",
    "as_of": "data.as_of",
}
"""The spec's key for each role in the contract."""
_MAY_SHARE_A_DATE = {"time", "group", "as_of"}


@dataclass(frozen=True)
class Roles:
    named: dict[str, str]
    """The column of each role that the spec gives."""
    ignored: tuple[str, ...]
    declared: dict[str, ColumnSpec]
    group_by: tuple[str, ...] = ()
    """The columns of `split.group`, where it is a list."""

    def of(self, column: str) -> str | None:
        return next((role for role, name in self.named.items() if name == column), None)

    def dating(self, column: str) -> str | None:
        """The role, if any, that needs this column to say when a row happened."""
        return next((role for role in ("as_of", "time") if self.named.get(role) == column), None)


def remembered_spellings(header: Sequence[str], remembered: Contract | None) -> list[str]:
    known = {fold(name): name for name in remembered.columns} if remembered else {}
    return [known.get(fold(name), name) for name in header]


def name_roles(columns: Sequence[str], spec: TableSpec, where: str) -> dict[str, str]:
    data, split = spec.data, spec.split
    names = (
        data.target,
        data.id,
        data.weight,
        data.exposure,
        split.group if isinstance(split.group, str) else None,
        split.time,
        split.column,
        data.as_of,
    )
    given = dict(zip(KEYS, names, strict=True))
    named = {
        role: name if (role, name) == ("time", ROW_ORDER) else resolve(name, columns, KEYS[role], where)
        for role, name in given.items()
        if name is not None
    }
    _refuse_shared_roles(named)
    return named


def find_roles(columns: Sequence[str], spec: TableSpec, remembered: Contract | None, where: str) -> Roles:
    data, named = spec.data, name_roles(columns, spec, where)
    # A column that has vanished may still be ignored: that is how the user lets it go.
    known = dict.fromkeys([*columns, *((*remembered.columns, *remembered.ignored) if remembered else ())])
    ignored = tuple(
        dict.fromkeys(
            find(name, columns) or resolve(name, known, "data.ignore", where) for name in data.ignore
        )
    )
    if named["target"] in ignored:
        raise InputError(f'data.ignore lists the target, "{named["target"]}". Remove it from the list.')
    if spec.benchmark is not None:
        benchmark = resolve(spec.benchmark, columns, "evaluate.benchmark", where)
        if benchmark == named["target"] or find(benchmark, data.features or ()):
            key = KEYS["target"] if benchmark == named["target"] else "data.features"
            raise InputError(f'evaluate.benchmark and {key} both name "{benchmark}". Remove one of them.')
        ignored = tuple(dict.fromkeys([*ignored, benchmark]))
    declared: dict[str, ColumnSpec] = {}
    for name, column in data.columns.items():
        found = find(name, columns) or resolve(name, known, "data.columns", where)
        if found in declared:
            raise InputError(f'data.columns lists "{found}" twice, in two spellings. Keep one.')
        if column.format is not None:
            check_format(column.format, f"data.columns.{name}.format")
        declared[found] = column
    several = spec.split.group if isinstance(spec.split.group, tuple) else ()
    group_by = tuple(
        name if name in RUNS else resolve(name, columns, "split.group", where) for name in several
    )
    if named["target"] in group_by:
        raise InputError(f'split.group lists the target, "{named["target"]}". Remove it from the list.')
    for name in set(group_by) - {*named.values(), *declared}:
        if naming(name) and RISING not in group_by:  # Digits that name something are no amount.
            declared[name] = ColumnSpec(type="category")
    return Roles(named, ignored, declared, group_by)


def refuse_vanished(
    columns: Sequence[str],
    files: Sequence[dict[str, Any]],
    roles: Roles,
    remembered: Contract | None,
    where: str,
) -> None:
    """Refuses a table that has lost a column since the last run, or from one of its files to the next."""
    let_go = {fold(name) for name in roles.ignored} - {fold(name) for name in roles.named.values()}
    present = set(columns)
    gone = [
        name
        for name in (remembered.columns if remembered else ())
        if name not in present and fold(name) not in let_go
    ]
    if remembered and gone:
        new = [name for name in columns if name not in remembered.columns]
        renamed = f" New in this table: {quoted_list(new)}." if new else ""
        raise InputError(
            f"{where}: no longer has {quoted_list(gone)}, which earlier runs had.{renamed} "
            "Restore what is missing, or list it under data.ignore to go on without it."
        )
    unseen = set(files[0]["lacks"])
    for file in files[1:]:
        if gone := [name for name in file["lacks"] if name not in unseen and fold(name) not in let_go]:
            raise InputError(
                f"{file['name']}: lacks {quoted_list(gone)}, which the files before it have. "
                "Restore what is missing, or list it under data.ignore to go on without it."
            )
        unseen &= set(file["lacks"])


def _refuse_shared_roles(named: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for role, name in named.items():
        other = first.setdefault(name, role)
        if other != role and not ({other, role} == {"id", "group"} or {other, role} <= _MAY_SHARE_A_DATE):
            raise InputError(f'{KEYS[other]} and {KEYS[role]} both name "{name}". Give each its own column.')

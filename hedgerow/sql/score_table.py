"""Writes a batch of scores to a table that hedgerow made, in one transaction."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from hedgerow.errors import InputError
from hedgerow.sql.database import writing
from hedgerow.text import quoted_list

RUN, SCORED_AT, BATCH, BATCH_ROW = OWN_COLUMNS = ("run", "scored_at", "batch", "batch_row")
_LONGEST_NAME = 63
"""In bytes. PostgreSQL cuts a longer one short."""
_ROWS_AT_ONCE = 10_000
_ELSEWHERE = "Nothing was changed. Give another table's name, and hedgerow will make it."


@dataclass(frozen=True)
class ScoreTable:
    name: str
    """As in scores or marketing.scores."""
    url_env: str
    folder: Path
    """Where the path of a database that is a file starts."""

    def __str__(self) -> str:
        return f'the table "{self.name}" of the database in {self.url_env}'

    def replace(self, batch: str, run: str, schema: pa.Schema, scores: Iterable[pa.RecordBatch]) -> int:
        """Puts the scores in place of that batch's earlier rows, and gives how many those were."""
        table = self._table(schema)
        shared = {RUN: run, BATCH: batch, SCORED_AT: datetime.now(UTC).replace(microsecond=0, tzinfo=None)}
        with writing(self.url_env, self.folder) as connection:
            is_new = not sa.inspect(connection).has_table(table.name, table.schema)
            if is_new:
                table.create(connection)
            else:
                self._refuse_foreign(connection, table)
            try:
                replaced, done = connection.execute(table.delete().where(table.c[BATCH] == batch)).rowcount, 0
                for chunk in scores:
                    keyed = pa.table(chunk.columns, [f"c{at}" for at in range(len(schema))])
                    for start in range(0, len(keyed), _ROWS_AT_ONCE):
                        rows = enumerate(keyed.slice(start, _ROWS_AT_ONCE).to_pylist(), done + start + 1)
                        own = [row | shared | {BATCH_ROW: number} for number, row in rows]
                        connection.execute(table.insert(), own)
                    done += len(keyed)
                connection.commit()
            except BaseException:
                if is_new:  # MariaDB commits a new table whatever the transaction does.
                    with suppress(SQLAlchemyError):
                        connection.rollback()
                        _drop_if_empty(connection, table)
                raise
        return replaced

    def _table(self, schema: pa.Schema) -> sa.Table:
        *home, name = parts = self.name.split(".")
        if len(parts) > 2 or not all(parts):
            raise InputError(f'"{self.name}" is not a table\'s name. Write it as in scores or crm.scores.')
        names = [*schema.names, *OWN_COLUMNS]
        if long := [one for one in (*parts, *names) if len(one.encode()) > _LONGEST_NAME]:
            raise InputError(f"{quoted_list(long)} is too long a name for a database. Shorten it.")
        folded = [one.casefold() for one in names]
        if twice := [one for one in schema.names if folded.count(one.casefold()) > 1]:
            raise InputError(
                f"A table of scores would have two columns named {quoted_list(twice)}. Rename one."
            )
        columns = (
            sa.Column(field.name, _sql_type(field.type), key=f"c{at}", quote=True)
            for at, field in enumerate(schema)
        )
        return sa.Table(
            name,
            sa.MetaData(),
            *columns,
            sa.Column(RUN, sa.String(40), nullable=False),
            sa.Column(SCORED_AT, sa.DateTime, nullable=False),
            sa.Column(BATCH, sa.String(160), nullable=False),
            sa.Column(BATCH_ROW, sa.BigInteger, nullable=False),
            # It also finds a batch's rows quickly, and stops two writers from each adding the same one.
            sa.UniqueConstraint(BATCH, BATCH_ROW, name=_mark(name)),
            schema=next(iter(home), None),
            quote=True,
            quote_schema=True,
            implicit_returning=False,
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
        )

    def _refuse_foreign(self, connection: sa.Connection, table: sa.Table) -> None:
        found = sa.inspect(connection)
        marks = [one["name"] for one in found.get_unique_constraints(table.name, table.schema)]
        if _mark(table.name) not in marks:
            raise InputError(f"hedgerow did not make {self}, so it does not write there. {_ELSEWHERE}")
        theirs = [column["name"] for column in found.get_columns(table.name, table.schema)]
        ours = [str(column.name) for column in table.columns]
        differences = {"has": set(theirs) - set(ours), "lacks": set(ours) - set(theirs)}
        if said := [f"{verb} {quoted_list(sorted(names))}" for verb, names in differences.items() if names]:
            raise InputError(f"These scores do not fit {self}, which {' and '.join(said)}. {_ELSEWHERE}")


def _mark(name: str) -> str:
    """The name of the constraint by which hedgerow knows a table as its own. A copy of the table lacks it."""
    return f"hedgerow_{hashlib.sha256(name.casefold().encode()).hexdigest()[:16]}"


def _drop_if_empty(connection: sa.Connection, table: sa.Table) -> None:
    if connection.execute(sa.select(table.c[BATCH]).limit(1)).first() is None:
        table.drop(connection)
        connection.commit()


def _sql_type(kind: pa.DataType) -> sa.types.TypeEngine:  # type: ignore[type-arg]
    types = (
        (pa.types.is_boolean, sa.Boolean),
        (pa.types.is_integer, sa.BigInteger),
        (pa.types.is_floating, sa.Double),
        (pa.types.is_date, sa.Date),
        (pa.types.is_timestamp, sa.DateTime),
    )
    return next((sql() for fits, sql in types if fits(kind)), sa.Text())

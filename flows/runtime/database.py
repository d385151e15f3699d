"""Creates and upgrades the SQLite database of hedgerow's own Prefect servers."""

import asyncio
import sqlite3
import zlib
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

import prefect
from filelock import FileLock
from prefect.server.database import provide_database_interface

# Kept in SQLite's own version field, to save loading a hundred migrations when none is due.
VERSION = zlib.crc32(prefect.__version__.encode()) >> 1


def migrate(database: Path, must_finish: AbstractContextManager[object]) -> None:
    """Brings the database up to this version of Prefect, one process at a time."""
    with FileLock(database.with_suffix(".lock")):
        version = _pragma(database, "user_version")
        if version == (0,):
            # A first start that was killed leaves half a schema, and a memo that would skip block types.
            for stale in [*database.parent.glob(f"{database.name}*"), database.with_name("memo_store.toml")]:
                stale.unlink(missing_ok=True)
        if version != (VERSION,):
            with nullcontext() if version == (0,) else must_finish:
                asyncio.run(provide_database_interface().create_db())
                _pragma(database, f"user_version = {VERSION}")


def _pragma(database: Path, statement: str) -> object:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(f"pragma {statement}").fetchone()

"""Creates and upgrades the SQLite database of hedgerow's own Prefect servers."""

import asyncio
import sqlite3
import warnings
import zlib
from contextlib import AbstractContextManager, closing
from pathlib import Path

import prefect
from filelock import FileLock
from prefect.server.database import provide_database_interface

# Kept in SQLite's own version field, to save loading a hundred migrations when none is due.
VERSION = zlib.crc32(prefect.__version__.encode()) >> 1


def migrate(database: Path, must_finish: AbstractContextManager[object]) -> None:
    """Brings the database up to this version of Prefect, one process at a time."""
    with FileLock(database.with_suffix(".lock")):
        if not database.exists():
            _create(database)
        if _pragma(database, "user_version") != (VERSION,):
            with must_finish:
                asyncio.run(provide_database_interface().create_db())
                _pragma(database, f"user_version = {VERSION}")


def _pragma(database: Path, statement: str) -> object:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(f"pragma {statement}").fetchone()


def _create(database: Path) -> None:
    """Runs Prefect's migrations in memory, so that a first start that is killed leaves no half schema.

    It also takes under half the time of Prefect's own way, which hands 30,000 statements to another thread.
    """
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory
    from prefect.server.database.alembic_commands import alembic_config
    from sqlalchemy import create_engine

    prefect_database = provide_database_interface()
    scripts = ScriptDirectory.from_config(alembic_config())
    scripts.version_locations = [str(prefect_database.orm.versions_dir)]
    steps = [
        MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in scripts.walk_revisions()
    ]
    # The journal of a deleted database would corrupt this one, and its memo would skip block types.
    for stale in [*database.parent.glob(f"{database.name}-*"), database.with_name("memo_store.toml")]:
        stale.unlink(missing_ok=True)
    draft = database.with_name(f"{database.name}-draft")
    with create_engine("sqlite://", isolation_level="AUTOCOMMIT").connect() as connection:
        options = {"fn": lambda *_: steps[::-1], "target_metadata": prefect_database.Base.metadata}
        context = MigrationContext.configure(connection, opts=options)
        with Operations.context(context), warnings.catch_warnings(action="ignore"):
            context.run_migrations()
        connection.exec_driver_sql(f"pragma user_version = {VERSION}")
        connection.exec_driver_sql("vacuum into ?", (str(draft),))
    _pragma(draft, "journal_mode = wal")
    draft.replace(database)

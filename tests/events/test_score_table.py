"""Scores in a table of each kind of database."""

import secrets
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa

from hedgerow.errors import InputError
from hedgerow.sql.score_table import ScoreTable

SCORES = pa.table(
    {'who"; --': ["a'", "é😀", None], "probability_50% (x)": [0.1, None, 1 / 3], "n": [1, 2, 2**40]}
)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request, tmp_path, monkeypatch):
    is_a_file = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/new.db" if is_a_file else request.getfixturevalue(f"{request.param}_url")
    monkeypatch.setenv("SCORES", url)
    return sa.create_engine(url.replace("mariadb://", "mariadb+pymysql://"), poolclass=sa.NullPool)


def write(name, batch, run="0001", scores=SCORES, chunks=None):
    return ScoreTable(name, "SCORES", Path()).replace(
        batch, run, scores.schema, chunks or scores.to_batches()
    )


def read(database, name):
    with database.connect() as connection:
        query = sa.select(sa.text("*")).select_from(sa.table(sa.quoted_name(name, True)))
        return pd.read_sql(query, connection)


def failing():
    yield from SCORES.to_batches()
    raise KeyboardInterrupt


def test_a_batch_replaces_its_own_rows_or_changes_nothing(database):
    name = f'My "scores" {secrets.token_hex(3)}'
    with pytest.raises(KeyboardInterrupt):
        write(name, "monday", chunks=failing())
    assert not sa.inspect(database).has_table(name)

    assert [write(name, "monday"), write(name, "tuesday"), write(name, "monday", "0002", SCORES[:2])] == [
        0,
        0,
        3,
    ]
    before = read(database, name)
    assert before.groupby(["batch", "run"]).size().to_dict() == {
        ("monday", "0002"): 2,
        ("tuesday", "0001"): 3,
    }
    tuesday = before[before["batch"] == "tuesday"].sort_values("batch_row", ignore_index=True)
    pd.testing.assert_frame_equal(tuesday[SCORES.column_names], SCORES.to_pandas(), check_exact=True)

    with pytest.raises(KeyboardInterrupt):
        write(name, "monday", chunks=failing())
    with pytest.raises(InputError, match='has "n"'):
        write(name, "monday", scores=SCORES.drop_columns("n"))
    pd.testing.assert_frame_equal(read(database, name), before)


def test_a_table_that_hedgerow_did_not_make_is_left_alone_even_with_the_same_columns(database):
    ours, theirs = f"ours_{secrets.token_hex(3)}", f"theirs_{secrets.token_hex(3)}"
    write(ours, "monday")
    with database.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE {theirs} AS SELECT * FROM {ours}")
    with pytest.raises(InputError, match="did not make"):
        write(theirs, "monday", scores=SCORES[:1])
    assert len(read(database, theirs)) == 3

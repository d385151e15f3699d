"""A table that a run could not hold is refused before it is read to its end."""

import re
import resource

import pandas as pd
import psutil
import pytest
from pipelines import command_here, loans, write_spec

from hedgerow.tables.reading import files, room

ROWS = 20_000


@pytest.fixture
def small_machine(monkeypatch):
    """With room for a quarter of the rows. Gives the blocks that have been read."""
    read, checked = [], files._checked
    monkeypatch.setattr(files, "_checked", lambda block: read.append(block) or checked(block))
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 2**15)
    monkeypatch.setattr(room, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(room, "memory", lambda: room._BYTES_TO_START + 90 * ROWS)
    return read


@pytest.mark.parametrize("name", ["loans.csv", "loans.csv.gz", "loans.parquet"])
def test_a_table_past_the_memory_is_refused_and_the_advised_rows_run(tmp_path, small_machine, name):
    table, spec = loans(ROWS), write_spec(tmp_path, data={"source": name})
    save = pd.DataFrame.to_parquet if "parquet" in name else pd.DataFrame.to_csv
    save(table, tmp_path / name, index=False)
    done = command_here("run", spec)
    assert done.returncode == 2 and "of 7 columns" in done.stderr and "there are 0.6 GiB here" in done.stderr
    size, advised = (int(n.replace(",", "")) for n in re.findall(r"([\d,]+) rows", done.stderr))
    assert advised < size <= ROWS
    if name == "loans.csv":
        assert sum(len(block.table) for block in small_machine) < advised
    save(table[:advised], tmp_path / name, index=False)
    assert command_here("run", spec).returncode == 0


def test_long_texts_count_by_their_length(tmp_path, small_machine):
    spec = write_spec(tmp_path, loans(400).assign(note="word " * 1_000))
    assert "GiB of memory" in command_here("run", spec).stderr


def test_the_memory_is_no_more_than_the_machine_has_or_the_process_may_take(monkeypatch):
    assert 2**29 < room.memory() <= psutil.virtual_memory().total * 1.01
    monkeypatch.setattr(resource, "getrlimit", lambda _: (2**29, resource.RLIM_INFINITY))
    assert room.memory.__wrapped__() == 2**29

"""One table gives the same typed rows from every container."""

import json
import shutil
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pytest
import sqlalchemy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hedgerow.tables.scoring_input import read_for_scoring

ROWS = 6
WORDS = st.sampled_from(["north", "São Paulo", 'a "b", c', "007"])
MOMENTS = st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(lambda at: at.replace(microsecond=0))
SPANS = st.integers(0, 40 * 86_400).map(lambda seconds: timedelta(seconds=seconds))
ZONE = timezone(timedelta(hours=5, minutes=30))


def same(value):
    return value


def periods(frequency):
    return MOMENTS.map(lambda at: pd.Period(at, frequency)), "date", "date", lambda span: span.start_time


# What to draw, its type in PostgreSQL and in hedgerow, and the right typed value.
KINDS = {
    "whole": (st.integers(-(10**12), 10**12), "bigint", "number", same),
    "fraction": (st.integers(-(10**9), 10**9).map(lambda n: n / 1000), "float8", "number", same),
    "decimal": (st.decimals(-(10**6), 10**6, places=3), "numeric", "number", float),
    "flag": (st.booleans(), "boolean", "boolean", same),
    "word": (WORDS, "text", "category", same),
    "day": (MOMENTS.map(datetime.date), "date", "date", pd.Timestamp),
    "moment": (MOMENTS, "timestamp", "date", same),
    "zoned": (
        MOMENTS.map(lambda at: at.replace(tzinfo=ZONE)),
        "timestamptz",
        "date",
        lambda at: at.astimezone(UTC).replace(tzinfo=None),
    ),
    "clock": (MOMENTS.map(datetime.time), "time", "time", lambda t: t.hour * 3600 + t.minute * 60 + t.second),
    "span": (SPANS, "interval", "number", timedelta.total_seconds),
    "short_span": (
        SPANS.map(lambda s: s / 40 // 10**6 * 10**6),
        "interval",
        "number",
        timedelta.total_seconds,
    ),
    "month": periods("M"),
    "quarter": periods("Q"),
    "week": periods("W"),
}
TABLES = st.fixed_dictionaries(
    {
        name: st.lists(values, min_size=ROWS - 1, max_size=ROWS - 1).map(lambda drawn: [*drawn, None])
        for name, (values, *_) in KINDS.items()
    }
)


def plain(value):
    """As a program without periods holds it."""
    return value.start_time.date() if isinstance(value, pd.Period) else value


def spelled(value):
    """With its days, since 2:30:00 alone would be a time of day."""
    return str(pd.Timedelta(value) if isinstance(value, timedelta) else value)


def cell(value):
    """A workbook has no zones."""
    return value.isoformat() if getattr(value, "tzinfo", None) else plain(value)


@pytest.fixture
def containers(desk, postgres_url, monkeypatch):
    monkeypatch.setenv("CONTAINERS_URL", postgres_url)
    engine = sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool)

    def saved(columns):
        frame, rows = pd.DataFrame(columns), list(zip(*columns.values(), strict=True))
        yield "DataFrame", {"content": frame}
        yield "indexed DataFrame", {"content": frame.set_index(["id", "month"])}
        yield "CSV", {"content": frame.to_csv(index=False)}
        yield "Parquet", {"content": frame.set_index("id").to_parquet(), "source": "t.parquet"}
        lines = (json.dumps(dict(zip(columns, row, strict=True)), default=spelled) for row in rows)
        yield "JSON Lines", {"content": "\n".join(lines), "source": "t.jsonl"}
        parts = ["id", "day", "flag"]
        frame.to_parquet(desk.folder / "parts", partition_cols=parts)
        yield "Parquet folder", {"source": "parts"}
        shutil.rmtree(desk.folder / "parts")
        book = openpyxl.Workbook()
        for row in [list(columns), *rows]:
            book.active.append(list(map(cell, row)))
        book.save(desk.folder / "t.xlsx")
        yield "Excel", {"source": "t.xlsx"}
        types = ", ".join(f'"{name}" {KINDS[name][1]}' for name in list(columns)[2:])
        with engine.begin() as database:
            database.exec_driver_sql(
                f"drop table if exists kinds; create table kinds (id int, y text, {types})"
            )
            places = ", ".join(["%s"] * len(columns))
            database.exec_driver_sql(
                f"insert into kinds values ({places})", [tuple(map(plain, row)) for row in rows]
            )
        yield "PostgreSQL", {"source": {"url_env": "CONTAINERS_URL", "query": "select * from kinds"}}

    return saved


@pytest.mark.slow
@settings(
    max_examples=6, derandomize=True, deadline=None, database=None, phases=["generate"],
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
@given(table=TABLES)
def test_every_type_reads_alike_from_every_container(desk, containers, table):
    table["word"][0] = "north"  # Digits alone would be numbers.
    columns = {"id": list(range(1, ROWS + 1)), "y": ["a", "b"] * (ROWS // 2), **table}
    right = {name: [*map(KINDS[name][3], values[:-1]), None] for name, values in table.items()}
    first = None
    for container, source in containers(columns):
        found = desk.read(**source, id="id")
        types = {name: found.contract.columns[name].type for name in KINDS}
        assert types == {name: kind[2] for name, kind in KINDS.items()}, container
        assert {name: desk.values(found.rows[name]) for name in KINDS} == right, container
        first = first or found.contract
        if container != "PostgreSQL":
            asked = source["content"] if "DataFrame" in container else source.get("source", "t.csv")
            scored = pd.concat(read_for_scoring(asked, first, list(KINDS), desk.folder))
            assert {name: desk.values(scored[name]) for name in KINDS} == right, container

"""DuckDB, which also computes the spec's expressions for training and for `predict`."""

from hedgerow.sql.dialects.base import DIGITS, INTERVAL, PLAIN_TIME, SPAN, ZONED_TIME, Dialect


class DuckDB(Dialect):
    name, title = "duckdb", "DuckDB"
    most_columns = 100_000
    trimmed = "TRIM(CAST({0} AS TEXT), {1})"
    to_number = (
        f"CASE WHEN REGEXP_MATCHES({{0}}, '{DIGITS}([eE][+-]?[0-9]+)?$') THEN CAST({{0}} AS DOUBLE) END"
    )
    to_microseconds = (
        "CAST(CASE "
        f"WHEN REGEXP_MATCHES({{0}}, {PLAIN_TIME}) THEN EPOCH_US(TRY_CAST({{0}} AS TIMESTAMP)) "
        f"WHEN REGEXP_MATCHES({{0}}, {ZONED_TIME}) THEN EPOCH_US(TRY_CAST("
        r"REGEXP_REPLACE(REGEXP_REPLACE({0}, ' ([Z+-])', '\1'), "
        r"'^(.{{16}})([Z+-])', '\1:00\2') AS TIMESTAMPTZ)) "
        "END AS DOUBLE)"
    )
    to_seconds = f"CASE WHEN REGEXP_MATCHES({{0}}, {SPAN}) THEN EPOCH(TRY_CAST({INTERVAL} AS INTERVAL)) END"
    to_timestamp = "MAKE_TIMESTAMP(CAST({0} AS BIGINT))"
    exact_logs = (2, 10)
    any_sum, any_product, any_quotient = (
        f"NULLIF({one}, CAST('nan' AS DOUBLE))"
        for one in (Dialect.any_sum, Dialect.any_product, Dialect.any_quotient)
    )
    knows_unicode = True
    composed = "NFC_NORMALIZE({0})"
    has_lambdas = True

    def stripped(self, value: str) -> str:
        return f"TRIM({value})"

    def _float(self, value: float) -> str:
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

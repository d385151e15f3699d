"""Expressions made at random, and a table of the values on which databases are known to part."""

import random
import re

import pandas as pd

NUMBERS = [0, 1, -1, 2, 2.5, -2.5, 7, 0.1, 1 / 3, 0.1 + 0.2, 1000, 2**29, 1e-5]
NUMBERS += [1e15, 1.5e16, 1e23, -3e38, 1e-300]
TEXTS = [
    "Électricien chef", "électricien", "E\u0301lectricien", "ÎLE de Ré", "Straße", "STRASSE", "İzmir",
    "ΟΔΟΣ", "οδος", "Москва", "a-B-c", "50%_off", "o'neill", "back\\slash", " 12\xa0x", "1e-300", "-2.50",
    "7.0", "1e999", "null", "2024-02-31", "2024-02-29 23:30+02", "😀 ok",
]  # fmt: skip
DATES = [
    "2024-01-31", "2024-02-29 23:59:59.999999", "2023-12-31T23:30:00+02", "2024-03-01 00:30 -0530",
    "1969-12-31 12:00", "2024-06-01T09:30:00.5Z", "9999-12-31", "1600-03-01", "2024-03-31 01:00:00+01:00",
]  # fmt: skip
COLUMNS = {"a": "number", "b": "number", "s": "category", "t": "text", "d": "date", "e": "date"}
COLUMNS |= {"f": "boolean"}

# A capital stands for an expression of that kind: Number, Text, Date or Boolean. K is a count, W a word.
LEAVES = {
    "N": ["a", "b", "a", "b", "0", "2", "0.5", "-3", "1e300", "1e-300", "NULL"],
    "T": ["s", "t", "s", "t", "W"],
    "D": ["d", "e", "DATE '2024-02-29'"],
    "B": ["f", "a > b", "s = W"],
    "K": ["0", "1", "2", "5", "abs(a)"],
    "W": ["'é'", "'ÉLECTRICIEN'", "'straße'", "'izmir'", "'οδοσ'", "'-'", "'A'", "''", "'7'"],
}
FORMS = {
    "N": [
        "N + N", "N - N", "N * N", "N / N", "N // N", "N % N", "-(N)", "abs(N)", "sign(N)", "floor(N)",
        "ceil(N)", "round(N)", "round(N, 2)", "round(N, b)", "cast(N as integer)",
        "cast(N as decimal(9, 1))", "sqrt(N)", "least(N, N)", "greatest(N, N, N)", "coalesce(N, N)",
        "nullif(N, N)", "case when B then N else N end", "length(T)", "strpos(T, W)",
        "cast(left(t, 9) as double)",
        "year(D)", "month(D)", "day(D)", "dayofweek(D)", "hour(D)", "quarter(D)", "dayofyear(D)", "D - D",
        "date_diff('month', D, D)", "date_diff('week', D, D)", "cast(B as integer)", "floor(log(a))",
        "ceil(log(2, b))",
    ],
    "T": [
        "lower(T)", "upper(T)", "trim(T)", "left(T, K)", "right(T, K)", "substr(T, K, K)",
        "replace(T, W, T)", "split_part(T, W, K)", "concat(T, T)", "T || T", "cast(a as text)",
        "cast(round(b / 3, 2) as text)", "coalesce(T, T)", "nullif(T, W)", "least(T, T)",
        "case when B then T end",
    ],
    "D": [
        "D + (N)", "D - interval 13 month", "D + interval 9000 year", "D + interval 36 hour",
        "date_trunc('month', D)", "date_trunc('quarter', D)", "date_trunc('week', D)", "cast(D as date)",
        "cast(s as timestamp)", "greatest(D, D)", "coalesce(D, D)",
    ],
    "B": [
        "N < N", "N = N", "N between N and N", "N is null", "T = T", "T < T", "T in (W, W)",
        "T like 'électricien%'", "T like '_t%'", "T like T", "contains(T, W)", "starts_with(T, W)",
        "ends_with(T, T)", "D >= D", "B and B", "B or B", "not B", "T is distinct from T",
    ],
}  # fmt: skip
# Libraries may differ in the last bit of these, so nothing that rounds or compares stands outside them.
SMOOTH = ["ln(N)", "log(N)", "log(N, N)", "exp(N)", "pow(N, N)", "sin(a)", "cos(b)", "atan(N)", "radians(N)"]


def expressions(seed, count, depth=3):
    """Pairs of a kind and an expression."""
    rng = random.Random(seed)

    def filled(form, depth):
        pieces = re.split(r"\b([NTDBKW])\b(?!')", form)
        return "".join(grown(piece, depth) if at % 2 else piece for at, piece in enumerate(pieces))

    def grown(kind, depth):
        if kind not in FORMS or depth == 0 or rng.random() < 0.25:
            return f"({filled(rng.choice(LEAVES[kind]), 0)})"
        return f"({filled(rng.choice(FORMS[kind]), depth - 1)})"

    kinds = rng.choices("NTDB", [4, 2, 1, 2], k=count)
    return [(kind, filled(rng.choice(FORMS[kind] + SMOOTH * (kind == "N")), depth - 1)) for kind in kinds]


def awkward_table(seed, rows=48):
    rng = random.Random(seed)
    pools = {"number": NUMBERS, "category": TEXTS, "text": TEXTS, "date": DATES, "boolean": ["yes", "no"]}
    table = {name: rng.sample([*pools[kind], None] * rows, rows) for name, kind in COLUMNS.items()}
    return pd.DataFrame(table | {"y": [rng.random() for _ in range(rows)]})

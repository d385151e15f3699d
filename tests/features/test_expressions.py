"""What an expression may see, and what it gives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from features.histories import with_features
from hedgerow.errors import InputError

TABLE = pd.DataFrame(
    {
        "amount": [10, -7.5, 0, None],
        "unit price": [4, 2, 0, 1],
        "name": ["Ann-Marie", "o'neill", "B", None],
        "owner": ["yes", "no", None, "yes"],
        "opened": ["2024-01-31 13:30", "2023-12-31 00:00", "1969-06-01 23:59", None],
        "y": [1, 2, 3, 4],
    }
)
ANSWERS = {
    'amount / "unit price"': [2.5, -3.75, None, None],
    'amount % "unit price"': [2, -1.5, None, None],
    "7 / 2 + 0 * amount": [3.5, 3.5, 3.5, None],
    "ln(amount)": [np.log(10), None, None, None],
    "log(amount) + sqrt(amount - 1)": [4, None, None, None],
    "pow(amount, 400)": [None, None, 0, None],
    "round(amount)": [10, -8, 0, None],
    "greatest(amount, 1) + coalesce(amount, 5)": [20, -6.5, 1, 6],
    "owner AND amount > 0": [True, False, False, None],
    "owner = 'yes'": [True, False, None, True],
    "amount IS NULL": [False, False, False, True],
    "amount NOT BETWEEN 0 AND 5": [True, True, False, None],
    "name NOT IN ('O''Neill', 'b')": [True, False, False, None],
    "name LIKE 'ann%'": [True, False, False, None],
    "upper(left(name, 2)) || '!'": ["AN!", "O'!", "B!", None],
    "length(name)": [9, 7, 1, None],
    "CASE WHEN amount > 0 THEN 'in' WHEN amount < 0 THEN 'out' END": ["in", "out", None, None],
    "year(opened) + hour(opened) / 100": [2024.13, 2023, 1969.23, None],
    "dayofweek(opened)": [3, 0, 0, None],
    "date_diff('month', opened, DATE '2024-03-01')": [2, 3, 657, None],
    "day(opened + INTERVAL 1 MONTH)": [29, 31, 1, None],
    "year(opened + amount * 1e6)": [29403, -18511, 1969, None],
    "month(opened + (amount + 7.5) * 1e30)": [None, 12, None, None],
    "dayofyear(date_trunc('quarter', opened + 200))": [183, 183, 274, None],
    "opened >= '2024-01-01'": [True, False, False, None],
    "date_trunc('quarter', opened)": [*map(pd.Timestamp, ["2024-01-01", "2023-10-01", "1969-04-01"]), None],
}


@pytest.mark.parametrize("sql", ANSWERS)
def test_an_expression_gives_its_answer_or_is_missing(sql):
    values = with_features(TABLE, derive={"made": sql})[0]["made"]
    assert [None if pd.isna(value) else value for value in values] == ANSWERS[sql]


@pytest.mark.parametrize("key", ["derive", "where"])
@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("amount > avg(amount)", r"avg\(amount\) reads other rows"),
        ("lag(amount) OVER (ORDER BY opened) > 0", "lag.* reads other rows"),
        ("count(*) > 1", r"count\(\*\) reads other rows"),
        ("amount IN (SELECT 1)", "reads other rows"),
        ("Y > 1", 'names the target, "y"'),
        ("COLUMNS('y') > 1", "could read any column"),
        ("#6 > 1", "could read any column"),
        ("opened < now()", r"now\(\) reads the clock"),
        ("opened < current_date", "reads the clock"),
        ("random() < 0.5", r"random\(\) depends on chance"),
        ("(SELECT 1 FROM read_csv('other.csv')) = 1", "read_csv.* reads a file"),
        ("amout > 1", 'Did you mean "amount"'),
        ("md5(name) = 'a'", r"md5\(name\) is not something that an expression can use"),
        ("amount > 1; SELECT 2", "must be one SQL expression"),
        ("amount >", "is not SQL that can be read"),
        ("name * 2 > 1", "name"),
    ],
)
def test_what_could_see_more_than_its_row_is_refused_by_name(key, sql, message):
    with pytest.raises(InputError, match=f"(?i)data.{key}.*{message}"):
        with_features(TABLE, **{key: {"made": sql} if key == "derive" else sql})


def test_the_manuals_examples_are_true():
    manual = (Path(__file__).parents[2] / "docs/features.md").read_text()
    examples = re.findall(r"\| `([^`]+)` is `([^`]+)` \|", manual)
    rows = with_features(TABLE, derive={f"made{at}": sql for at, (sql, _) in enumerate(examples)})[0]
    found = [None if pd.isna(value := rows[f"made{at}"][0]) else value for at in range(len(examples))]
    assert len(found) >= 10 and found == [yaml.safe_load(answer) for _, answer in examples]


def test_a_derived_column_is_ruled_like_any_other_and_may_feed_the_next():
    derive = {"half": "amount / 2", "quarter": "half / 2"}
    rows = with_features(TABLE, derive=derive, columns={"half": {"min": 0}}, max_quarantined=1)[0]
    np.testing.assert_array_equal(rows["quarter"], [2.5, 0, np.nan])
    with pytest.raises(InputError, match='names "half" before it is derived'):
        with_features(TABLE, derive=dict(reversed(derive.items())))
    with pytest.raises(InputError, match='the name "Amount" is taken'):
        with_features(TABLE, derive={"Amount": "1"})

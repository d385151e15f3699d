"""Calendar durations, fixed boundaries, and rows too young to have an outcome."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from splitter import Splitter

from hedgerow.errors import InputError
from hedgerow.schemas.spec import Spec, SplitSpec


def daily(days=730):
    rng = np.random.default_rng(0)
    opened = pd.date_range("2023-01-01", periods=days)
    return pd.DataFrame(
        {"opened": opened, "x": rng.normal(size=days), "outcome": rng.choice(["a", "b"], days)}
    )


def spans(rows):
    ends = rows.groupby("part")["opened"].agg(["min", "max"])
    return {part: f"{first:%Y-%m-%d} {last:%Y-%m-%d}" for part, (first, last) in ends.iterrows()}


@pytest.mark.parametrize(("written", "stored"), [("1y", "12mo"), ("6 mo", "6mo"), ("6m", "6m"), ("1w", "7d")])
def test_durations_are_stored_as_they_are_read(written, stored):
    settings = SplitSpec(time="t", gap=written)
    assert settings.model_dump(mode="json")["gap"] == stored
    assert SplitSpec.model_validate(settings.model_dump()) == settings


def test_fixed_boundaries_and_a_gap_of_calendar_months():
    split = {"time": "opened", "validation_from": "2024-03-01", "test_from": "2024-09-01", "gap": "1mo"}
    found = spans(Splitter(split)(daily()))
    assert found["train"] == "2023-01-01 2024-01-31"
    assert found["validation"] == "2024-03-01 2024-07-31"
    assert found["test"] == "2024-09-01 2024-12-30"


def test_one_fixed_boundary_leaves_the_other_to_its_share():
    counts = Splitter({"time": "opened", "test_from": "2024-12-01"})(daily())["part"].value_counts()
    assert (counts["test"], counts["validation"]) == (30, 146)
    counts = Splitter({"time": "opened", "validation_from": "2024-01-01"})(daily())["part"].value_counts()
    assert (counts["train"], counts["test"]) == (365, 146)


def test_young_rows_are_immature_until_the_table_outgrows_them():
    splitter, table = Splitter(as_of="opened", outcome_after="1y"), daily(900)
    table.loc[700:, "outcome"] = None
    assert spans(splitter(table[:730]))["immature"] == "2023-12-31 2024-12-30"
    assert [column.name for column in splitter.made.problem.inputs] == ["x"]
    assert spans(splitter(table))["immature"] == "2024-06-19 2025-06-18"


def test_as_of_defaults_to_the_time_of_the_split():
    found = spans(Splitter({"time": "opened"}, outcome_after="30d")(daily()))
    assert found["immature"] == "2024-12-01 2024-12-30"
    assert found["test"].endswith("2024-11-30")


def test_a_wait_longer_than_the_table_is_refused():
    with pytest.raises(InputError, match="no labelled row is that old"):
        Splitter(as_of="opened", outcome_after="3y")(daily())


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"data": {"target": "y", "outcome_after": "1y"}}, "Set data.as_of"),
        ({"split": {"test_from": "2024-01-01"}}, "Set split.time"),
        ({"split": {"time": "t", "test_from": "June"}}, "is not a date"),
        (
            {"split": {"time": "t", "validation_from": datetime(2024, 6, 1), "test_from": "2024-01-01"}},
            "earlier",
        ),
        ({"serve": {"interval": "1mo"}}, "Set cron"),
        ({"audit": {"accept": {"hidden_group": "known customers"}}}, "hidden_groups"),
    ],
)
def test_settings_that_cannot_work_are_refused(written, message):
    with pytest.raises(ValidationError, match=message):
        Spec.model_validate({"data": {"target": "y"}} | written)

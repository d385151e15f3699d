"""Calendar durations, fixed boundaries, and rows too young to have an outcome."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from splitter import Splitter

from hedgerow.errors import InputError
from hedgerow.holdout.folds import make_folds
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


def test_outcomes_are_known_until_the_date_that_the_spec_gives():
    found = spans(Splitter(as_of="opened", outcome_after="30d", complete_until="2025-01-20")(daily()))
    assert found["immature"] == "2024-12-22 2024-12-30"


@pytest.mark.parametrize("time", ["opened", "week"])
@pytest.mark.parametrize("days", [30, 150])
def test_no_fitted_window_reaches_a_later_part_or_fold(time, days):
    splitter = Splitter({"time": time}, as_of="opened", outcome_after=f"{days}d")
    ends = splitter(daily().assign(week=np.arange(730) // 7)).groupby("part")["opened"].agg(["min", "max"])
    for earlier, later in (("train", "validation"), ("validation", "test")):
        assert (ends["min"][later] - ends["max"][earlier]).days == days
    rows = pd.concat([part for name, part in splitter.made.parts if name != "test"])
    folds = make_folds(rows, splitter.made.problem, 4, 0)
    opened = rows["opened"].to_numpy()
    assert folds
    for fold in folds:
        assert opened[fold.held_out].min() - opened[fold.fitted].max() >= np.timedelta64(days, "D")


def test_a_split_that_was_made_without_the_gap_goes_on_with_it():
    splitter = Splitter({"time": "opened", "gap": "0d"}, outcome_after="150d")
    before = splitter(daily())
    assert "short_gap" in splitter.findings
    splitter.written["split"] = {"time": "opened"}
    splitter.state = splitter.state.model_copy(update={"settings": SplitSpec(time="opened")})
    after = splitter(daily())
    assert (after["part"] == "test").equals(before["part"] == "test")
    assert (after["part"] == "validation").sum() > 30 and "short_gap" not in splitter.findings
    assert splitter(daily())["part"].equals(after["part"])


def test_whole_periods_split_as_dates_do():
    table = daily(500).assign(year=2010 + np.arange(500) // 50)
    years = Splitter({"time": "year"})(table).groupby("part")["year"].min()
    assert years.to_dict() == {"train": 2010, "validation": 2016, "test": 2018}
    assert (Splitter({"time": "year", "test_from": "2019"})(table)["part"] == "test").sum() == 50
    for settings, message in (({"gap": "1y"}, "needs dates"), ({"test_from": "2019-01-01"}, "such as 2019")):
        with pytest.raises(InputError, match=message):
            Splitter({"time": "year"} | settings)(table)


def test_the_rows_order_follows_a_sliding_table_and_refuses_a_reversed_one():
    splitter, table = Splitter({"time": "_row"}), daily(700)
    assert splitter(table[:500])["part"].tolist() == ["train"] * 300 + ["validation"] * 100 + ["test"] * 100
    assert splitter(table[300:600])["part"].tolist() == ["train"] * 180 + ["validation"] * 60 + ["test"] * 60
    with pytest.raises(InputError, match="oldest rows first"):
        splitter(table[::-1])

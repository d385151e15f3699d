"""The survey finds the split that a table needs, and leaves a sound table alone however it is sorted."""

import numpy as np
import pandas as pd
import pytest
from accident_cases import applicants, days_after, divided, doubts, spec_of, surveyed

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def chosen(table):
    return [one.cure for one in surveyed(table, {})[0]]


def parts(table, split):
    return divided(table, spec_of({"split": split})).assignments["part"].to_numpy()


def houses(rng, count=1500):
    zips = rng.integers(60, size=count)
    size, rate = rng.lognormal(5, 0.3, count).round(), rng.integers(40, size=count)
    price = size * np.exp(rng.normal(0, 0.3, 60))[zips] * rng.lognormal(0, 0.15, count)
    places = {"zip": [f"z{at}" for at in zips], "city": [f"c{at // 3}" for at in zips], "lat": zips / 10}
    terms = {"rate": rate / 8 + 0.01, "grade": [f"g{at // 4}" for at in rate]}
    return pd.DataFrame({**places, **terms, "size": size, "y": price.round(2)})


def wandering(rng, count, memory=0.99):
    steps = pd.Series(np.r_[0, rng.normal(size=count - 1)]).ewm(alpha=1 - memory, adjust=False).mean()
    return (steps / steps.std()).to_numpy()


def test_columns_that_repeat_together_become_the_group_and_stay_features():
    rng = np.random.default_rng(0)
    mixes = pd.DataFrame(rng.normal(size=(250, 4)).round(2), columns=[*"abcd"])
    mixes["y"] = mixes["a"] + rng.normal(size=250)
    table = pd.concat(mixes.assign(age=age, y=mixes["y"] + age / 2) for age in range(4))
    table = table.assign(y=table["y"] + rng.normal(0, 0.5, 1000), lab=rng.normal(size=1000).round(2))
    table = table.sample(frac=1, random_state=0)
    assert chosen(table) == [{"split": {"group": [*"abcd"]}}]
    made = divided(table, spec_of({"split": {"group": [*"abcd"]}}))
    assert made.assignments.groupby(table.index.to_numpy())["part"].nunique().max() == 1
    assert {column.name for column in made.problem.inputs} >= {*"abcd"}


def test_several_columns_that_name_a_thing_are_no_features():
    rng = np.random.default_rng(0)
    table = applicants(400, rng).assign(account_no=rng.integers(20, size=400))
    made = divided(table, spec_of({"split": {"group": ["region", "account_no"]}}))
    assert made.assignments.groupby([table["region"], table["account_no"]])["part"].nunique().max() == 1
    assert [column.name for column in made.problem.inputs] == ["age", "score", "debt", "income"]


def test_a_thing_with_one_row_for_each_occasion_is_a_group_whatever_its_column_is_called():
    rng = np.random.default_rng(0)
    who, age = np.divmod(np.arange(600), 12)
    weight = 40 + age * rng.lognormal(2, 0.4, 50)[who] + rng.normal(size=600)
    table = pd.DataFrame({"chick": [f"c{at}" for at in who], "age": age, "diet": who % 4, "y": weight})
    assert chosen(table) == [{"split": {"group": "chick"}}]


def test_runs_of_rows_with_no_key_stay_together():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(300), 6)
    fixed = {"sex": rng.choice(["f", "m"], 300)[who], "school": rng.integers(8, 18, 300)[who]}
    years = rng.integers(30, size=300)[who] + np.tile(np.arange(6), 300)
    hours = (rng.normal(size=300)[who] + rng.normal(0, 0.1, 1800)).round(3)
    wage = years / 20 + rng.normal(size=300)[who] + rng.normal(0, 0.5, 1800)
    table = pd.DataFrame({**fixed, "years": years, "hours": hours, "y": wage})
    [cure] = chosen(table)
    assert cure == {"split": {"group": ["_row", "sex", "school"]}}
    assert pd.Series(parts(table, cure["split"])).groupby(who).nunique().max() == 1


def test_a_series_with_no_date_is_split_by_its_order_unless_it_is_shuffled():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: wandering(rng, 2400) + rng.normal(0, 0.05, 2400) for name in "abcy"}).round(3)
    assert chosen(table) == chosen(table.assign(tariff=table.index // 300)) == [{"split": {"time": "_row"}}]
    assert chosen(table.sample(frac=1, random_state=0)) == []


def test_a_relation_that_turns_along_the_rows_is_time_too():
    rng = np.random.default_rng(0)
    table, angle = applicants(2000, rng), np.linspace(0, np.pi, 2000)
    table["y"] = np.cos(angle) * table["score"] + np.sin(angle) * table["debt"] + rng.normal(0, 0.5, 2000)
    assert chosen(table) == [{"split": {"time": "_row"}}]


@pytest.mark.parametrize("by", [None, "y", "size", "zip", "unseen"])
def test_a_sorted_table_is_no_series_and_a_zip_code_or_a_rate_is_nobody(by):
    rng = np.random.default_rng(0)
    table = houses(rng)
    table["unseen"] = table["y"] * rng.lognormal(0, 0.2, len(table))
    assert chosen((table.sort_values(by) if by else table).drop(columns="unseen")) == []


def test_copies_that_dates_would_put_in_a_later_part_are_unused():
    table = pd.concat([applicants(200, np.random.default_rng(0))] * 2, ignore_index=True)
    table = pd.concat([table, applicants(100, np.random.default_rng(1))], ignore_index=True)
    placed = parts(table, {"time": "_row", "copies": "together"})
    assert set(placed[300:400]) == {"unused"} and set(placed[400:]) == {"test"}


def leaks(table):
    return {name for one in doubts(table, {})[0] if one.kind == "target_leak" for name in one.columns}


def test_flags_that_each_settle_a_few_rows_leak_together():
    rng = np.random.default_rng(0)
    table, cause = applicants(2000, rng, -2.5), rng.integers(4, size=2000)
    flags = {f"fault{at}": table["y"] * (cause == at) for at in range(4)}
    assert leaks(table.assign(**flags, rare=(rng.random(2000) < 0.01) * 1)) == set(flags)
    assert leaks(table.assign(fault0=flags["fault0"])) == set()


def test_a_date_leaks_against_one_that_is_written_in_parts():
    rng = np.random.default_rng(0)
    table, day = applicants(1500, rng), rng.integers(700, size=1500)
    due = days_after("2022-01-01", day)
    closed = days_after("2022-01-01", day + np.where(table["y"], -1, 1) * rng.integers(1, 9, 1500))
    table = table.assign(due_year=due.year, due_month=due.month_name(), due_day=due.day, closed=closed)
    assert leaks(table) == {"closed"}


def test_amounts_that_part_by_the_outcome_leak_with_those_that_add_up_to_them():
    rng = np.random.default_rng(0)
    table, months = applicants(3000, rng, -3), rng.integers(3, 6, 3000)
    due, missed = rng.lognormal(6, 0.6, 3000).round(2), (rng.random(3000) < 0.02) | (table["y"] == 1)
    paid = due * (months - missed * rng.integers(1, 3, 3000))
    interest = (paid * rng.uniform(0.1, 0.5, 3000)).round(2)
    table = table.assign(issued=days_after("2024-06-01", -30 * months), due=due, paid=paid.round(2))
    table = table.assign(interest=interest, principal=(paid - interest).round(2))
    assert leaks(table) == {"due", "paid", "interest", "principal"}


def test_a_strong_column_with_strong_kin_is_no_leak():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 1, 1500)
    noisy = {name: size * rng.lognormal(0, noise, 1500) for name, noise in (("staff", 0.05), ("plant", 0.2))}
    assert leaks(pd.DataFrame({**noisy, "y": size})) == set()


def yearly(rng, count, years):
    who, year = np.divmod(np.arange(count * len(years)), len(years))
    size = rng.normal(size=count)[who] + rng.normal(0, 0.1, len(who))
    y = size + rng.normal(size=count)[who] + rng.normal(0, 0.4, len(who))
    return who, pd.DataFrame({"year": np.array(years)[year], "size": size.round(3), "y": y.round(3)})


@pytest.mark.parametrize("years", [range(2015, 2022), range(1950, 2010, 5)])
def test_a_panel_of_places_is_split_by_time_unless_its_places_do_not_matter(years):
    rng = np.random.default_rng(0)
    who, table = yearly(rng, 50, years)
    table["state"] = [f"s{at}" for at in who]
    assert chosen(table) == [{"split": {"time": "year"}}]
    assert chosen(table.assign(y=rng.normal(size=len(table)))) == []


def test_a_panel_without_its_key_is_known_by_years_that_start_again():
    rng = np.random.default_rng(0)
    who, table = yearly(rng, 200, range(2015, 2021))
    is_kept = (table["year"] < 2019) | (who % 2 == 0)
    [cure] = chosen(table[is_kept])
    assert cure == {"split": {"group": ["_rising", "year"]}}
    assert pd.Series(parts(table[is_kept], cure["split"])).groupby(who[is_kept]).nunique().max() == 1
    assert chosen(table.assign(y=table["size"] + rng.normal(size=len(table)))) == []


def test_a_rate_that_fell_all_along_is_time_and_one_that_has_yet_to_show_is_immature():
    rng = np.random.default_rng(0)
    age = rng.random(3000)
    table = applicants(3000, rng).assign(opened=days_after("2024-12-31", -np.floor(1095 * age)))
    falling = table.assign(y=rng.binomial(1, 0.02 * 25**age))
    assert "immature_labels" not in [one.kind for one in surveyed(falling, {})[0]]
    [young] = surveyed(table.assign(y=table["y"] * (age > rng.uniform(0.05, 0.3, 3000))), {})[0]
    assert young.kind == "immature_labels" and young.scores.uncured > young.scores.cured


@pytest.mark.parametrize("are_copies", [False, True])
def test_rows_with_the_same_keys_are_copies_only_if_their_outcomes_agree(are_copies):
    rng = np.random.default_rng(0)
    week, shop = np.divmod(np.arange(1200), 60)
    keys = {"shop": [f"s{at}" for at in shop], "chain": [f"c{at // 2}" for at in shop]}
    y = rng.normal(size=60)[shop] + (0 if are_copies else rng.normal(size=1200))
    table = pd.DataFrame({**keys, "day": days_after("2024-01-01", 7 * week), "y": y})
    findings = divided(table, spec_of({"split": {"time": "day"}})).summary.findings
    assert [one.kind for one in findings] == ["copies"] * are_copies


def test_a_short_walk_is_a_series_although_a_column_of_it_only_rises():
    rng = np.random.default_rng(0)
    prices = rng.uniform(0, 1, 150).cumsum()
    table = pd.DataFrame({"prices": prices, "y": prices / 2 + rng.normal(size=150).cumsum()}).round(2)
    assert chosen(table) == [{"split": {"time": "_row"}}]
    assert chosen(table.assign(y=prices / 2 + rng.normal(size=150))) == []


def test_a_few_named_subjects_are_groups_although_one_of_them_carries_most_of_the_error():
    rng = np.random.default_rng(0)
    who, dose = np.divmod(np.arange(160), 10)
    own = np.r_[6, rng.normal(size=15)]
    table = pd.DataFrame(
        {
            "subject": [f"s{at}" for at in who],
            "dose": dose,
            "y": own[who] + dose / 5 + rng.normal(0, 0.5, 160),
        }
    )
    assert chosen(table) == [{"split": {"group": "subject"}}]


@pytest.mark.parametrize("accident", ["none", "leak", "copies", "series"])
def test_checks_that_start_early_in_a_long_table_find_the_same(monkeypatch, accident):
    rng = np.random.default_rng(0)
    table = applicants(600, rng)
    if accident in ("leak", "copies"):
        table = pd.concat([table, table.assign(score=table["score"] + 1e-3)], ignore_index=True)
    if accident == "leak":
        table["closed"] = table["y"]
    if accident == "series":
        table = pd.DataFrame({name: wandering(rng, 2400) + rng.normal(0, 0.05, 2400) for name in "abcy"})
    in_turn = surveyed(table, {})[0]
    monkeypatch.setattr("hedgerow.audit.survey.LONG_TABLE", 0)
    assert surveyed(table, {})[0] == in_turn
    assert bool(in_turn) == (accident != "none")


def test_a_key_that_was_issued_in_the_order_of_the_outcomes_is_a_group():
    rng = np.random.default_rng(0)
    outcomes = sorted((rng.random((500, 4)) < rng.beta(0.5, 2, (500, 1))).tolist())
    who, visit = np.divmod(np.arange(2000), 4)
    table = pd.DataFrame({"id": who, "visit": visit, "x": rng.normal(size=2000), "y": np.ravel(outcomes) * 1})
    assert chosen(table) == [{"split": {"group": "id"}}]


@pytest.mark.parametrize("has_a_leak", [False, True])
def test_columns_that_tell_people_apart_are_no_leaks_where_each_person_has_one_outcome(has_a_leak):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(200), 8)
    age, outcome = rng.uniform(20, 80, 200).round(3)[who], (rng.random(200) < 0.4)[who] * 1
    table = pd.DataFrame({"id": who, "age": age, "balance": outcome + rng.normal(size=1600), "y": outcome})
    if has_a_leak:
        table["closed_as"] = np.where(outcome, "written off", "repaid")
    assert chosen(table.sample(frac=1, random_state=0)) == [{"split": {"group": "id"}}]


def test_a_series_of_fifty_years_is_split_by_its_dates_and_fifty_years_of_births_are_not():
    rng = np.random.default_rng(0)
    months = pd.date_range("1970-01-01", periods=600, freq="MS")
    table = pd.DataFrame({"date": months, "x": rng.normal(size=600), "y": wandering(rng, 600)})
    assert chosen(table) == [{"split": {"time": "date"}}]
    scattered = table.assign(date=months + pd.to_timedelta(rng.integers(28, size=600), "D"))
    assert chosen(scattered.sample(frac=1, random_state=0)) == []


def test_shoppers_who_meet_the_same_prices_are_not_chained_into_one_part():
    rng = np.random.default_rng(0)
    weeks = pd.DataFrame(rng.normal(size=(150, 4)).round(2), columns=[*"abcd"])
    table = weeks.iloc[rng.integers(150, size=2000)].assign(household=rng.integers(200, size=2000))
    found = parts(table.assign(y=(table["a"] > rng.normal(size=2000)) * 1), {"group": "household"})
    assert 0.15 < np.mean(found == "test") < 0.25
    assert pd.Series(found).groupby(table["household"].to_numpy()).nunique().max() == 1


@pytest.mark.parametrize("segments", [{"kind": "abc"}, {"sex": "fm", "held": "rs", "court": "wxyz"}])
@pytest.mark.parametrize("written", ["%Y Q%q", "Q%q/%Y"])
def test_segments_that_are_followed_through_the_quarters_are_split_by_time(segments, written):
    rng, quarters = np.random.default_rng(0), pd.period_range("2005", periods=48, freq="Q").strftime(written)
    levels = [*map(list, segments.values()), quarters]
    table = pd.MultiIndex.from_product(levels, names=[*segments, "when"]).to_frame(index=False)
    table["y"] = 10 * (table.index // 48) + wandering(rng, len(table), 0.8)
    assert chosen(table) == [{"split": {"time": "when"}}]


def test_a_named_key_whose_rows_err_alike_is_a_group_though_no_column_describes_it():
    rng = np.random.default_rng(0)
    who, price = rng.integers(600, size=3000), rng.normal(size=3000)
    table = pd.DataFrame({"id": who, "price": price, "y": price + rng.normal(size=600)[who]})
    assert chosen(table.assign(y=table["y"] + rng.normal(size=3000))) == [{"split": {"group": "id"}}]

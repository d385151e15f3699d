"""Each ordinary accident draws its own doubt, whose cure silences it. Sound tables draw none."""

import numpy as np
import pandas as pd
import pytest
from accident_cases import (
    ACCIDENTS,
    Base,
    accidents_of,
    applicants,
    days_after,
    divided,
    doubts,
    immature_zero,
    reloaded,
    snapshots,
    spec_of,
    surveyed,
)
from audit_tables import EXAMPLES

from hedgerow.audit.run import run_audit
from hedgerow.schemas.findings import Finding

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def warned(table, settings=None):
    return {found.kind: found for found in doubts(table, settings or {})[0]}


def audited(table, settings):
    spec = spec_of(settings)
    made = divided(table, spec)
    return run_audit(dict(made.parts)["train"], made.problem, spec.audit, 0, made.audit_context).summary


def credit():
    rows = pd.read_csv(EXAMPLES / "credit" / "german_credit.csv").rename(columns={"creditability": "y"})
    return Base(rows, "classification", np.random.default_rng(0))


@pytest.mark.parametrize("make", ACCIDENTS, ids=lambda make: make.__name__)
def test_an_accident_draws_one_doubt_and_its_cure_silences_it(make):
    accident = make(np.random.default_rng(0))
    found = (doubts if accident.kind == "target_leak" else surveyed)(accident.table, {})[0]
    assert [one.kind for one in found] == [accident.kind] * bool(accident.kind)
    for doubt in found:
        assert doubt.evidence and doubt.cure
        assert not warned(accident.table, doubt.cure)


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("near_copies", {"a blank here and there", "noise in every amount"}),
        ("hidden_groups", {"ignored", "scattered number"}),
        ("oversampled", {"repeats, then numbered", "SMOTE, rounded", "noisy repeats"}),
        ("target_leak", {"codes", "comparison", "dates"}),
        ("time_matters", {"ignored date", "quarter"}),
        ("immature_labels", {"blank", "rosy, by month"}),
        (None, {"a date", "blanks at random", "a shared id", "undersampled"}),
    ],
)
def test_other_shapes_on_a_real_table(kind, shapes):
    accidents = dict(accidents_of(credit(), kind))
    found = {name: set(warned(accidents[name].table, accidents[name].spec)) for name in shapes}
    assert found == dict.fromkeys(shapes, {kind} - {None})


def test_the_wine_example_is_not_doubted_although_its_rows_repeat():
    wines = pd.read_csv(EXAMPLES / "wine" / "wine_quality.csv", sep=";")
    assert not warned(wines, {"data": {"target": "quality", "task": "regression"}})


def test_hidden_groups_are_measured():
    doubt = warned(snapshots(np.random.default_rng(1)).table)["hidden_groups"]
    known, new = doubt.scores.uncured, doubt.scores.cured
    assert {Finding.model_validate_json(doubt.model_dump_json()), doubt} == {doubt}
    assert known > 0.7 > 0.65 > new


def test_a_period_written_as_a_number_can_split():
    table = dict(accidents_of(credit(), "time_matters"))["yyyymm"].table
    cure = warned(table)["time_matters"].cure
    assert cure == {"split": {"time": "p"}}
    assert "time_matters" not in warned(table, cure)


def test_a_low_season_is_no_immaturity():
    rng = np.random.default_rng(0)
    day = rng.integers(1095, size=3000)
    table = applicants(3000, rng).assign(opened=days_after("2022-01-01", day))
    assert "immature_labels" not in warned(table.assign(y=table["y"] * (day % 365 < 300)))


def test_a_wait_that_is_too_short_is_still_doubted():
    table = immature_zero(np.random.default_rng(0)).table
    assert "immature_labels" in warned(table, {"data": {"as_of": "opened", "outcome_after": "1mo"}})


def test_an_accepted_doubt_keeps_its_evidence_beside_the_reason():
    table = reloaded(np.random.default_rng(0)).table
    found = audited(table, {"audit": {"accept": {"near_copies": "Each load is scored"}}}).findings
    [note] = [one for one in found if one.kind == "near_copies"]
    assert note.severity == "info"
    assert "Each load is scored" in note.message and "have a near copy" in note.message
    assert note.cure == {"split": {"copies": "near"}}


def test_a_finding_without_evidence_is_stored_as_in_the_first_release():
    stored = '{"kind":"copies","severity":"info","columns":[],"message":"Some."}'
    assert Finding.model_validate_json(stored).model_dump_json() == stored


def test_a_check_that_cannot_be_made_says_why():
    rng = np.random.default_rng(0)
    assert audited(applicants(400, rng), {}).skipped == {"immature_labels": "no column holds dates"}
    assert audited(applicants(60, rng), {}).skipped["hidden_groups"] == "there are too few rows"


def test_no_test_row_reaches_a_doubt():
    table = snapshots(np.random.default_rng(0)).table.reset_index(drop=True).rename_axis("row").reset_index()
    table["part"] = np.where(
        table["row"] % 7 == 0, "test", np.where(table["row"] % 7 == 1, "validation", "train")
    )
    settings = {"data": {"id": "row", "ignore": ["customer_id"]}, "split": {"column": "part"}}
    changed, is_test = table.copy(), table["part"] == "test"
    changed.loc[is_test, ["y", "customer_id", "month", "score"]] = [1, "C000001", "2024-08-01", 9.0]
    before = audited(table, settings)
    assert "hidden_groups" in {one.kind for one in before.findings}
    assert audited(changed, settings) == before


def test_a_split_by_time_is_doubted_for_young_outcomes_but_not_for_a_calm_spell():
    rng, by_time = np.random.default_rng(0), {"split": {"time": "opened"}}
    assert "immature_labels" in warned(immature_zero(rng).table, by_time)
    day = rng.integers(365, size=8000)
    table = applicants(8000, rng).assign(opened=days_after("2023-01-01", day))
    assert not warned(table.assign(y=table["y"] * ((day < 240) | (rng.random(8000) < 0.6))), by_time)

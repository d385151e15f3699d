"""What a validator asks, answered by whole runs: segments, the cut-off, calibration, reasons and ranges."""

import json

import numpy as np
import pandas as pd
import pytest
from pipelines import EVERY_FAMILY, artifact, command_here, kinds, loans, write_spec
from sklearn.metrics import roc_auc_score

import hedgerow

TABLE = loans(1500).assign(age=np.random.default_rng(1).integers(18, 70, 1500))
DATA = {"ignore": ["customer", "opened", "age"], "columns": {"income": {"reason": "R03 Income too low"}}}
ASKED = {
    "search": EVERY_FAMILY,
    "decision": {"flag_share": 0.3, "calibrate": True},
    "evaluate": {"segments": ["region", {"age": [25, 50]}]},
}


@pytest.fixture(scope="module")
def credit(tmp_path_factory):
    spec = write_spec(tmp_path_factory.mktemp("credit"), TABLE, DATA, **ASKED)
    return spec, hedgerow.run(spec, no_test=True), hedgerow.run(spec)


@pytest.fixture(scope="module")
def pricing(tmp_path_factory):
    table = loans(2500)
    table["outcome"] = table["debt"] * np.random.default_rng(2).gamma(4, 25, len(table))
    spec = write_spec(
        tmp_path_factory.mktemp("pricing"),
        table,
        {"ignore": ["customer"]},
        split={"time": "opened"},
        search=EVERY_FAMILY,
    )
    return spec, hedgerow.run(spec)


def scored(spec, *options):
    done = command_here(
        "predict", spec, spec.with_suffix(".csv"), "-o", spec.with_name("s.parquet"), *options
    )
    assert done.returncode == 0, done.stderr
    return pd.read_parquet(spec.with_name("s.parquet"))


def test_segments_come_from_the_test_rows_or_else_from_validation_and_cost_no_look(credit):
    _, untested, tested = credit
    rows = artifact(tested, "predictions").merge(TABLE, left_on="_key", right_on="id")
    figures = artifact(tested, "segments").set_index(["column", "segment", "metric"])
    young = rows[rows["age"] <= 25]
    assert figures.loc[("age", "up to 25", "flag_share"), ["rows", "value"]].tolist() == pytest.approx(
        [len(young), (young["prediction"] == "bad").mean()]
    )
    east = rows[rows["region"] == "east"]
    assert figures.loc[("region", "east", "roc_auc"), "value"] == pytest.approx(
        roc_auc_score(east["outcome"] == "bad", east["probability_bad"])
    )
    assert (untested.test, tested.test.look, tested.test.specs) == (None, 1, 1)
    assert "held out for validation" in untested.artifacts["report"].read_text()
    assert set(artifact(untested, "segments")["column"]) == {"age", "region"}


def test_a_misspelt_segment_is_refused_before_the_search(tmp_path):
    done = command_here("run", write_spec(tmp_path, loans(), evaluate={"segments": ["regoin"]}))
    assert (done.returncode, 'Did you mean "region"' in done.stderr) == (2, True)
    assert not list(tmp_path.glob("*/runs/*/search"))


def test_the_page_is_ordered_for_its_reader(credit, pricing):
    page = credit[2].artifacts["report"].read_text()
    places = [page.index(f'<section id="{name}">') for name in ("model", "test", "data", "split", "search")]
    assert places == sorted(places)
    for title in (
        "Effect of income",
        "The cut-off, on validation rows",
        "Calibration, band by band",
        "By age",
    ):
        assert title in page
    assert "not out of time" in page.split("</header>")[0]
    later = pricing[1].artifacts["report"].read_text()
    assert "is out of time" in later.split("</header>")[0] and "The score by period" in later


def test_the_share_flagged_is_about_the_one_asked_for(credit):
    two_errors = 2 * np.sqrt(0.3 * 0.7 / credit[2].rows.validation)
    assert (scored(credit[0])["prediction"] == "bad").mean() == pytest.approx(0.3, abs=two_errors)
    assert "miscalibrated" not in kinds(credit[2])


def test_adverse_reasons_only_count_against_a_row_and_give_its_value(credit):
    scores = scored(credit[0], "--adverse")
    assert (scores.filter(like="contribution_").fillna(1) > 0).all().all()
    poor = scores["reason_1"] == "R03 Income too low"
    assert scores["value_1"][poor].astype(float).tolist() == TABLE["income"][poor].tolist()
    assert poor.sum() > 300 and TABLE["income"][poor].max() < 60
    assert hedgerow.load(credit[0]).predict(TABLE, adverse=True)["reason_1"].equals(scores["reason_1"])


def test_explain_says_what_each_column_does(credit):
    printed = command_here("explain", credit[0]).stdout
    assert 'falls with "income"' in printed and 'rises with "debt"' in printed


def test_ranges_hold_nine_in_ten_widen_with_the_noise_and_stay_above_zero(pricing):
    spec, record = pricing
    scores, narrow = scored(spec, "--interval", "0.9"), scored(spec, "--interval", "0.5")
    width, debt = scores["high"] - scores["low"], loans(2500)["debt"]
    assert scores["low"].min() >= 0 and width[debt > 15].mean() > 2 * width[debt < 5].mean()
    assert (narrow["high"] <= scores["high"]).all()
    test = artifact(record, "predictions")
    covered = test["actual"].between(test["low"], test["high"]).mean()
    stored = json.loads((record.artifacts["report"].parents[1] / "run.json").read_text())
    assert stored["test"]["coverage"] == pytest.approx(covered) == pytest.approx(0.9, abs=0.04)


def test_each_option_is_refused_for_the_other_task(credit, pricing):
    with pytest.raises(hedgerow.InputError, match="has classes"):
        hedgerow.load(credit[0]).predict(TABLE, interval=0.9)
    with pytest.raises(hedgerow.InputError, match="Use --reasons alone"):
        hedgerow.load(pricing[0]).predict(TABLE, adverse=True)

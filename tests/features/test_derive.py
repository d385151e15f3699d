"""`data.derive`, `data.where` and `data.features`, through whole runs."""

import numpy as np
import pytest
from pipelines import artifact, command_here, kinds, loans, write_spec

import hedgerow
from hedgerow.errors import InputError

IDEAS = {
    "derive": {"burden": "debt / income", "strained": "burden > 0.25 AND region <> 'North'"},
    "where": "income >= 35",
    "features": ["burden", "strained", "region"],
}


def parts(record):
    return artifact(record, "assignments").set_index("_key")["part"]


@pytest.fixture(scope="module")
def derived(tmp_path_factory):
    table = loans()
    table.loc[table["income"].idxmin(), "debt"] = 1e39  # It breaks the contract, but is filtered first.
    spec = write_spec(tmp_path_factory.mktemp("derived"), table, IDEAS)
    return table, spec, hedgerow.run(spec)


def test_filtered_rows_are_counted_and_the_rows_add_up(derived):
    table, _, record = derived
    counts = dict(record.rows)
    assert (counts["filtered"], counts["quarantined"]) == ((table["income"] < 35).sum(), 0)
    assert counts.pop("read") == sum(counts.values()) == len(table)


def test_the_features_artifact_has_the_fitted_rows_alone(derived):
    table, _, record = derived
    made, fitted = artifact(record, "features"), parts(record).isin(["train", "validation"])
    assert list(made.columns) == ["_key", "_row", "burden", "strained"]
    assert set(made["_key"]) == set(fitted.index[fitted])
    source = table.iloc[made["_row"] - 1]
    np.testing.assert_array_equal(made["burden"], source["debt"] / source["income"])


def test_predict_takes_the_raw_columns_and_gives_what_the_test_rows_got(derived):
    table, spec, record = derived
    model, tested = hedgerow.load(record.artifacts["model"]), artifact(record, "predictions")
    scores = model.predict(table[["income", "debt", "region"]], reasons=1)
    np.testing.assert_array_equal(
        scores["probability_bad"].iloc[tested["_row"] - 1], tested["probability_bad"]
    )
    assert scores["prediction"].isna().equals(table["income"] < 35)
    assert scores["problem"].mode()[0] == "the row is outside data.where"
    assert "burden" in set(scores["reason_1"])
    assert command_here("reproduce", spec).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("split", [{}, {"time": "opened"}], ids=["random", "time"])
def test_adding_and_dropping_an_idea_moves_no_row(tmp_path, split):
    table, plain = loans(), {"id": None, "ignore": ["id", "customer"]}
    first = hedgerow.run(write_spec(tmp_path, table, plain, split=split))
    idea = plain | IDEAS | {"where": "opened >= '2024-06-01'"}
    tried = hedgerow.run(write_spec(tmp_path, None, idea, split=split), no_test=True)
    again = hedgerow.run(write_spec(tmp_path, None, plain, split=split))
    assert tried.rows.filtered
    assert parts(tried).equals(parts(first)[parts(tried).index])
    assert parts(again).equals(parts(first))
    assert again.test.look == first.test.look
    assert not {"moved_rows", "unstable_keys", "new_columns"} & (kinds(tried) | kinds(again))


@pytest.mark.slow
def test_a_column_may_go_again_until_a_tested_run_has_had_it(tmp_path):
    table, plain = loans(), {"id": None, "ignore": ["id", "customer", "opened"]}
    wider = table.assign(trial=table["debt"] * 2)
    first = hedgerow.run(write_spec(tmp_path, table, plain))
    hedgerow.run(write_spec(tmp_path, wider, plain), no_test=True)
    spec = write_spec(tmp_path, table, plain)
    assert command_here("check", spec).returncode == 0
    assert parts(hedgerow.run(spec)).equals(parts(first))
    hedgerow.run(write_spec(tmp_path, wider, plain))
    with pytest.raises(InputError, match='no longer has "trial"'):
        hedgerow.run(write_spec(tmp_path, table, plain))

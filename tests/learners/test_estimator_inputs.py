import numpy as np
import pandas as pd
import pytest

from hedgerow.learners.estimator_inputs import TableClassifier
from hedgerow.learners.interface import Column


class Echo(TableClassifier):
    """Keeps what it is given to fit, and predicts its coded input."""

    def _fit_examples(self, examples):
        self.examples_ = examples
        return type("Same", (), {"predict": staticmethod(np.asarray)})


TABLE = pd.DataFrame(
    {
        "age": pd.array([30, None, 50], dtype="Int64"),
        "town": ["York", None, "Bath"],
        "band": pd.Categorical([2, 1, 2], categories=[1, 2, 3]),
        "owner": pd.array([True, False, None], dtype="boolean"),
    }
)


def test_columns_are_typed_and_coded():
    examples = Echo().fit(TABLE, ["yes", "no", "yes"]).examples_
    assert examples.columns == (
        Column("age"),
        Column("town", ("Bath", "York")),
        Column("band", ("1", "2")),
        Column("owner", ("False", "True")),
    )
    np.testing.assert_equal(examples.values, [[30, 1, 1, 1], [np.nan, np.nan, 0, 0], [50, 0, 1, np.nan]])
    assert (examples.target.tolist(), examples.n_classes) == ([1, 0, 1], 2)


def test_new_rows_are_coded_as_the_fitted_ones_whatever_their_types():
    rows = pd.DataFrame(
        {"age": [None, 7], "town": ["Hull", "York"], "band": [2.0, np.nan], "owner": [True] * 2}
    )
    found = Echo().fit(TABLE, [0, 1, 0]).predict_proba(rows)
    np.testing.assert_equal(found, [[np.nan, -1, 1, 1], [7, 1, np.nan, 1]])


def test_a_row_of_no_weight_adds_no_category():
    examples = Echo().fit(TABLE, [0, 1, 0], sample_weight=[2, 1, 0]).examples_
    assert (examples.columns[1].categories, examples.weight.tolist()) == (("York",), [2, 1])


@pytest.mark.parametrize(
    ("values", "message"), [([1, np.inf], "infinity"), (pd.to_datetime(["2020-01-01"] * 2), "datetime")]
)
def test_a_column_that_cannot_be_used_is_named(values, message):
    with pytest.raises(ValueError, match=f'"when" holds {message}'):
        Echo().fit(pd.DataFrame({"when": values}), [0, 1])


def test_text_where_numbers_were_fitted_is_named():
    with pytest.raises(ValueError, match='"age" must hold numbers'):
        Echo().fit(TABLE, [0, 1, 0]).predict(TABLE.assign(age="old"))

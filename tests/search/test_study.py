import numpy as np
import pandas as pd
import pytest

from hedgerow.errors import InputError
from hedgerow.fit.refit import refit
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.search.run import run_search, try_locally
from hedgerow.search.study import Study


@pytest.mark.parametrize(
    ("rows", "validation", "folds", "expected"),
    [
        (400, 0.25, "auto", ("folds", 5, 400)),
        (8000, 0.25, "auto", ("holdout", 1, 2000)),
        (400, 0.25, "holdout", ("holdout", 1, 100)),
        (400, 0.25, 3, ("folds", 3, 400)),
        (400, 0, "holdout", ("folds", 5, 400)),
        (8000, 0, "auto", ("folds", 5, 8000)),
    ],
)
def test_how_candidates_are_compared(table, study_of, rows, validation, folds, expected):
    comparison = study_of(*table(rows), validation=validation, folds=folds).comparison
    assert (comparison.method, comparison.folds, comparison.rows) == expected


def test_one_group_cannot_be_divided(table, study_of):
    rows, problem = table()
    with pytest.raises(InputError, match="share one group or one date"):
        study_of(rows.assign(_group=1), problem, validation=0).folds()


def test_a_fold_knows_only_the_categories_of_its_fitted_rows(table, study_of):
    rows, problem = table()
    rows["region"] = pd.Categorical(["west" if n == 399 else name for n, name in enumerate(rows["region"])])
    (fold,) = study_of(rows, problem).encoded()
    assert fold.features[-1].categories == ("east", "north", "south")
    assert fold.held_out.values[-1, -1] == -1


def test_parts_with_different_categories_join(table):
    rows, problem = table()
    parts = [rows[(rows["region"] == "east") == side] for side in (False, True)]
    trimmed = [part.assign(region=part["region"].cat.remove_unused_categories()) for part in parts]
    joined = Study(*trimmed, problem, SearchSpec(), (), 0.5, 0).rows["region"]
    assert joined.dtype == "category"
    assert joined.tolist() == pd.concat(parts)["region"].tolist()


def test_under_a_time_split_only_later_rows_are_predicted(table, study_of):
    rows, problem = table()
    rows["day"] = pd.date_range("2020-01-01", periods=400, unit="us")
    study = study_of(rows, problem.model_copy(update={"time": "day"}), folds=3, families="tree")
    assert all(fold.fitted.max() < fold.held_out.min() for fold in study.folds())
    assert run_search(study, try_locally(study)).held_out["_row"].tolist() == list(range(101, 401))


def test_drop_removes_fitted_rows_and_never_held_out_ones(table, study_of):
    rows, problem = table(classes=0)
    rows.loc[[5, 395], ["slope", "bend", "noise"]] = 1e6
    study = study_of(rows, problem, drop=("outliers",), families="tree")
    (fold,) = study.encoded()
    assert np.max(fold.fitted.values) < 1e6 == np.max(fold.held_out.values)
    assert len(fold.held_out) == 100
    fit = refit(study, run_search(study, try_locally(study)).summary.winner)[1]
    assert fit.dropped >= 2 and fit.rows + fit.dropped == 400

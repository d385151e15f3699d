import numpy as np
import pandas as pd
import pytest

from hedgerow.schemas.problem import Input, Problem
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.search.study import Study

FEW = {
    "tree": {"max_depth": [1, 3, 5], "min_leaf": 5},
    "linear": {"l2": [0.01], "schedule": ["cosine"], "epochs": 30},
    "boosted": {"max_depth": [2, 4], "schedule": "constant", "rounds": 30, "learning_rate": 0.2},
    "scorecard": {"max_bins": 5, "max_columns": 4},
}


@pytest.fixture(scope="session")
def table():
    """Typed rows in which `slope`, `bend` and `region` matter and `noise` does not, and their problem."""

    def make(rows=400, classes=2, seed=0):
        rng = np.random.default_rng(seed)
        slope, bend, noise, luck = rng.normal(size=(4, rows))
        region = rng.choice(["north", "south", "east"], rows)
        signal = 1.5 * slope + 2 * (np.abs(bend) > 0.7) + (region == "east") + luck / 2 - 1.3
        labels = tuple("abcd"[:classes])
        if classes:
            signal = pd.Categorical(
                np.array(labels)[np.digitize(signal, np.linspace(-3, 3, classes + 1)[1:-1])]
            )
        frame = pd.DataFrame(
            {"slope": slope, "bend": bend, "noise": noise, "region": pd.Categorical(region), "y": signal}
        )
        frame = frame.assign(_key=[f"k{n:06}" for n in range(rows)], _row=frame.index + 1, _group=frame.index)
        inputs = [Input(name=name, type="number") for name in ("slope", "bend", "noise")]
        return frame, Problem(
            task="classification" if classes else "regression",
            target="y",
            classes=labels,
            inputs=(*inputs, Input(name="region", type="category")),
        )

    return make


@pytest.fixture(scope="session")
def study_of():
    """A study with small grids, whose validation rows are the last share."""

    def make(rows, problem, validation=0.25, drop=(), **search):
        cut = round(len(rows) * (1 - validation))
        spec = SearchSpec.model_validate({**FEW, "folds": "holdout", **search})
        return Study(rows[:cut], rows[cut:].reset_index(drop=True), problem, spec, drop, 0.5, 0)

    return make

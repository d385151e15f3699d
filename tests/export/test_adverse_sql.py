"""The SQL's adverse reasons are those of predict."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model.making import DEBT, LABELS, MEMBERS, REGION, client_model, clients, fit

from hedgerow.errors import InputError
from hedgerow.export.sql import to_sql
from hedgerow.model.output_stage import Calibration
from hedgerow.scoring.scorer import Scorer

WORDED = {DEBT: {"reason": "R1 It's too much"}, "age": {"reason": "R2 Young"}, "plan": {"reason": "R2 Young"}}
FAMILIES = {"linear": MEMBERS["linear"], "additive": ("additive", {}), "scorecard": ("scorecard", {})}


@cache
def fitted(family):
    return fit(clients(), [FAMILIES[family]], LABELS[2], id="id", columns=WORDED)


@cache
def scored(family, is_calibrated):
    model, contract = fitted(family)
    if is_calibrated == "favoured":
        model = replace(
            model, problem=model.problem.model_copy(update={"favourable": model.problem.positive})
        )
    if is_calibrated:
        line = Calibration(slopes=(0.7, 1.2), shifts=(0.1, -0.2))
        model = replace(model, output=model.output.model_copy(update={"calibration": line}))
    table = clients(rows=80, seed=1)
    table.loc[0, DEBT] = np.inf
    return model, contract, table, pd.concat(Scorer(model, contract, adverse=True).chunks(table, Path()))


@pytest.mark.parametrize("is_calibrated", [False, True, "favoured"])
@pytest.mark.parametrize("family", FAMILIES)
def test_they_agree_with_predict(database, family, is_calibrated):
    model, contract, table, expected = scored(family, is_calibrated)
    database.store(table)
    found = database.query(to_sql(model, contract, "clients", database.dialect))
    assert list(found) == list(expected) and expected["reason_3"].notna().any()
    for rank in range(1, 5):
        reason, value, size = (f"{name}_{rank}" for name in ("reason", "value", "contribution"))
        assert found[reason].fillna("").tolist() == expected[reason].fillna("").tolist()
        np.testing.assert_allclose(found[size].astype(float), expected[size], atol=1e-8)
        is_plain = expected[reason].isin([REGION, "owner", "R1 It's too much", "R2 Young"])
        assert found[value][is_plain].fillna("").tolist() == expected[value][is_plain].fillna("").tolist()


def test_a_linear_model_has_them_only_on_request_and_trees_say_what_to_do():
    assert "reason_1" not in to_sql(*client_model(2, ("linear",)), "clients", "sqlite")
    assert "reason_1" in to_sql(*client_model(2, ("linear",)), "clients", "sqlite", adverse=True)
    with pytest.raises(InputError, match="predict --adverse"):
        to_sql(*client_model(2, ("tree",)), "clients", "sqlite", adverse=True)

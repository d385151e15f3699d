"""A dict is scored without the table reader where it can be, and then gets exactly what the reader gives."""

from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model.making import DEBT, LABELS, MEMBERS, REGION, client_model, clients, fit

import hedgerow
from hedgerow.fit.readable import narrowed, with_points
from hedgerow.scoring import scorer
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.loaded import Model

GAPS = [None, np.nan, pd.NA, pd.NaT, "", "?", "NA"]
CELLS = {
    "id": [7, "A-7", "7.0", " 7", "#N/A", "é", 7.5, 2**70, True, "-999"],
    "age": [18, 17.99, 110, 111, -999, "-999.0", np.int64(40), np.float32(40.1), "40", True, Decimal("40.5")],
    DEBT: [-0.0, np.inf, 1e38, 1e39, 10**400, 2**60 + 1, "0.1", "1.234", "1,5", "5%", "$3", "1e3", "٣", "-0"],
    REGION: ["north", "NORTH", " north", "Mars", "I\u0302le", "007", 7, 7.0, True],
    "plan": ["Plus", "plus", "gold"],
    "owner": [True, np.False_, 0, 1.0, 2, "YES", "n", "perhaps"],
    "opened": [
        *("2024-02-29", "2023-02-29", "1959-12-31", "1969-12-31T23:59:59.999999", "9999-12-31 01:02:03.7"),
        *("2024-03-25 09:30", "2024-03-25T09:30:00+02:00", "20240325", "2024-W13-1", "2024-03-25 24:00"),
        *(date(2024, 3, 25), datetime(2024, 3, 25, 9), datetime(2024, 3, 25, tzinfo=UTC), 45594),
        pd.Timestamp("2024-03-25 09:30:00.123456789"),
    ],
}


def held(model, contract):
    return Model(ChosenModel(model, contract, Path()))


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert found.attrs == expected.attrs


@pytest.mark.parametrize("name", CELLS)
def test_any_cell_scores_as_in_a_table(name):
    model, row = held(*client_model(0, ("linear",))), clients().dropna().iloc[0].to_dict()
    for cell in (*CELLS[name], *GAPS):
        assert_same(model.predict(row | {name: cell}), model.predict([row | {name: cell}]))


def with_exposure():
    table = clients(0).assign(
        years=np.linspace(0.1, 2, 400), at=[f"{n % 24:02}:{n % 60:02}" for n in range(400)]
    )
    model, contract = fit(table, [("additive", {"loss": "poisson"}), MEMBERS["linear"]], exposure="years")
    return replace(model, problem=model.problem.model_copy(update={"exposure": "years"})), contract, table


def with_scorecard():
    model, contract = fit(clients(), [("scorecard", {})], LABELS[2])
    return with_points(narrowed(model), None), contract, clients()


@pytest.mark.parametrize(
    "make",
    [
        lambda: (*client_model(3, ("boosted", "linear", "multiway")), clients(3)),
        lambda: (*client_model(2, ("multiway",)), clients()),
        with_exposure,
        with_scorecard,
    ],
)
def test_ordinary_rows_skip_the_reader_and_get_the_same_bits(make, monkeypatch):
    *made, table = make()
    # A blank region may be the text "NA", lost on its way through pandas, so the reader must see it.
    model, table = held(*made), table.dropna(subset=REGION)[:60].reset_index(drop=True)
    expected = model.predict(table, reasons=2)
    monkeypatch.delattr(scorer, "read_for_scoring")
    found = [model.predict(row, reasons=2) for row in table.to_dict("records")]
    pd.testing.assert_frame_equal(pd.concat(found, ignore_index=True), expected, check_exact=True)


def test_names_are_matched_and_refused_as_in_a_table():
    model, row = held(*client_model()), clients().dropna().iloc[0].to_dict()
    assert_same(model.predict({f" {name.upper()}": cell for name, cell in row.items()}), model.predict([row]))
    with pytest.raises(hedgerow.InputError, match="both named"):
        model.predict(row | {"AGE": 30})
    del row["id"]
    assert_same(model.predict(row), model.predict([row]))

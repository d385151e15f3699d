"""A model that follows time gives the same in every export."""

from dataclasses import replace

import pytest
from export import test_onnx, test_sql
from moving_tables import TABLES, awkward, run_of

from hedgerow.export.rules import to_rules
from hedgerow.model.file import read_model


def model_of(name):
    return read_model(run_of(name)[1].artifacts["model"])


@pytest.mark.parametrize("name", TABLES)
def test_sql_agrees_with_predict(database, name):
    test_sql.agreed(database, *model_of(name), awkward(name).astype({"id": "str"}))


@pytest.mark.parametrize("name", TABLES)
def test_onnx_agrees_with_predict(name):
    test_onnx.agreed(*model_of(name), awkward(name))


def test_the_day_of_the_year_is_the_same_everywhere(database):
    model, contract = model_of("log")
    features = tuple(
        one.model_copy(update={"kind": "date"}) if one.kind == "weekday" else one for one in model.features
    )
    dated = replace(model, features=features)
    test_sql.agreed(database, dated, contract, awkward("log").astype({"id": "str"}))
    test_onnx.agreed(dated, contract, awkward("log"))


def test_the_rules_give_every_figure_of_the_trend():
    model, _ = model_of("log")
    text = to_rules(replace(model, members=[one for one in model.members if one.family == "linear"]))
    path, (weekday, size) = (
        model.trend.path,
        sorted(model.trend.terms[:2], key=lambda term: hasattr(term, "slope")),
    )
    for figure in (*path.levels[0], *path.growth, size.slope, size.centre, *filter(None, weekday.effects)):
        assert f"{abs(figure):.10g}" in text

"""The graph runs under onnxruntime, and agrees with predict."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.histories import linear_model, tables, with_features, with_payments
from model.making import (
    CASES,
    DEBT,
    LABELS,
    MEMBERS,
    RULES,
    awkward_clients,
    client_model,
    clients,
    fit,
)

from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.fit.readable import narrowed, with_points
from hedgerow.model.output_stage import Calibration, OutputStage
from hedgerow.schemas.spec import Points
from hedgerow.scoring.scorer import Scorer

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")


def run_graph(model, contract, table):
    from hedgerow.export.onnx_graph.model import to_onnx

    graph, _ = to_onnx(model, contract, "a test")
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    feed = {}
    for one in session.get_inputs():
        cells = table[one.name.removeprefix("input_")]
        is_number = one.type == "tensor(double)"
        feed[one.name] = (
            cells.to_numpy(float) if is_number else cells.astype("str").fillna("").to_numpy(object)
        )
    return pd.DataFrame(
        dict(zip([one.name for one in session.get_outputs()], session.run(None, feed), strict=True))
    )


def agreed(model, contract, table, fed=None, **options):
    """What the graph gives, once it has been compared with predict."""
    found = run_graph(model, contract, table if fed is None else fed)
    scorer = Scorer(model, contract, **options)
    expected = pd.concat(scorer.chunks(table, Path())).drop(columns=["id", "caution"], errors="ignore")
    assert list(found) == list(expected)
    assert (found["problem"] != "").tolist() == expected.pop("problem").notna().tolist()
    assert found["undecided"].tolist() == expected.pop("undecided").fillna(False).tolist()
    for name, values in expected.items():
        if pd.api.types.is_numeric_dtype(values):
            np.testing.assert_allclose(found[name], values.astype(float), rtol=1e-11, atol=1e-11)
        else:
            assert found[name].tolist() == values.fillna("").tolist()
    return found


def with_awkward_owners():
    table = awkward_clients(200).copy()
    table["owner"] = table["owner"].astype("str")
    table.loc[24:29, "owner"] = ["perhaps", "YES", "n", "1", "0.0", "NA"]
    return table


@pytest.mark.parametrize(("classes", "members"), CASES)
def test_every_family_and_blend_agrees_with_predict(classes, members):
    found = agreed(*client_model(classes, members), with_awkward_owners())
    assert found.index[found["problem"] != ""].tolist() == [12, 13, 16, 17, 20, 21, 23, 24]
    assert found["problem"][12] == "age is below the minimum, 18"


@pytest.mark.parametrize(
    ("classes", "family", "settings"),
    [
        *((classes, "additive", {}) for classes in LABELS),
        (2, "scorecard", {}),
        *((0, family, {"loss": "poisson"}) for family in ("additive", "linear")),
        (0, "boosted", MEMBERS["boosted"][1] | {"loss": "gamma"}),
    ],
)
def test_curves_and_log_links_agree_with_predict(classes, family, settings):
    made = fit(clients(classes), [(family, settings)], LABELS[classes], missing=["?"], columns=RULES)
    assert agreed(*made, with_awkward_owners()).iloc[:, min(classes, 1)].nunique() > 10


@pytest.mark.parametrize("member", [("scorecard", {}), MEMBERS["boosted"]])
def test_points_are_an_output(member):
    model, contract = fit(clients(), [member], LABELS[2], columns=RULES)
    model = with_points(narrowed(model), Points(base=500, odds=10, double=40))
    assert agreed(model, contract, with_awkward_owners())["points"].nunique() > 10


def test_exposure_scales_the_prediction_which_is_never_negative():
    table = clients(0).assign(years=np.linspace(0.1, 2, 400))
    model, contract = fit(table, [MEMBERS["linear"]], exposure="years")
    output = OutputStage(cutoff=0.5, calibration=Calibration(slopes=(1,), shifts=(-4,)), never_negative=True)
    model = replace(model, problem=model.problem.model_copy(update={"exposure": "years"}), output=output)
    table.loc[:2, "years"] = [np.nan, -1, 0]
    found = agreed(model, contract, table)
    assert found["problem"][0] == "years is missing"
    assert 0 < (found["prediction"] == 0).mean() < 1


def test_times_of_day_and_durations_are_given_in_seconds():
    seconds = np.random.default_rng(0).integers(0, 86_400, (2, 300)).astype(float)
    spans = pd.to_timedelta(seconds[1], unit="s")
    table = pd.DataFrame({"at": pd.to_datetime(seconds[0], unit="s").strftime("%H:%M:%S"), "took": spans})
    model, contract = fit(table.assign(y=seconds.sum(axis=0)), [MEMBERS["linear"], MEMBERS["tree"]])
    assert [feature.kind for feature in model.features] == ["clock", "number"]
    agreed(model, contract, table, table.assign(at=seconds[0], took=seconds[1]))


@pytest.mark.parametrize("rows", [0, 1])
def test_one_row_or_none(rows):
    assert len(agreed(*client_model(3, ("boosted", "linear", "multiway")), clients()[:rows])) == rows


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_calibration_and_the_cutoff_are_in_the_graph(classes):
    model, contract = client_model(classes, ("tree",))
    curve = Calibration(slopes=(0.7, 1.4, 2.0)[: classes or 1], shifts=(0.3, -0.2, 0.1)[: classes or 1])
    agreed(replace(model, output=OutputStage(cutoff=0.2, calibration=curve)), contract, with_awkward_owners())


def test_dates_are_read_over_the_whole_calendar():
    rng, (model, contract) = np.random.default_rng(0), client_model(0, ("linear",))
    contract = contract.model_copy(
        update={
            "columns": contract.columns
            | {"opened": contract.columns["opened"].model_copy(update={"min": None})}
        }
    )
    moments = pd.to_datetime(rng.integers(-4e9, 7e9, 600), unit="s").astype(str).tolist()
    moments[:7] = [
        "2000-02-29", "2100-03-01T00:00", "2024-12-31T23:59:59.999999Z", "1969-12-31 23:00:00+00:00",
        "2023-02-29", "2024-04-31", "soon",
    ]  # fmt: skip
    found = agreed(model, contract, clients(0, 600).assign(opened=moments))
    assert found.index[found["problem"] != ""].tolist() == [4, 5, 6]


@pytest.mark.parametrize("family", ["tree", "boosted"])
def test_a_thousand_categories_in_deep_trees_and_prices_in_millions(family):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 1_100, (2, 8_000))
    table = pd.DataFrame(
        {"street": [f"Rue de l'Église (nº {n}) .*" for n in codes[0]], "kind": codes[1] % 70}
    )
    table["y"] = 1e6 * (rng.normal(size=1_100)[codes[0]] + rng.normal(size=70)[table["kind"]])
    settings = MEMBERS[family][1] | {"max_depth": 9, "min_leaf": 2}
    made = fit(
        table, [(family, settings)], columns={name: {"type": "category"} for name in ("street", "kind")}
    )
    assert agreed(*made, table[:3_000])["prediction"].nunique() > 50


def test_a_value_on_a_threshold_takes_the_same_side():
    model, contract = client_model(0, ("boosted",))
    trees = model.members[0].predictor
    bounds = np.array([test for test, column in zip(trees.test, trees.column, strict=True) if column == 1])
    edges = np.concatenate([bounds[bounds < 100], np.nextafter(bounds[bounds < 100], 100)])
    assert len(edges) > 10
    agreed(model, contract, clients(0, len(edges)).assign(**{DEBT: edges}))


def test_a_tied_leaf_and_a_column_named_like_an_output():
    table = pd.DataFrame({"problem": list("aabbcc"), "_1": 1.5, "y": ["no", "yes", "yes", "yes", "no", "no"]})
    made = fit(table, [("tree", {"max_depth": 2, "min_leaf": 1, "splits": "multiway"})], ("no", "yes"))
    assert agreed(*made, table)["undecided"].tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize("family", ["tree", "boosted"])
def test_a_model_without_a_split(family):
    table = pd.DataFrame({"size": [1.5, 2.5, 3.5, 4.5], "y": [1.0, 2.0, 6.0, 3.0]})
    made = fit(table, [(family, MEMBERS[family][1] | {"min_leaf": 4})])
    assert agreed(*made, table)["prediction"].tolist() == pytest.approx([3] * 4)


def ledger_rows(rows=150):
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(-500_000, 500_000, rows), unit="h")
    table = pd.DataFrame(
        {
            "a": rng.choice([-7.5, -1, 0, 0.25, 1, 2, 2.5, 10, 1000], rows),
            "b": rng.choice([-2, 0, 0.5, 3, 400], rows),
            "kind": rng.choice(["Card", "card", "o'ther", "Île"], rows),
            "owner": rng.choice(["yes", "no"], rows),
            "opened": (pd.Timestamp("1980-01-31") + hours).astype(str),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1).assign(y=rng.normal(size=rows))


def notes_on(model, contract):
    from hedgerow.export.onnx_graph.model import to_onnx

    return " ".join(to_onnx(model, contract, "a test")[1])


@pytest.mark.parametrize(
    "expressions",
    [
        ["a / b", "a % b", "a // b", "-a * b + 1", "pow(a, b) > 5", "abs(a) - sign(b)", "a + NULL"],
        ["round(a)", "round(a / 7, 2)", "floor(a) + ceil(a)", "trunc(a)", "CAST(a AS INTEGER)"],
        ["ln(a)", "log(a)", "log2(a)", "log(3, a)", "sqrt(a)", "exp(a / 500)", "sin(a) + cos(radians(b))"],
        ["least(a, b, 2)", "greatest(a, b)", "coalesce(a, b, 5)", "nullif(a, 1)", "a IS DISTINCT FROM b"],
        ["owner AND a > 0", "NOT owner OR a <= b", "a NOT BETWEEN 0 AND b", "a IN (1, b)", "owner IS TRUE"],
        ["kind = 'CARD'", "kind NOT IN ('O''ther', 'île')", "kind IS NULL", "a IS NOT NULL", "owner + 1"],
        ["CASE WHEN a > 0 THEN 'in' WHEN a < 0 THEN kind END", "coalesce(kind, 'none')", "upper(kind)"],
        ["CASE kind WHEN 'card' THEN a ELSE b END", "CASE a WHEN 1 THEN 5 END", "if(owner, 1, a)"],
        [f"{part}(opened)" for part in ("year", "quarter", "month", "day", "dayofyear", "dayofweek", "hour")],
        [f"date_diff('{unit}', opened, DATE '2024-03-01')" for unit in ("year", "month", "week", "day")],
        ["opened + INTERVAL 1 MONTH", "opened - INTERVAL 3 DAY", "opened + a", "opened >= '1980-01-01'"],
        ["date_trunc('quarter', opened)", "date_trunc('week', opened)", "isodow(opened) + minute(opened)"],
    ],
    ids=lambda expressions: expressions[0],
)
def test_derived_columns_are_computed_in_the_graph(expressions):
    table, derive = ledger_rows(), {f"made{at}": sql for at, sql in enumerate(expressions)}
    rows, contract, _ = with_features(table, derive=derive, features=list(derive))
    model = linear_model(rows, contract)
    assert model.sources == list(derive) and "data.derive" not in notes_on(model, contract)
    agreed(model, contract, table)


def test_the_graph_keeps_data_where_and_a_derived_columns_rules():
    table, derive = ledger_rows(), {"half": "a / 2", "share": "half / b"}
    data = {"features": ["share"], "columns": {"half": {"max": 100}}, "max_quarantined": 1}
    rows, contract, _ = with_features(table, derive=derive, where="owner OR kind = 'card'", **data)
    found = agreed(linear_model(rows, contract), contract, table)
    assert set(found["problem"]) == {"", "half is above the maximum, 100", "the row is outside data.where"}


def test_what_the_graph_cannot_compute_is_named_and_becomes_an_input():
    table, derive = ledger_rows(), {"letters": "length(kind)", "each": "a / letters"}
    rows, contract, _ = with_features(table, derive=derive, where="kind LIKE '%r%'", features=["each"])
    model, within = linear_model(rows, contract), table[table["kind"].str.contains("r")]
    said = notes_on(model, contract)
    assert 'data.derive for "letters",' in said and "Outside the graph: data.where" in said
    agreed(model, contract, within, within.assign(letters=within["kind"].str.len()))


def test_related_features_are_named_and_become_inputs():
    main, payments = tables()
    rows, contract, _ = with_payments(main, payments)
    model, related = linear_model(rows, contract), RelatedTables.of(contract, None, {"payments": payments})
    assert "Outside the graph: the related tables" in notes_on(model, contract)
    agreed(model, contract, main, rows, related=related)

"""Whatever an expression is, and whatever a cell holds, an export gives what predict gives or is refused."""

from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from export.expressions import COLUMNS, awkward_table, expressions
from export.test_onnx import run_graph
from features.histories import linear_model, with_features, with_payments

from hedgerow.errors import InputError
from hedgerow.export.sql import to_sql
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.scoring.scorer import Scorer
from hedgerow.sql import letters

pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")

SEEDS = range(3)
DECLARED = {name: {"type": kind} for name, kind in COLUMNS.items()}


class Case:
    """A linear model in which every feature has some weight, so that any change to one shows."""

    def __init__(self, table, scored=None, **data):
        self.rows, self.contract, _ = with_features(table, max_quarantined=1, **data)
        self.model, self.table = linear_model(self.rows, self.contract), table if scored is None else scored
        self.expected = pd.concat(Scorer(self.model, self.contract).chunks(self.table, Path()))

    def agrees(self, found):
        is_scored = found["problem"].fillna("") == ""
        assert is_scored.tolist() == self.expected["problem"].isna().tolist()
        np.testing.assert_allclose(found["prediction"].astype(float), self.expected["prediction"], atol=1e-8)
        assert self.expected["prediction"].nunique() > 1

    def agrees_in(self, database):
        database.store(self.table)
        found = database.query(to_sql(self.model, self.contract, "clients", database.dialect))
        self.agrees(found)
        assert found["caution"].isna().tolist() == self.expected["caution"].isna().tolist()

    def agrees_in_onnx(self):
        """A derived column that the graph takes as an input is given as predict has it."""
        made = {name: self.rows[name] for name in self.contract.derived}
        self.agrees(run_graph(self.model, self.contract, self.table.assign(**made)))


@cache
def generated(seed, without="nothing"):
    """Numbers reach the model by their logarithms, so that the largest does not drown the rest."""
    derive, features = {}, []
    for at, (kind, sql) in enumerate(expressions(seed, 30)):
        if without not in sql:
            derive[name := f"made{at}"] = sql
            derive |= {f"{name}_size": f"sign({name}) * ln(1 + abs({name}))"} if kind == "N" else {}
            features.append(f"{name}_size" if kind == "N" else name)
    return Case(awkward_table(seed), columns=DECLARED, derive=derive, features=features)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_expressions_agree_in_sql(database, seed):
    case = generated(seed)
    if database.dialect == "sqlite" and any(
        "split_part" in one.sql for one in case.contract.derived.values()
    ):
        with pytest.raises(InputError, match=r"split_part.*has no form in SQLite"):
            case.agrees_in(database)
        case = generated(seed, "split_part")
    case.agrees_in(database)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_expressions_agree_in_onnx(seed):
    generated(seed).agrees_in_onnx()


@pytest.mark.slow
def test_generated_expressions_agree_in_mlflow(tmp_path, monkeypatch):
    from export.test_mlflow import exported_alone

    pytest.importorskip("mlflow")
    monkeypatch.syspath_prepend(tmp_path)  # So that what MLflow's loader adds to the path is undone.
    case = generated(0)
    served, _, _ = exported_alone(tmp_path, case.model, case.contract)
    case.agrees(served.predict(case.table.rename(columns=str.upper)))


@cache
def plain_cells():
    """No expression: each cell in another spelling than the one that was fitted."""
    words = ["Île de Ré", "Straße", "strasse 2", "İzmir", "οδός", "Москва", "north", None]
    table = pd.DataFrame({"word": words * 3, "size": np.arange(24.0), "y": np.sin(np.arange(24))})
    table["seen"] = pd.date_range("2024-01-01", periods=24, freq="55h").strftime("%Y-%m-%d %H:%M")
    scored = table[:12].assign(
        word=["ÎLE de rÉ", "I\u0302LE DE Re\u0301", "STRASSE", "Straße 2", "İZMIR", "izmir", "ΟΔΌΣ", "мОСКВА",
              "null", "NA", "NORTH", "Île"],
        size=[1e-300, 5e-324, -1e-310, *range(9)],
        seen=["2024-01-09 23:30+02", "2024-01-09T23:30:15-0530", "2024-01-09 23:30:15.25 +02:00", None,
              "2024-02-30", "2023-02-29", "2024-02-29 10:00Z", "2024-01-09 24:30", "2024-01-09 23:61",
              "2024-01-09 23:59:59.9999999", "2024-01-09", "2024-01-09 23:30+2x"],
    )  # fmt: skip
    return Case(table, scored)


def test_cells_in_other_spellings_agree_in_sql(database):
    plain_cells().agrees_in(database)


def test_cells_in_other_spellings_agree_in_onnx():
    plain_cells().agrees_in_onnx()


def test_many_ruled_columns_with_accents_stay_within_the_parsers_depth(database):
    words = {f"word{at}": np.roll(["Île", "Ré", "Oléron"] * 4, at) for at in range(22)}
    table = pd.DataFrame(words | {"y": np.sin(np.arange(12))})
    ruled = {name: {"type": "category", "values": ["Île", "Ré", "Oléron"]} for name in [*words, "made"]}
    scored = table.assign(word0=["ÎLE", "rÉ", "Yeu"] * 4)
    Case(table, scored, columns=ruled, derive={"made": "upper(word1)"}).agrees_in(database)


def test_numbers_written_as_text_agree(database):
    table = plain_cells().table[:8].assign(word="north", seen=None)
    sizes = ["1e-300", "1e-999", "1e999", "-1E+300", "1e005", f"0.{'0' * 400}1", "9" * 400, "2"]
    training = plain_cells().rows[["size", "y"]]
    Case(training, table.assign(size=sizes)).agrees_in(database)


def nested(form, times, start):
    for at in range(times):
        start = form.format(start, at=at)
    return start


LARGE = {
    "nested replace": {"made": nested("replace({}, '{at}', 'é')", 25, "s")},
    "nested case": {"made": nested("case when a > {at} then {at} else {} end", 25, "b")},
    "nested division": {"made": nested("round({} / (b + {at}), 2) % 7", 10, "a")},
    "long sum": {"made": " + ".join(f"{at} * sign(a - {at})" for at in range(120))},
    "long choice": {"made": f"coalesce({', '.join(f'nullif(sign(a), {at % 2})' for at in range(140))})"},
    "many columns": {f"made{at}": f"sign(a - {at})" for at in range(130)},
    "long chain": {"made0": "sign(a)"} | {f"made{at + 1}": f"made{at} + 1" for at in range(130)},
    "read as categories": {"made": "a / 3", "made_too": "a > b"},
    "ruled": {"made": "d + a / 7", "made_too": "a / 4"},
}


@cache
def large(name):
    columns = DECLARED | {made: {"type": "category"} for made in LARGE[name] if "categories" in name}
    columns |= {"made": {"min": "1900-01-01"}, "made_too": {"max": "7"}} if name == "ruled" else {}
    table = awkward_table(0, 24).assign(a=np.linspace(-3, 30, 24), b=np.linspace(9, -2, 24))
    return Case(table, columns=columns, derive=LARGE[name], features=list(LARGE[name]))


@pytest.mark.parametrize("name", LARGE)
def test_deep_long_and_many_expressions_agree(database, name):
    large(name).agrees_in(database)


def test_a_long_sum_stays_inside_the_graph():
    case = large("long sum")
    case.agrees(run_graph(case.model, case.contract, case.table))


def test_what_sqlite_cannot_run_is_refused_when_it_is_written(monkeypatch):
    case = large("nested case")
    monkeypatch.setattr("hedgerow.sql.parts.Parts.kept_small", lambda _, sql: f"ABS({sql}, 1)")
    with pytest.raises(InputError, match="SQLite could not run this model's SQL"):
        to_sql(case.model, case.contract, "risk.clients", "sqlite")


def test_keys_match_whatever_the_case_of_their_accents(database):
    main = pd.DataFrame({"customer": ["Émile", "ørsted", "Weiß"], "asked": "2024-03-01", "y": [1.0, 2, 4]})
    paid = pd.DataFrame(
        {"payer": ["éMILE", "ØRSTED", "Ørsted", *["WEIß"] * 3, "Weiss"], "paid": "2024-02-01"}
    )
    rows, contract, _ = with_payments(main, paid)
    model = linear_model(rows, contract)
    scorer = Scorer(model, contract, related=RelatedTables.of(contract, None, {"payments": paid}))
    database.store(main)
    database.store(paid, "payments")
    found = database.query(to_sql(model, contract, "clients", database.dialect))
    np.testing.assert_allclose(found["prediction"], pd.concat(scorer.chunks(main, Path()))["prediction"])
    assert rows["payments.count_all"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("case", "table"), [("lower", letters.lower_case), ("upper", letters.upper_case)])
def test_the_tables_of_letters_are_duckdbs(case, table):
    (found,) = duckdb.execute(f"select {case}(?)", ["".join(table())]).fetchone()
    assert found == "".join(table().values())

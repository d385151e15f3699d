"""The exported folder, under MLflow's own server and loader."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import packages_distributions, requires

import httpx
import pandas as pd
import psutil
import pytest
import yaml
from features.histories import linear_model, tables, with_payments
from model.making import LABELS, REGION, client_model, clients, fit, spec_with
from packaging.requirements import Requirement
from pipelines import command_here
from waiting import eventually

import hedgerow
from hedgerow.features.policy import checked_rules
from hedgerow.fit.readable import narrowed, with_points
from hedgerow.model.file import write_model
from hedgerow.schemas.spec import RuleSpec

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder, the model that it was made from, and what the command said."""
    pytest.importorskip("mlflow")
    folder = tmp_path_factory.mktemp("exported")
    spec = spec_with(folder, client_model(2, ("boosted", "linear", "tree")))
    done = command_here("export", spec, "--format", "mlflow", "-o", folder / "served")
    assert done.returncode == 0, done.stderr
    return folder / "served", hedgerow.load(spec), " ".join(done.stdout.split())


@pytest.fixture
def server(exported, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    advised = exported[2].partition("`mlflow ")[2].partition("`")[0].split()
    line = [exported[0] if word == "FOLDER" else word for word in advised] + [
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    # MLflow starts uvicorn by name. numba would write its cache into the folder.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    process = psutil.Popen([sys.executable, "-m", "mlflow", *line], cwd=tmp_path, env=environment)
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    def is_up():
        assert process.poll() is None
        try:
            return client.get("/ping").is_success
        except httpx.TransportError:
            return False

    try:
        eventually(is_up, 240)
        yield client
    finally:
        client.close()
        for one in [*process.children(recursive=True), process] if process.poll() is None else ():
            one.kill()
        process.wait()


def awkward_clients():
    table = clients(rows=40, seed=1).astype({"owner": "str"})
    table.loc[0, "age"], table.loc[1, "owner"], table.loc[2, REGION] = 3, "no", "Mars"
    return table


def test_the_folder_has_a_signature_and_no_pickle(exported):
    folder, model, _ = exported
    assert not [one for one in folder.rglob("*") if one.is_file() and one.read_bytes().startswith(b"\x80")]
    assert not [one for one in folder.rglob("*") if one.suffix in (".pkl", ".nbi", ".nbc")]
    signature = yaml.safe_load((folder / "MLmodel").read_text())["signature"]
    inputs, outputs = ([one["name"] for one in json.loads(signature[side])] for side in ("inputs", "outputs"))
    assert inputs[: len(model.columns) + 1] == [*model.columns, "id"]
    assert ["id", *outputs] == list(model.predict(clients(rows=3)))


def test_mlflow_serves_what_predict_gives(exported, server):
    table = awkward_clients()
    expected = json.loads(
        exported[1].predict(table, reasons=1).to_json(orient="records", double_precision=15)
    )
    for orient, case in [("records", str), ("split", str), ("records", str.upper), ("split", str.title)]:
        rows = json.loads(table.rename(columns=case).to_json(orient=orient, date_format="iso"))
        answer = server.post("/invocations", json={f"dataframe_{orient}": rows, "params": {"reasons": 1}})
        assert "NaN" not in answer.text
        assert answer.json()["predictions"] == [pytest.approx(row) for row in expected]
    refusal = server.post("/invocations", json={"dataframe_records": [{"age": 30}]})
    assert (refusal.status_code, "plan" in refusal.text) == (400, True)


def test_the_folder_scores_by_its_own_code_and_lists_what_that_imports(exported, tmp_path):
    folder, model, _ = exported
    table = awkward_clients().assign(age=30)  # Whole numbers, which MLflow refuses for a double.
    table.to_parquet(tmp_path / "rows.parquet")
    script = """if True:
        import json, sys, mlflow.pyfunc, pandas
        mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_parquet("rows.parquet")).to_parquet("out")
        ours = [module for name, module in list(sys.modules.items()) if name.startswith("hedgerow")]
        assert all(module.__file__.startswith(sys.argv[1]) for module in ours)
        print(json.dumps(list({name.split(".")[0] for name in sys.modules})))"""
    environment = os.environ | {"PYTHONPATH": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script, folder], cwd=tmp_path, env=environment)
    expected = model.predict(table)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out").astype(expected.dtypes), expected)

    def with_dependencies(names):
        found = set()
        while names:
            found |= names
            needed = (Requirement(line) for name in names for line in requires(name) or ())
            names = {one.name.lower() for one in needed if not one.marker or one.marker.evaluate()} - found
        return found

    owners = packages_distributions()
    imported = {owner.lower() for name in json.loads(printed) for owner in owners.get(name, ())}
    listed = {Requirement(line).name for line in (folder / "requirements.txt").read_text().split()}
    ours = {Requirement(line).name for line in requires("hedgerow") if "extra" not in line}
    assert "prefect" not in imported | listed
    assert imported & ours <= with_dependencies(listed)


def exported_alone(folder, model, contract):
    """The model as MLflow loads it and as hedgerow does, and what the command said."""
    import mlflow.pyfunc

    write_model(folder / "model.json", model, contract)
    done = command_here("export", folder / "model.json", "--format", "mlflow", "-o", folder / "served")
    assert done.returncode == 0, done.stderr
    return mlflow.pyfunc.load_model(str(folder / "served")), hedgerow.load(folder / "model.json"), done.stdout


@pytest.fixture
def own_path(monkeypatch):
    """MLflow's loader puts the folder's code first on the path."""
    pytest.importorskip("mlflow")
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_scorecard_serves_its_points_and_adverse_reasons(tmp_path, own_path):
    model, contract = fit(clients(), [("scorecard", {})], LABELS[2])
    model, rule = with_points(narrowed(model), None), {"when": "age > 60", "then": "1", "reason": "R1 Age"}
    rules = checked_rules([RuleSpec(**rule)], contract, model.problem)
    model = replace(model, output=model.output.model_copy(update={"rules": rules}))
    served, ours, _ = exported_alone(tmp_path, model, contract)
    table = clients(rows=30, seed=1)
    found, expected = served.predict(table, {"adverse": True}), ours.predict(table, adverse=True)
    assert {"points", "value_1", "caution"} <= set(found)
    assert (found["rule"] == "R1 Age").tolist() == (table["age"] > 60).tolist()
    assert found.to_json() == expected.to_json()


def test_derived_related_and_word_features_are_computed_from_the_request(tmp_path, own_path):
    main, payments = tables()
    main["note"] = ["paid late again" if y > 0 else "a sound client" for y in main["y"]]
    data = {"derive": {"half": "income / 2"}, "columns": {"note": {"type": "text", "use": "words"}}}
    rows, contract, _ = with_payments(main, payments, data)
    model = linear_model(rows, contract)
    served, ours, said = exported_alone(tmp_path, model, contract)
    assert {"half", "note", "payments.count_all"} <= set(model.sources) and '"related"' in said
    assert "duckdb==" in (tmp_path / "served/requirements.txt").read_text()
    for history in (payments, payments[:0]):
        related = f'{{"payments": {history.to_json(orient="records")}}}'
        expected = ours.predict(main, related={"payments": history})
        assert served.predict(main, {"related": related}).to_json() == expected.to_json()
    for related in ("", '{"payments": "payments.csv"}'):
        with pytest.raises(hedgerow.InputError, match="Give their rows as JSON text"):
            served.predict(main, {"related": related})


def test_exporting_passes_on_no_advice_about_mlflows_own_arguments(tmp_path, recwarn):
    pytest.importorskip("mlflow")
    spec = spec_with(tmp_path, client_model(2, ("tree",)))
    assert command_here("export", spec, "--format", "mlflow", "-o", tmp_path / "served").returncode == 0
    assert [str(one.message) for one in recwarn if one.category is UserWarning] == []

"""`export -o` writes a whole export, and harms no other file."""

import sys
from pathlib import Path

import pytest
from model.making import client_model, spec_with
from pipelines import command_here

from hedgerow.export.formats import EXPORTERS
from hedgerow.sql.dialects import DIALECTS


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = spec_with(tmp_path, client_model(2, ("linear",)))
    return lambda form, *options: command_here("export", spec, "--format", form, *options)


def test_the_help_names_every_format_and_dialect():
    said = command_here("export", "--help").stdout
    assert [name for name in (*EXPORTERS, *DIALECTS) if name not in said] == []


def test_text_goes_to_a_file_that_a_later_export_replaces(export):
    assert export("rules", "-o", "out/model.txt").returncode == 0
    assert export("sql", "-o", "out/model.txt").returncode == 0
    assert Path("out/model.txt").read_text() == export("sql").stdout


def test_the_graph_is_saved_and_the_command_says_what_stays_outside(export):
    onnx = pytest.importorskip("onnx")
    assert "needs a path" in export("onnx").stderr
    for _ in range(2):
        assert "Outside the graph" in export("onnx", "-o", "graph").stdout
    assert onnx.load("graph", "protobuf").doc_string.startswith("From hedgerow run 0001")


@pytest.mark.parametrize("form", ["sql", "onnx", "mlflow"])
@pytest.mark.parametrize("path", ["clients.yaml", ".", "clients.hedgerow/runs/0001/new"])
def test_a_refusal_changes_no_file(export, tmp_path, form, path):
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert export(form, "-o", path).returncode == 2
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_missing_extra_is_named_and_leaves_nothing(export, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow.pyfunc", None)
    monkeypatch.delitem(sys.modules, "hedgerow.export.mlflow_folder", raising=False)
    assert 'pip install ".[mlflow]"' in export("mlflow", "-o", "served").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clients.hedgerow", "clients.yaml"]

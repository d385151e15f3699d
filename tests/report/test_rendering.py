"""The same bytes from the same artifacts, without the rows, and from the cache without heavy libraries."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from hedgerow.report.blocks import Drawn
from hedgerow.report.draw import draw
from hedgerow.report.evidence import Evidence
from hedgerow.report.first_screen import first_screen
from hedgerow.report.page import render_page
from hedgerow.report.plots import Scale, bars
from hedgerow.report.sections.provenance import spec_block
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.spec import Spec
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

AGAIN = """
import pathlib, sys
from hedgerow.flows.page import page_of
from hedgerow.report.evidence import READABLE
from hedgerow.tasks.report import report
from hedgerow.workspace.workspace import Workspace

workspace = Workspace.open(pathlib.Path(sys.argv[1]))
record = workspace.record("2")
files = {name: workspace.artifact(record, name) for name in record.digests if name in READABLE}
drawn, _ = report.perform(workspace.store, True, files, record.resolved)
digest = page_of(workspace, record, files, drawn.sections).digest
print(digest, *sorted({"numba", "pandas", "pyarrow", "scipy"} & set(sys.modules)))
"""


@pytest.fixture
def moved(weeks, tmp_path):
    """A copy of the workspace elsewhere, whose runs have lost every table of rows."""
    root = shutil.copytree(weeks[0].artifacts["report"].parents[3], tmp_path / "moved")
    for path in (root / "runs").rglob("*.parquet"):
        if path.stem not in ("trials", "curves"):
            path.unlink()
    return Workspace.open(root)


def test_a_run_renders_to_the_same_bytes_elsewhere_later_and_without_its_rows(weeks, moved):
    for original in weeks:
        record = moved.record(original.run)
        evidence = Evidence(record.artifacts)
        drawn = draw(evidence, record.resolved)
        page = render_page(record, evidence, drawn, moved.records())
        assert page.encode() == original.artifacts["report"].read_bytes()


def test_a_cached_render_loads_no_heavy_library(weeks, moved):
    line, environment = [sys.executable, "-c", AGAIN, moved.root], os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.run(line, capture_output=True, text=True, check=True, env=environment).stdout
    assert printed.split() == [weeks[1].digests["report"]]


@pytest.mark.parametrize(
    ("metric", "figure", "expected"),
    [
        ("roc_auc", Figure(value=0.55, low=0.45, high=0.65, baseline=0.5), "may be no better"),
        ("roc_auc", Figure(value=0.3, low=0.2, high=0.4, baseline=0.5), "interval is worse"),
        ("log_loss", Figure(value=0.3, low=0.2, high=0.4, baseline=0.6), "interval is better"),
        ("log_loss", Figure(value=0.3, baseline=0.6, reason="Too few rows."), "50% less than a constant"),
        ("log_loss", Figure(value=0.9, low=0.8, high=1.0, baseline=0.6), "interval is worse"),
        ("roc_auc", Figure(reason="It needs two classes."), "It needs two classes."),
    ],
)
def test_the_verdict_sets_the_score_against_the_constant(weeks, metric, figure, expected):
    record = weeks[0].model_copy(
        update={
            "resolved": weeks[0].resolved.model_copy(update={"metric": metric}),
            "test": weeks[0].test.model_copy(update={"metrics": {metric: figure}}),
        }
    )
    evidence, drawn = Evidence(record.artifacts), load(record.artifacts["report_sections"], Drawn)
    assert expected in first_screen(record, evidence).meaning
    assert "None" not in render_page(record, evidence, drawn, [])


@pytest.mark.parametrize(
    "values",
    [[0], [5], [-5], [0.5, 0.5], [-3, 7], [0.99991, 0.99997], [1e-12, 3e-12], [1e9, 1e9 + 40], [0, 5e-324],
     [-1.7e308, 1.7e308], [120_000, 480_000]],
)  # fmt: skip
def test_a_scale_holds_its_values_and_tells_its_ticks_apart(values):
    scale = Scale.over("", values)
    texts = [text for _, text in scale.ticks]
    assert all(0 <= scale.place(value) <= 100 for value in values)
    assert 2 <= len(set(texts)) == len(texts) <= 8


def test_bars_run_either_way_from_zero():
    drawn = bars("", [("up", 3, "", 0), ("down", -1, "", 0)], "")
    assert [(bar.start, bar.length) for bar in drawn.bars] == [(25, 75), (0, 25)]


def test_the_spec_is_shown_as_yaml_that_loads_without_this_machines_folders(weeks, tmp_path):
    data = {"source": str(tmp_path / "loans.csv"), "target": "outcome", "ignore": ["no", "010"]}
    text = spec_block(Spec(data=data, workspace=str(tmp_path)), weeks[0].resolved).text
    shown = Spec.model_validate(yaml.safe_load(text)).data
    assert (shown.source, shown.ignore, shown.positive) == (".../loans.csv", ("no", "010"), "bad")
    assert str(tmp_path) not in text

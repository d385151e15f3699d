"""A family and a check from outside the package, and the tables that must not fall behind the spec."""

import ast
import re
import shutil
import sys
import tomllib
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from pipelines import artifact, command_here, loans, spec_keys, write_spec

import hedgerow
from hedgerow.audit.check import Check, CheckResult, FlaggedRows
from hedgerow.audit.run import CHECKS
from hedgerow.families import FAMILIES
from hedgerow.families.family import Abilities, Family
from hedgerow.learners.links import LINKS
from hedgerow.model.explain import working
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.run import Resolved
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.spec_keys import HARMLESS, modelling_digest
from hedgerow.workspace.versions import digest_of_code

ROOT = Path(__file__).parent.parent
PLAIN = Spec.model_validate({"data": {"target": "y"}})
SHAPING = {
    "seed",
    "data.target", "data.task", "data.positive", "data.weight", "data.ignore", "data.missing", "data.columns",
    "data.snapshots", "data.outcome", "data.as_of", "data.outcome_after",
    "data.features", "data.where", "data.derive", "data.related",
    "audit.drop",
    "search.families", "search.effort", "search.metric", "search.select", "search.folds",
    "search.tree", "search.linear", "search.boosted", "search.scorecard", "search.additive",
    "data.exposure", "decision.points", "decision.cutoff_points", "decision.favourable", "decision.rules",
    "decision.costs", "decision.cutoff", "decision.flag_share", "decision.calibrate",
}  # fmt: skip


@dataclass(frozen=True)
class SlopeSettings:
    column: int


@dataclass(frozen=True)
class Slope:
    column: int
    centre: float
    slope: float
    link = "logit"
    base_scores = np.zeros(1)

    def predict(self, values):
        return LINKS["logit"].outputs(self.slope * (values[:, [self.column]] - self.centre))

    def contributions(self, values, output):
        return self.slope * (values - self.centre) * (np.arange(values.shape[1]) == self.column)

    def to_json(self):
        return vars(self)

    @classmethod
    def from_json(cls, stored):
        return cls(**stored)


class SlopeFamily(Family):
    noun = "slope"
    settings_type = SlopeSettings
    predictor_type = Slope
    abilities = Abilities(readable=True)

    def grid(self, asked, budget, shape):
        return map(SlopeSettings, range(2))

    def fit(self, examples, settings, fitting):
        values = examples.values[:, settings.column]
        slope = np.corrcoef(values, examples.target)[0, 1] / values.std()
        return Slope(settings.column, float(values.mean()), float(slope))

    def outline(self, predictor):
        return "One slope"


@working.register
def slope_working(slope: Slope, model, depth):
    return f"The log-odds rise by {slope.slope:.3g} for each unit."


def find_the_rich(subject):
    rich = subject.rows["income"].to_numpy() > 70
    finding = Finding(kind="rich", severity="info", message=f"{rich.sum()} applicants are rich.")
    return CheckResult((finding,), rows=FlaggedRows({"rich": rich}, rich, rich))


def test_a_family_and_a_check_from_outside_run_through_to_the_report(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "slope", SlopeFamily())
    monkeypatch.setattr("hedgerow.schemas.search_spec.FAMILY_NAMES", list(FAMILIES))
    monkeypatch.setitem(CHECKS, "rich", Check("The rich", "Incomes over 70", find_the_rich))
    monkeypatch.setattr("hedgerow.schemas.spec.DROPPABLE", ("rich",))
    search = {"families": "slope", "select": "simplest"}
    spec = write_spec(tmp_path, loans(), search=search, audit={"drop": "rich"})
    record = hedgerow.run(spec)

    assert (record.model.family, record.model.description) == ("slope", "One slope, on 3 columns.")
    assert record.test.metrics["roc_auc"].low > 0.5
    page = record.artifacts["report"].read_text()
    rich = artifact(record, "row_audit")["rich"].sum()
    for shown in (
        "One slope",
        "The log-odds rise by",
        "Incomes over 70",
        f"{rich} applicants are rich",
        "leaves out the rich",
    ):
        assert shown in page
    assert set(hedgerow.load(record.artifacts["model"]).predict(loans(5), reasons=1)["reason_1"]) == {
        "income"
    }
    assert "One slope" in command_here("explain", spec).stdout
    refused = command_here("export", spec, "--format", "sql")
    assert refused.returncode == 2
    assert "this model is slope" in refused.stderr


def test_every_key_is_classified_for_the_ledger():
    assert set(spec_keys()) == HARMLESS | SHAPING
    assert not HARMLESS & SHAPING


def test_a_key_that_nobody_classified_is_a_new_spec():
    class Later(Spec):
        knob: int = 0

    same, turned = (Later.model_validate({"data": {"target": "y"}, "knob": knob}) for knob in (0, 1))
    assert modelling_digest(PLAIN) == modelling_digest(same) != modelling_digest(turned)


@pytest.mark.parametrize("file", ["flows/search.py", "workspace/parquet.py", "report/templates/style.css"])
def test_the_cache_notices_a_change_anywhere_in_the_package(file, tmp_path):
    copy = shutil.copytree(ROOT / "hedgerow", tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    before = digest_of_code(copy)
    assert before == digest_of_code(ROOT / "hedgerow")
    (copy / file).write_text("changed")
    assert digest_of_code(copy) != before


def test_a_misspelt_field_is_refused_by_every_record():
    with pytest.raises(TypeError, match="no field metirc"):
        Resolved(task="regression", target="y", metric="rmse").model_copy(update={"metirc": "mae"})


def test_every_imported_package_is_declared_and_no_private_name_is_imported():
    def plain(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
    declared = {plain(name) for names in (project["dependencies"], *extras) for name in names}
    imported = set()
    for folder in ("hedgerow", "flows", "tasks", "schemas"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    imported |= {module + alias.name for alias in node.names}
    ours = {"hedgerow", "_typeshed", *sys.stdlib_module_names}
    others = {name for name in imported if name.partition(".")[0] not in ours}
    assert [name for name in others if re.search(r"\._(?!_)", name)] == []
    records = (one.read_text("RECORD") or "" for name in declared for one in distributions(name=name))
    provided = {top for record in records for top in re.findall(r"(?m)^\w+", record)}
    assert [name for name in others if name.partition(".")[0] not in provided] == []

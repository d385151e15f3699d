"""What every registered family must do."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import hedgerow
from hedgerow.export.formats import EXPORTERS, ExportRequest, exporter_for
from hedgerow.families import FAMILIES
from hedgerow.families.budget import BUDGETS, Shape
from hedgerow.families.family import Folds
from hedgerow.model.examples import to_examples
from hedgerow.model.explain import working
from hedgerow.model.features import learn_features
from hedgerow.model.file import read_model, write_model
from hedgerow.model.fitted import FittedModel, fit_member
from hedgerow.model.output_stage import OutputStage
from hedgerow.model.reasons import contributions
from hedgerow.schemas.contract import ColumnContract, Contract
from hedgerow.schemas.problem import Input, Problem
from hedgerow.schemas.search_result import Member
from hedgerow.schemas.search_spec import FAMILY_NAMES, SearchSpec

TYPES = {"x": "number", "z": "number", "kind": "category"}


def problem_of(classes, monotone=None):
    return Problem(
        task="classification" if classes else "regression",
        target="y",
        classes=tuple("abc"[:classes]),
        inputs=tuple(
            Input(name=n, type=t, monotone=monotone if n == "x" else None) for n, t in TYPES.items()
        ),
        weight="w",
    )


def table(classes, rows=600):
    rng = np.random.default_rng(classes)
    made = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "w": 1.0})
    made["kind"] = rng.choice(["p", "q", "r"], rows)
    signal = made["x"] + np.sin(3 * made["x"]) + made["z"] + (made["kind"] == "q") + rng.normal(0, 0.5, rows)
    made["y"] = pd.qcut(signal, classes, list("abc"[:classes])).astype(str) if classes else signal
    return made.assign(z=made["z"].mask(rng.random(rows) < 0.1))


def fit(name, rows, problem, asked=()):
    """The last candidate of the family's quick grid, tried and refitted as the search does it."""
    family, shape, features = FAMILIES[name], Shape.of(rows, problem), learn_features(rows, problem.inputs)
    *_, settings = family.grid(dict(asked), BUDGETS["quick"], shape)
    examples, is_held = to_examples(rows, problem, features), np.arange(len(rows)) % 4 == 0
    folds = Folds([(examples.take(~is_held), examples.take(is_held))], examples.values[:5], 0, 1)
    ((attempt, _),) = family.attempts({1: settings}, folds)
    assert attempt.held_out.shape == (is_held.sum(), len(problem.classes) or 1)
    member = Member(
        trial=1, family=name, settings=family.write(settings, shape), weight=1.0, rows=len(rows),
        rates=tuple(attempt.rates[: attempt.rounds or 0]),
    )  # fmt: skip
    return FittedModel(problem, features, OutputStage(cutoff=0.5), (fit_member(member, examples, 0, 1),))


@cache
def fitted(name, classes):
    problem = problem_of(classes)
    columns = {column: ColumnContract(type=kind) for column, kind in TYPES.items()}
    return fit(name, table(classes), problem), Contract(task=problem.task, target="y", columns=columns)


CASES = [(name, n) for name in FAMILIES for n in (0, 2, 3) if FAMILIES[name].obstacle(problem_of(n)) is None]
every_family = pytest.mark.parametrize(("name", "classes"), CASES)


def test_the_spec_names_every_family_and_only_settings_that_it_has():
    assert list(FAMILIES) == FAMILY_NAMES
    for name, family in FAMILIES.items():
        assert set(dict(getattr(SearchSpec(), name))) <= {one.name for one in fields(family.settings_type)}


def test_the_families_and_their_predictors_load_no_heavy_library():
    modules = "hedgerow.families, hedgerow.learners.linear.explain, hedgerow.learners.trees.explain"
    command = [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert {"hedgerow.learners.trees.criteria", "hedgerow.learners.trees.tree"} < loaded
    assert not loaded & {"numba", "lightgbm", "scipy", "sklearn", "pandas"}


@every_family
def test_it_learns_and_is_stored_and_loaded_whole(name, classes, tmp_path):
    (model, contract), rows = fitted(name, classes), table(classes)
    write_model(tmp_path / "model.json", model, contract)
    loaded, _ = read_model(tmp_path / "model.json")
    assert loaded.digest == model.digest
    assert np.array_equal(loaded.score(rows), model.score(rows))
    predicted = hedgerow.load(tmp_path / "model.json").predict(rows)["prediction"]
    assert ((predicted == rows["y"]).mean() if classes else predicted.corr(rows["y"])) > 0.65
    family, member = FAMILIES[name], model.lone
    assert family.describe(member.predictor, family.settings_type(**member.settings), "3 columns").endswith(
        "."
    )
    if family.abilities.readable:
        assert "x" in working(member.predictor, model, None)


@every_family
def test_its_reasons_add_up_to_the_distance_from_one_usual_prediction(name, classes):
    model, _ = fitted(name, classes)
    values, outputs, _ = model.predict(table(classes))
    output = np.full(len(values), 1 if classes else 0)
    assert np.ptp(outputs[:, output[0]] - contributions(model, values, output).sum(axis=1)) < 1e-9


@every_family
def test_it_heeds_weights(name, classes):
    rows, problem = table(classes), problem_of(classes)
    heavy = rows["y"] == "b" if classes else rows["y"] > 0
    weighted = fit(name, rows.assign(w=np.where(heavy, 10.0, 1.0)), problem)
    output = 1 if classes else 0
    assert (
        weighted.score(rows)[:, output].mean() > fitted(name, classes)[0].score(rows)[:, output].mean() + 0.01
    )


@pytest.mark.parametrize(("name", "classes"), [case for case in CASES if case[1] != 3])
def test_it_keeps_a_column_monotone_or_says_that_it_cannot(name, classes):
    rows, problem = table(classes), problem_of(classes, "increasing")
    if not FAMILIES[name].abilities.monotone:
        assert FAMILIES[name].obstacle(problem).columns == ("x",)
        return
    model = fit(name, rows, problem)
    along = np.array([model.score(rows.assign(x=x))[:, -1] for x in np.linspace(-3, 3, 40)])
    assert (np.diff(along, axis=0) >= -1e-12).all()
    assert (along[-1] > along[0]).all()


@every_family
@pytest.mark.parametrize("form", [form for form in EXPORTERS if not EXPORTERS[form].takes_any_family])
def test_it_makes_each_export_that_it_declares_and_refuses_the_others(name, classes, form):
    (model, contract), rows = fitted(name, classes), table(classes)
    if form not in FAMILIES[name].abilities.exports:
        with pytest.raises(hedgerow.InputError, match=f"this model is {name}"):
            exporter_for(form, model)
        return
    written = exporter_for(form, model).write(ExportRequest(model, contract, "a test", "rows", "sqlite"))
    assert "a test" in written
    if form == "sql":
        with closing(sqlite3.connect(":memory:")) as database:
            rows.to_sql("rows", database)
            scored = pd.read_sql(written, database)["probability_b" if classes else "prediction"]
        np.testing.assert_allclose(scored, model.score(rows)[:, 1 if classes else 0], rtol=1e-9, atol=1e-12)


def places(stored, path=()):
    yield path
    if isinstance(stored, dict | list):
        for key in stored if isinstance(stored, dict) else range(min(len(stored), 1)):
            yield from places(stored[key], (*path, key))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_change_anywhere_in_a_stored_model_is_refused_with_a_message(name, tmp_path):
    path = tmp_path / "model.json"
    small = {"tree": {"max_depth": [3]}, "boosted": {"rounds": [3], "column_share": [1.0]}}.get(name, {})
    write_model(path, fit(name, table(2, rows=200).round(0), problem_of(2), small), fitted(name, 2)[1])
    text, whole = path.read_text(), read_model(path)
    for *above, last in list(places(json.loads(text)))[1:]:
        for junk in ("junk", -7, [[]], 1e308):
            holder = stored = json.loads(text)
            for key in above:
                holder = holder[key]
            holder[last] = junk
            path.write_text(json.dumps(stored))
            try:
                model, contract = read_model(path)
            except hedgerow.InputError:
                continue
            # Only a change that loading undoes may pass, such as another way to write true.
            assert (model.to_json(), contract) == (whole[0].to_json(), whole[1]), (above, last, junk)


def test_the_digest_covers_a_new_part_of_the_output_stage_once_it_is_set():
    class Later(OutputStage):
        shift: float = 0.0

    model, _ = fitted("linear", 2)
    assert replace(model, output=Later(cutoff=0.5)).digest == model.digest
    assert replace(model, output=Later(cutoff=0.5, shift=0.1)).digest != model.digest

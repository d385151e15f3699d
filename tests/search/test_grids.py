import itertools
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest
import yaml

from hedgerow.errors import InputError
from hedgerow.families.budget import Shape
from hedgerow.learners.schedules import rates_of
from hedgerow.schemas.problem import Input, Problem
from hedgerow.schemas.search_spec import SearchSpec
from hedgerow.search.candidates import candidates, check_search, usable_families

EXAMPLES = Path(__file__).parents[2] / "data" / "examples"


def problem(classes=2, **column):
    task = "classification" if classes else "regression"
    inputs = (Input(**{"name": "x", "type": "number", **column}),)
    return Problem(task=task, target="y", classes=tuple(map(str, range(classes))), inputs=inputs)


def grid(family, classes=2, rows=5000, columns=20, allows_log=True, **search):
    spec = SearchSpec.model_validate({"families": family, **search})
    shape = Shape(rows, columns, classes, allows_log and not classes)
    return [candidate.settings for candidate in candidates(spec, problem(classes), shape)]


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_the_default_search_has_what_the_report_plots(classes):
    assert {one["max_depth"] for one in grid("tree", classes)} == set(range(1, 13))
    assert len({one.get("schedule") for one in grid("linear", classes)} - {None}) > 1
    assert len({one["max_depth"] for one in grid("boosted", classes)}) >= 3


@pytest.mark.parametrize("effort", ["quick", "standard", "thorough"])
@pytest.mark.parametrize("rows", [500, 5_000_000])
def test_every_effort_compares_schedules_that_differ_in_nothing_but_their_shape(effort, rows):
    means = defaultdict(dict)
    for one in grid("boosted", rows=rows, effort=effort):
        schedule, peak = one.pop("schedule"), one.pop("learning_rate")
        means[str(one)][schedule] = fmean(rates_of(schedule, peak, one["rounds"]))
    met = max(means.values(), key=len)
    assert {"constant", "rising"} <= set(met)
    assert list(met.values()) == pytest.approx([met["constant"]] * len(met), rel=0.02)


@pytest.mark.parametrize("effort", ["quick", "standard", "thorough"])
@pytest.mark.parametrize(
    ("family", "asked"),
    [
        ("tree", {"max_depth": [2, 4], "min_leaf": [1, 20], "splits": ["multiway", "binary"]}),
        ("linear", {"loss": ["huber", "squared"], "l2": [0, 1], "schedule": ["step", "constant"]}),
        ("boosted", {"max_depth": [3, 6], "learning_rate": [0.1], "schedule": ["step"], "rounds": [50, 60]}),
    ],
)
def test_keys_that_replace_every_axis_give_exactly_their_combinations(family, asked, effort):
    found = [tuple(one[key] for key in asked) for one in grid(family, 0, effort=effort, **{family: asked})]
    assert sorted(found) == sorted(itertools.product(*asked.values()))


def test_one_key_replaces_only_its_own_axis():
    found = grid("boosted", 0, boosted={"loss": ["huber"]})
    assert {(one["loss"], one["link"]) for one in found} == {("huber", "identity")}
    assert len({one["max_depth"] for one in found}) > 2


def test_the_loans_example_is_one_candidate():
    search = yaml.safe_load((EXAMPLES / "loans" / "loans.yaml").read_text())["search"]
    assert len(grid("tree", rows=10, columns=3, **search)) == 1


def test_the_log_link_needs_a_target_that_is_never_negative():
    assert {one["link"] for one in grid("boosted", 0)} == {"identity", "log"}
    assert {one["link"] for one in grid("boosted", 0, allows_log=False)} == {"identity"}
    with pytest.raises(InputError, match="never below 0"):
        grid("boosted", 0, allows_log=False, boosted={"link": "log"})


def test_effort_and_shape_size_the_boosting():
    def work(**shape):
        return sum(one["rounds"] for one in grid("boosted", **shape))

    assert work(effort="quick") < work() < work(effort="thorough")
    assert work(classes=100) < work() / 2
    assert work(columns=2000) < work()


@pytest.mark.parametrize(
    ("search", "posed", "message"),
    [
        ({"metric": "rmse"}, problem(), 'search.metric: "rmse" does not apply to 2 classes. Choose from'),
        ({"metric": "ks"}, problem(3), "does not apply to 3 classes"),
        ({"tree": {"criterion": "gini"}}, problem(0), 'Choose from "variance"'),
        ({"linear": {"solver": "normal"}}, problem(), "search.linear.solver"),
        ({"linear": {"solver": "normal", "loss": "huber"}}, problem(0), "only the squared loss"),
        ({"boosted": {"loss": "huber"}}, problem(), "classes use log loss"),
        ({"boosted": {"loss": "huber", "link": "log"}}, problem(0), "the log link has its own losses"),
        ({"families": "scorecard"}, problem(3), "A scorecard needs two classes"),
        ({"metric": "poisson_deviance"}, problem(4), "set data.task: regression"),
        ({}, problem(3, monotone="increasing"), "data.columns.x.monotone: with 3 classes"),
        ({}, problem(type="category", monotone="increasing"), "has no order"),
        ({"families": "tree"}, problem(monotone="increasing"), 'names "tree", which cannot run'),
        ({}, problem(type="text"), "No column is left"),
        ({"tree": {"max_depth": list(range(1, 51)), "min_leaf": list(range(1, 51))}}, problem(), "2,500"),
    ],
)
def test_a_search_that_cannot_run_is_refused(search, posed, message):
    with pytest.raises(InputError, match=message):
        check_search(SearchSpec.model_validate(search), posed)


def test_without_lightgbm_the_default_goes_on_and_naming_it_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    families, (finding,) = usable_families(SearchSpec(), problem())
    assert families == ["tree", "linear", "scorecard", "additive"]
    assert "apt-get install libgomp1" in finding.message
    with pytest.raises(InputError, match="libgomp1"):
        check_search(SearchSpec(families=("boosted",)), problem())

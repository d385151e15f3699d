import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, lsq_linear
from threadpoolctl import threadpool_info, threadpool_limits

from hedgerow.learners.interface import UNSEEN, Column, Examples
from hedgerow.learners.linear import design
from hedgerow.learners.linear.explain import explain_linear
from hedgerow.learners.linear.model import Collinear, LinearModel
from hedgerow.learners.linear.objective import LinearObjective, Logistic, Regression, Softmax
from hedgerow.learners.linear.search import fit_linear, try_linear
from hedgerow.learners.linear.settings import LinearSettings, default_linear_grid
from hedgerow.learners.losses import REGRESSION_LOSSES

NORMAL = LinearSettings(solver="normal")


def table(target, n_classes=0, monotone=(), **named):
    """Integer arrays are categories."""
    columns = tuple(
        Column(
            name,
            tuple(map(str, range(v.max() + 1))) if v.dtype.kind == "i" else None,
            dict(monotone).get(name, 0),
        )
        for name, v in named.items()
    )
    values = np.asfortranarray(np.column_stack([*named.values()]), dtype=float)
    return Examples(columns, values, np.asarray(target, dtype=float), np.ones(len(target)), n_classes)


def mixed(n_classes, rows=300, numbers=3):
    rng = np.random.default_rng(1)
    x, town, job = rng.normal(size=(numbers, rows)), rng.integers(8, size=rows), rng.integers(5, size=rows)
    signal = x[0] - x[1] + town % 3 + job % 2 + rng.normal(size=rows)
    target = signal.argsort().argsort() * n_classes // rows if n_classes else signal
    examples = table(target, n_classes, town=town, job=job, **{f"x{i}": column for i, column in enumerate(x)})
    examples.values[::7, 0], examples.values[::11, 0], examples.values[::5, 2] = np.nan, UNSEEN, np.nan
    return replace(examples, weight=rng.uniform(0.5, 1.5, rows))


def attempts(candidates, examples):
    return list(try_linear(candidates, examples, examples, examples.values[:9], seed=0))


@pytest.mark.parametrize("n_batches", [1, 3])
@pytest.mark.parametrize(
    ("n_classes", "fit"),
    [
        (2, Logistic()),
        (4, Softmax()),
        *((0, Regression(loss, 0.7)) for loss in REGRESSION_LOSSES.values()),
        (0, Regression(REGRESSION_LOSSES["squared"])),
    ],
)
def test_gradient_is_the_numerical_one(n_classes, fit, n_batches):
    made = design.Design(mixed(n_classes), seed=0)
    objective = LinearObjective(made, fit, [0.1], n_batches, np.ones(made.width, bool))
    point, which = np.random.default_rng(0).normal(size=objective.start.shape), np.arange(1)
    numerical = approx_fprime(point, lambda p: objective.evaluate(p[None], which, 0)[0][0])
    assert objective.evaluate(point[None], which, 0)[1][0] == pytest.approx(numerical, abs=1e-5)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_candidate_depends_on_neither_its_company_nor_the_threads(n_classes):
    examples = mixed(n_classes, rows=1501, numbers=110)
    grid = itertools.product(
        ["squared", "huber"][: 1 if n_classes else 2], [0, 0.01], ["full", 700], [0.5, 1e9]
    )
    candidates = [
        NORMAL,
        *(LinearSettings("descent", loss, rate, l2, 4, size) for loss, l2, size, rate in grid),
    ]
    candidates[0] = replace(NORMAL, epochs=4)
    with threadpool_limits(1):
        together = attempts(candidates, examples)
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(lambda settings: attempts([settings], examples)[0], candidates))
    assert threadpool_info() == before
    for settings, one, other in zip(candidates, together, alone, strict=True):
        assert one.status == other.status == ("diverged" if settings.learning_rate > 1 else "ok")
        assert one.losses == other.losses
        np.testing.assert_array_equal(one.held_out, other.held_out)
    refitted = fit_linear(examples, candidates[1], seed=0)
    np.testing.assert_array_equal(refitted.predict(examples.values), together[1].held_out)


def test_history_covers_every_epoch_and_no_rows_need_be_held_out():
    examples = mixed(0)
    settings = LinearSettings(epochs=60, schedule={"kind": "step", "step_size": 30, "gamma": 0.5})
    [found] = try_linear([settings], examples, examples.take(np.arange(0)), examples.values[:9], seed=0)
    assert (found.rates, len(found.losses)) == ([1.0] * 30 + [0.5] * 30, 60)
    assert (found.held_out.shape, found.sample.shape) == ((0, 1), (9, 1))


@pytest.mark.parametrize("effort", ["quick", "standard", "thorough"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_every_default_candidate_converges(n_classes, effort):
    grid = default_linear_grid(300, 5, n_classes, effort)
    assert list(grid) == [field.name for field in fields(LinearSettings)][: len(grid)]
    candidates = [LinearSettings(*values) for values in itertools.product(*grid.values())]
    ends = {}
    for settings, found in zip(candidates, attempts(candidates, mixed(n_classes)), strict=True):
        same_optimum = ends.setdefault((settings.effective(n_classes).loss, settings.l2), found.held_out)
        assert found.held_out == pytest.approx(same_optimum, abs=1e-4)


@pytest.mark.parametrize("batch_size", [1, 8, 100])
def test_small_batches_survive_outliers_and_rare_categories(batch_size):
    rng = np.random.default_rng(0)
    x, town = rng.lognormal(sigma=2, size=600), rng.zipf(1.7, 600).clip(max=40)
    examples = table(x / x.std() + town % 2 + rng.normal(size=600), x=x, town=town)
    found, best = attempts(
        [LinearSettings(l2=0.01, epochs=8, batch_size=batch_size), LinearSettings(l2=0.01)], examples
    )
    assert found.status == "ok"
    assert found.losses[-1] < 1.05 * best.losses[-1]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_noise_of_small_batches_is_no_oscillation(n_classes):
    candidates = [
        LinearSettings(learning_rate=rate, epochs=15, batch_size=32, schedule="constant") for rate in (1, 300)
    ]
    assert [found.status for found in attempts(candidates, mixed(n_classes))] == ["ok", "diverged"]


@pytest.mark.parametrize("noise", [0, 1e-10, 1e-4])
@pytest.mark.parametrize("solver", ["normal", "descent"])
def test_dependent_columns_are_named_and_dropped(solver, noise):
    a, b, other, wobble, error = np.random.default_rng(0).normal(size=(5, 200))
    examples = table(3 * a - b + error / 10, a=a, other=other, b=b, total=a + 2 * b + noise * wobble)
    model = fit_linear(examples, LinearSettings(solver), seed=0)
    assert model.collinear == Collinear(("a", "b", "total"), ("total",), "dropped")
    assert [term.slope[0] for term in model.terms] == pytest.approx([3, 0, -1, 0], abs=0.03)
    assert fit_linear(examples, LinearSettings(solver, l2=0.01), seed=0).collinear.action == "penalised"


def test_a_category_is_collinear_only_with_other_columns():
    town = np.arange(120) % 12
    gappy = np.where(town == 3, np.nan, np.arange(120.0))
    assert fit_linear(table(town, town=town, same=town * 0.0, gappy=gappy), NORMAL, 0).collinear is None
    found = fit_linear(table(town, code=town * 1.5, region=town // 4, town=town), NORMAL, 0).collinear
    assert found == Collinear(("code", "region", "town"), ("code", "region"), "dropped")


@pytest.mark.parametrize("solver", ["normal", "descent"])
def test_monotone_slopes_give_the_best_constrained_fit(solver):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 4))
    target = x @ [2, -1, 1, -1] + rng.normal(size=300)
    examples = table(target, monotone={"b": 1, "c": -1, "d": -1}, **dict(zip("abcd", x.T, strict=True)))
    slopes = [term.slope[0] for term in fit_linear(examples, LinearSettings(solver), 0).terms]
    bounds = [-np.inf, 0, -np.inf, -np.inf], [np.inf, np.inf, 0, 0]
    assert slopes == pytest.approx(lsq_linear(x - x.mean(0), target, bounds, "bvls").x, abs=1e-6)
    classes = replace(examples, target=1.0 * (target > 0), n_classes=2)
    assert [np.sign(term.slope[0]) for term in fit_linear(classes, LinearSettings(), 0).terms] == [
        1,
        0,
        0,
        -1,
    ]


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("core", [4, 10])
def test_a_table_too_wide_for_the_normal_equation_reaches_the_same_fit(monkeypatch, n_classes, core):
    examples, settings = mixed(n_classes), LinearSettings("normal", l2=0.001)
    expected = fit_linear(examples, settings, 0).predict(examples.values)
    monkeypatch.setattr(design, "MAX_CORE", core)
    model = fit_linear(examples, settings, 0)
    assert model.solver == "descent"
    assert model.predict(examples.values) == pytest.approx(expected, abs=1e-4)


def test_descent_fits_every_level_of_a_long_category_column():
    rng = np.random.default_rng(0)
    town, x = np.append(rng.integers(700, size=3000), 700), rng.normal(size=3001)
    examples = table(x + town % 7 + rng.normal(size=3001), x=x, town=town, region=town // 100)
    exact, found = attempts([NORMAL, LinearSettings(epochs=50)], examples)
    assert found.held_out == pytest.approx(exact.held_out, abs=1e-3)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_tables_with_nothing_to_learn(loss):
    flat = {"same": np.full(6, 0.1), "empty": np.full(6, np.nan), "one": np.zeros(6, int)}
    for examples in table([7] * 6, x=np.arange(6.0)), table([7] * 6, **flat), table([7], x=np.ones(1)):
        assert fit_linear(examples, LinearSettings(loss=loss), 0).predict(examples.values) == pytest.approx(7)


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_a_class_with_no_rows_gets_almost_no_chance(n_classes):
    examples = table([0] * 6, n_classes, x=np.arange(6.0))
    chances = fit_linear(examples, LinearSettings(), 0).predict(examples.values)
    assert chances == pytest.approx(np.eye(n_classes)[[0] * 6], abs=1e-6)


@pytest.mark.parametrize("n_classes", [0, 2, 12])
def test_the_model_survives_json_any_batch_and_wild_values(n_classes):
    examples = mixed(n_classes)
    examples.values[:, 4] = examples.values[:, 3]
    model = fit_linear(examples, LinearSettings(l2=0.01), 0)
    assert LinearModel.from_json(json.loads(json.dumps(model.to_json(), allow_nan=False))) == model
    values = examples.values[:30].copy()
    values[:3, 2:4] = [[1.7e308, -1.7e308], [np.inf, np.inf], [np.nan, -1e200]]
    with np.errstate(over="raise", invalid="raise"):
        found = model.predict(values)
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(found, np.vstack([model.predict(row[None]) for row in values]))


@pytest.mark.parametrize(("n_classes", "output"), [(0, 0), (2, 0), (2, 1)])
def test_contributions_add_up_to_the_score(n_classes, output):
    examples = mixed(n_classes)
    model = fit_linear(examples, LinearSettings(), 0)
    found = model.predict(examples.values)[:, output]
    score = np.log(found / (1 - found)) if n_classes else found
    parts = model.contributions(examples.values, np.full(len(examples), output))
    assert np.ptp(score - parts.sum(axis=1)) < 1e-9
    assert examples.weight @ parts[:, [0, 1, 3, 4]] == pytest.approx(0, abs=1e-9)


def test_explain_gives_coefficients_by_name_in_their_own_units():
    area, town = np.array([10, 20, 30, 40, np.nan, np.nan]), np.array([0, 1, 1, 0, 0, 1])
    examples = table(100 + np.nan_to_num(3 * area, nan=50) + 8 * town, area=area, town=town, twice=2 * area)
    columns = (Column("area"), Column("town", ("Bath", "York\x1b\n")), Column("twice"))
    lines = explain_linear(fit_linear(examples, NORMAL, 0), columns, ()).splitlines()
    assert lines[0] == "Linear regression, fitted by the normal equation."
    assert dict(line.rsplit(maxsplit=1) for line in lines[6:-2]) == {
        "intercept": "104",
        "area": "3",
        "area is missing": "50",
        "town = Bath": "-4",
        r"town = York\x1b\n": "4",
        "twice": "0",
    }
    assert lines[-1].endswith('goes on without "twice".')


def test_explain_names_the_classes():
    binary, several = mixed(2), mixed(3)
    assert 'log-odds of "bad"' in explain_linear(
        fit_linear(binary, NORMAL, 0), binary.columns, ["good", "bad"]
    )
    lines = explain_linear(fit_linear(several, NORMAL, 0), several.columns, ["p", "q", "r"]).splitlines()
    assert lines[5].split() == ["term", "p", "q", "r"]

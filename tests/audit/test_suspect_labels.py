import numpy as np
import pandas as pd
import pytest
from audit_tables import EXAMPLES, labels, normal, positions, subject
from scipy.optimize import approx_fprime
from scipy.special import expit, log_softmax
from threadpoolctl import threadpool_limits

from hedgerow.audit.judges import fit_panel
from hedgerow.audit.labels import FlipModel, _loss, find_suspect_labels


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("flips", [3, 50])
def test_flipped_labels_are_flagged_with_the_right_class(flips):
    columns, _ = normal(500, "ab")
    columns["a"] += np.sign(columns["a"]) / 2
    truth = columns["a"] > 0
    verdict = find_suspect_labels(subject({**columns, "y": labels(truth ^ (np.arange(500) < flips))}))
    assert set(np.argsort(-verdict.rows.columns["label_suspicion"])[:flips]) == set(range(flips))
    assert verdict.rows.flagged[:flips].mean() > 0.6
    assert not verdict.rows.flagged[flips:].any()
    assert list(verdict.rows.columns["suggested_label"][verdict.rows.flagged]) == list(
        labels(truth)[verdict.rows.flagged]
    )


def test_unlikely_outcomes_are_not_wrong_labels():
    credit = pd.read_csv(EXAMPLES / "credit" / "german_credit.csv").rename(columns={"creditability": "y"})
    assert not find_suspect_labels(subject(credit)).rows.flagged.any()
    columns, rng = normal(2000, "ab")
    rare = rng.random(2000) < expit(2 * columns["a"] - 4)
    assert not find_suspect_labels(subject({**columns, "y": labels(rare)})).rows.flagged.any()


def test_a_class_too_small_to_learn_is_not_called_wrong():
    columns, _ = normal(300, "ab")
    y = labels((columns["a"] > 0) ^ (np.arange(300) < 20)).astype(object)
    y[-2:] = "rare"
    verdict = find_suspect_labels(subject({**columns, "y": y}))
    assert verdict.rows.flagged[:20].sum() >= 15
    assert not verdict.rows.flagged[-2:].any()


def test_no_judge_sees_the_row_or_its_group():
    columns, rng = normal(60, "ab")
    rows = pd.DataFrame({**columns, "y": rng.normal(size=60), "_group": np.arange(60)})
    audited = subject(pd.concat([rows] * 4, ignore_index=True))
    group = np.flatnonzero(audited.rows["_group"] == 0)
    changed = audited.examples.target.copy()
    changed[group] += 100
    before, after = (
        fit_panel(audited, y).predict(np.arange(240)) for y in (audited.examples.target, changed)
    )
    assert np.array_equal(before[:, group], after[:, group])
    assert not np.allclose(before, after)


def test_slipped_digits_are_found_where_errors_grow_with_the_target():
    columns, rng = normal(1500, "ab")
    price = np.exp(8 + columns["a"] + 0.1 * rng.normal(size=1500))
    price[:4] *= [10, 1000, 0.1, -1]
    assert positions(find_suspect_labels(subject({**columns, "y": price})).rows.flagged) == [0, 1, 2, 3]


def test_rare_claims_are_not_wrong_targets():
    columns, rng = normal(1500, "ab")
    claims = (rng.random(1500) < 0.08) * rng.lognormal(7, 1.5, 1500)
    assert not find_suspect_labels(subject({**columns, "y": claims})).rows.flagged.any()


def test_the_flip_rate_and_the_temperature_are_recovered():
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(8000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    seen = (truth + (rng.random(8000) < 0.15) * rng.integers(1, 3, 8000)) % 3
    model = FlipModel.fit(log_softmax(logits / 2, axis=1)[None], seen)
    assert model.redraws == pytest.approx([0.075] * 3, abs=0.01)
    assert model.weights[0] == pytest.approx(2, abs=0.2)


def test_the_likelihood_s_gradient_matches_a_numerical_one():
    rng = np.random.default_rng(0)
    data = (
        log_softmax(rng.normal(size=(2, 40, 3)), axis=2),
        rng.integers(0, 3, 40),
        np.array([0.5, 0.3, 0.2]),
        2.0,
    )
    point = np.array([-2, 0.7, 1.2, 0.3, -0.2, 0.1])
    assert _loss(point, *data)[1] == pytest.approx(
        approx_fprime(point, lambda p: _loss(p, *data)[0]), abs=1e-5
    )

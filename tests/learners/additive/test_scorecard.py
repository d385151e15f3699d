import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from hedgerow.learners.additive.binning import ColumnBinner
from hedgerow.learners.additive.scorecard import Scorecard, ScorecardSettings
from hedgerow.learners.additive.scorecard_fit import fit_scorecards
from hedgerow.learners.interface import UNSEEN, Column, Examples

COLUMNS = (Column("debt"), Column("age"), Column("job", tuple("abcdef")), Column("echo"), Column("noise"))
DEBT, AGE, JOB, ECHO, NOISE = range(5)


def applicants(rows=6000, seed=0):
    """Risk rises with debt and where it is missing, and at both ends of age. `echo` is debt plus an error
    that lowers the risk, so that it looks risky alone and would get the wrong sign beside debt."""
    rng = np.random.default_rng(seed)
    debt, age, error, noise = rng.normal(size=(4, rows))
    job, gap = rng.integers(6, size=rows), rng.random(rows) < 0.02
    risk = np.where(gap, 2, 1.5 * debt - 0.5 * error) + 1.2 * (np.abs(age) > 1) + (job % 2) - 2
    values = np.column_stack([np.where(gap, np.nan, debt), age, job, debt + 0.5 * error, noise])
    return Examples(COLUMNS, values, (rng.random(rows) < expit(risk)) * 1.0, np.ones(rows), 2)


def fit(rows, **settings):
    return next(fit_scorecards(rows, [ScorecardSettings(**settings)], seed=0))


@pytest.fixture(scope="module")
def card():
    return fit(applicants())


def curve_of(card, column):
    return next(curve for curve in card.curves if curve.column == column)


def test_it_ranks_new_rows_with_a_few_bins_that_each_hold_enough_rows(card):
    new = applicants(seed=1)
    assert roc_auc_score(new.target, card.predict(new.values)[:, 1]) > 0.8
    assert card.predict(new.values)[:, 1].mean() == pytest.approx(new.target.mean(), abs=0.02)
    for curve, evidence in zip(card.curves, card.evidence, strict=True):
        if curve.groups is None:
            assert len(curve.cuts) < 6
            assert np.add(evidence.negatives, evidence.positives)[:-1].min() >= 0.03 * 6000


def test_weight_of_evidence_and_information_value_are_the_textbooks(card):
    rows, curve, evidence = applicants(), card.curves[0], card.evidence[0]
    bins = curve.bins(rows.values[:, curve.column])
    good, bad = (np.bincount(bins[rows.target == k]) / (rows.target == k).sum() for k in (0, 1))
    np.testing.assert_allclose(evidence.woe, np.log(good / bad))
    assert evidence.information_value == pytest.approx(((good - bad) * np.log(good / bad)).sum())


def test_bins_chosen_on_a_sample_hold_the_evidence_of_all_rows(card, monkeypatch):
    monkeypatch.setattr("hedgerow.learners.additive.scorecard_fit._CHOOSING_ROWS", 100)
    monkeypatch.setattr("hedgerow.learners.additive.scorecard_fit._CHOOSING_RARER", 800)
    sampled, new = fit(applicants()), applicants(seed=1)
    assert sampled.curves != card.curves
    assert {sum(one.negatives) + sum(one.positives) for one in sampled.evidence} == {6000}
    ours, whole = (roc_auc_score(new.target, one.predict(new.values)[:, 1]) for one in (sampled, card))
    assert ours > whole - 0.01


def test_missing_values_have_a_bin_of_their_own(card):
    gaps = np.isnan(applicants().values[:, DEBT]).sum()
    assert card.curves[0].column == DEBT
    assert card.evidence[0].negatives[-1] + card.evidence[0].positives[-1] == gaps
    assert card.curves[0].effects[-1][0] > 1


def test_no_bin_gets_points_against_its_own_evidence(card):
    for curve, evidence in zip(card.curves, card.evidence, strict=True):
        assert (np.sign(curve.table[:, 0]) == -np.sign(evidence.woe))[evidence.rows > 0].all()
    assert {DEBT, AGE, JOB} <= {curve.column for curve in card.curves}
    assert [curve.column for curve in fit(applicants(), max_columns=1).curves] == [DEBT]


def test_bins_turn_only_where_the_rows_leave_no_doubt_and_the_spec_allows(card):
    assert (np.diff(curve_of(card, DEBT).table[:-1, 0]) > 0).all()
    assert set(np.sign(np.diff(curve_of(card, AGE).table[:-1, 0]))) == {-1, 1}
    held = replace(applicants(), columns=(COLUMNS[0], Column("age", monotone=-1), *COLUMNS[2:]))
    assert (np.diff(curve_of(fit(held), AGE).table[:-1, 0]) < 0).all()


def test_like_categories_share_a_bin_and_what_was_never_met_gets_the_worst():
    curve, _ = ColumnBinner(applicants(), JOB, 0.03).binned(2, applicants())
    assert curve.groups[:6] == (0, 1) * 3
    assert curve.table[curve.bins(np.array([UNSEEN, np.nan])), 0].tolist() == [curve.table[1, 0]] * 2
    assert curve.table[1, 0] < 0


def test_an_unseen_category_does_not_share_the_points_of_rare_ones():
    rows = applicants()
    rows.values[np.flatnonzero(rows.values[:, JOB] == 0)[5:], JOB] = 2
    rows.target[rows.values[:, JOB] == 0] = 0
    curve, _ = ColumnBinner(rows, JOB, 0.03).binned(6, rows)
    rare, unseen = curve.table[curve.bins(np.array([0, UNSEEN])), 0]
    assert rare > 0 > unseen == curve.table.min()


def test_a_weight_counts_as_that_many_rows():
    rows = applicants()
    heavy = fit(replace(rows, weight=1 + 3 * rows.target))
    assert heavy.intercept[0] - fit(rows).intercept[0] == pytest.approx(np.log(4), abs=0.1)


def test_whole_points_add_up_to_the_score_and_survive_storing(card):
    whole, values = card.in_points(step=-0.035, origin=17.0), applicants(50).values
    points = whole.start + sum(np.array(whole.points(c))[c.bins(values[:, c.column])] for c in whole.curves)
    np.testing.assert_allclose(whole.scores(values)[:, 0], 17 - 0.035 * points)
    assert np.abs(whole.scores(values) - card.scores(values)).max() <= 0.035 * (len(card.curves) + 1) / 2
    assert Scorecard.from_json(json.loads(json.dumps(whole.to_json()))) == whole


@pytest.mark.parametrize("filler", [np.nan, 1.0])
def test_columns_with_nothing_to_say_leave_the_base_rate(filler):
    rows = applicants(200)
    card = fit(replace(rows, values=np.full(rows.values.shape, filler)))
    assert card.curves == ()
    assert card.predict(rows.values[:1])[0, 1] == pytest.approx(rows.target.mean(), abs=1e-4)

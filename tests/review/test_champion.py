from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from hedgerow.evaluation.scored import Scored
from hedgerow.review.champion import compare_with_champion

pytestmark = pytest.mark.filterwarnings("error")


def rivals(newcomer_noise, champion_noise, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(0, 2, rows)
    chances = (expit(signal + rng.normal(0, noise, rows)) for noise in (newcomer_noise, champion_noise))
    ours, theirs = (np.c_[1 - chance, chance] for chance in chances)
    target = (rng.random(rows) < expit(signal)) * 1.0
    return Scored(target, ours, np.ones(rows), np.arange(rows), 2, 0.5), theirs


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
@pytest.mark.parametrize(
    ("noises", "verdict"), [((0, 3), "better"), ((3, 0), "worse"), ((0, 0), "no_different")]
)
def test_the_verdict_follows_the_metrics_direction(metric, noises, verdict):
    comparison = compare_with_champion(metric, *rivals(*noises), seed=0)
    assert comparison.verdict == verdict
    assert comparison.difference == pytest.approx(comparison.newcomer - comparison.champion)
    assert "On 400 new held-out rows" in comparison.message


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "accuracy"])
def test_an_equally_good_newcomer_is_seldom_rejected(metric):
    verdicts = [compare_with_champion(metric, *rivals(1, 1, 60, seed), seed=0).verdict for seed in range(150)]
    assert verdicts.count("worse") <= 8 and "not_compared" not in verdicts


def test_a_newcomer_that_loses_on_every_row_alike_is_worse():
    newcomer, _ = rivals(0, 0)
    blind = replace(newcomer, predicted=np.full((400, 2), 0.5))
    comparison = compare_with_champion("roc_auc", blind, np.eye(2)[newcomer.target.astype(int)], seed=0)
    assert (comparison.verdict, comparison.difference, comparison.low) == ("worse", -0.5, None)


@pytest.mark.parametrize(
    ("rows", "change", "why"),
    [
        (0, {}, "at least 30"),
        (29, {}, "at least 30"),
        (90, {"units": np.arange(90) // 30}, "at least 5 groups"),
        (90, {"target": np.zeros(90)}, "undefined without rows of at least two classes"),
        (90, {"target": (np.arange(90) < 2) * 1.0}, "at least 5 rows of each class"),
    ],
)
def test_too_little_evidence_is_no_comparison(rows, change, why):
    newcomer, champion = rivals(5, 0, rows)
    comparison = compare_with_champion("roc_auc", replace(newcomer, **change), champion, seed=0)
    assert comparison.verdict == "not_compared"
    assert "no comparison" in comparison.message and why in comparison.message

"""The search's charts compare like with like."""

import pytest

from hedgerow.report.sections.schedules import depth_by_schedule, rate_chart, schedule_charts, verdict
from hedgerow.report.sections.search import depth_chart
from hedgerow.schemas.search_result import RateProbe, Trial
from hedgerow.search.schedules import contests


def trial(number, family, score, status="ok", train=None, sample=None, steps=None, **settings):
    scores = {"validation_score": score, "train_score": train, "sample_score": sample}
    known = {"trial": number, "family": family, "status": status, "metric": "rmse", "settings": settings}
    return Trial(**known, **scores, steps=steps, schedule=settings.get("schedule"))


def test_depth_is_drawn_for_the_freest_trees_and_lower_errors_are_better():
    free = {1: (9, 9), 2: (5, 6), 4: (3, 7), 8: (0, 8)}
    trials = [trial(d, "tree", held, train=fit, max_depth=d, min_leaf=1) for d, (fit, held) in free.items()]
    trials += [trial(10 + d, "tree", 5.5, train=5, max_depth=d, min_leaf=50) for d in free]
    [chart] = depth_chart(trials)
    assert chart.caption.startswith("With min_leaf=1, validation is best at depth 2 (6.000).")
    assert [(z.label, z.start, z.end) for z in chart.zones] == [("underfits", 0, 25), ("overfits", 50, 100)]


def test_a_finalist_is_compared_on_the_sample_where_the_others_lost():
    finalist = trial(1, "boosted", 1.0, sample=3.0, max_depth=2, schedule="cosine")
    dropped = trial(2, "boosted", 4.0, "dropped", sample=4.0, max_depth=6, schedule="constant")
    [grid] = depth_by_schedule([finalist, dropped])
    cells = {name: [cell.text for cell in line] for name, line in grid.rows}
    assert cells == {"constant": ["-", "4.000"], "cosine": ["3.000", "-"]}
    assert "on a sample" in grid.caption and "Depth 2 with cosine leads" in grid.caption


def test_schedules_are_drawn_at_like_settings_and_a_runaway_loss_does_not_flatten_the_rest():
    trials = [
        trial(1, "linear", 1.0, schedule="cosine", l2=1),
        trial(2, "linear", 2.0, schedule="constant", l2=9),
        trial(3, "linear", None, "diverged", schedule="constant", l2=1),
    ]
    losses = {1: (4, 2, 0), 2: (4, 3, 3), 3: (4, 1e9, 1e200)}
    curves = [
        {"trial": number, "step": step, "rate": 1.0, "loss": loss}
        for number, line in losses.items()
        for step, loss in enumerate(line)
    ]
    _, chart = schedule_charts(trials, curves)
    assert [line.name for line in chart.series] == ["cosine", "constant (diverged)"]
    assert [height for _, height in chart.series[0].points] == [100, 50, 0]


def test_curves_of_different_losses_do_not_share_a_chart():
    trials = [
        trial(1, "boosted", 1.0, schedule="constant", link="log"),
        trial(2, "boosted", 2.0, schedule="constant", link="identity"),
        trial(3, "boosted", 3.0, schedule="cosine", link="identity"),
    ]
    curves = [
        {"trial": n, "step": step, "rate": 0.1, "loss": n - step / 2} for n in (1, 2, 3) for step in (0, 1)
    ]
    rates, _ = schedule_charts(trials, curves)
    assert "constant 2.000 and cosine 3.000" in rates.caption


@pytest.mark.parametrize(
    ("score", "status", "steps", "said"),
    [
        (
            2.0,
            "ok",
            40,
            "rising schedule won, with 5.0% less error than constant. It took 50 rounds, against 40",
        ),
        (1.9, "ok", 90, "The rising schedule won on speed"),
        (1.9, "ok", 50, "The schedule made no difference"),
        (None, "diverged", None, "since constant did not settle"),
    ],
)
def test_the_winning_schedule_is_named_with_what_it_gained_over_a_like_candidate(score, status, steps, said):
    trials = [
        trial(1, "boosted", 1.0, steps=10, schedule="rising", max_depth=9),
        trial(2, "boosted", 1.9, steps=50, schedule="rising", max_depth=5),
        trial(3, "boosted", score, status, steps=steps, schedule="constant", max_depth=5),
    ]
    (contest,) = contests(trials)
    assert said in verdict(contest)


def test_a_schedule_that_the_winner_does_not_use_is_not_said_to_have_won():
    trials = [
        trial(1, "boosted", 1.0, steps=10, schedule="rising", max_depth=9).model_copy(update={"weight": 1}),
        trial(2, "boosted", 1.9, steps=50, schedule="constant", max_depth=5),
        trial(3, "boosted", 2.0, steps=50, schedule="rising", max_depth=5),
    ]
    said = verdict(*contests(trials))
    assert "won" not in said and said.endswith("The run's winner uses rising.")


@pytest.mark.parametrize("losses", [(), (50.0, 1e9)])
def test_the_line_that_is_said_to_diverge_is_in_the_picture(losses):
    runs = [(0.01, (1.0, 0.9)), (1, (0.8, 0.5)), (16, losses)]
    [chart] = rate_chart([RateProbe(family="linear", rate=r, losses=one, diverged=r > 1) for r, one in runs])
    assert {height for _, height in chart.series[2].points} == {100}
    assert "drawn along the top" in chart.caption


def test_a_flat_validation_score_is_called_flat():
    scores = {1: (0.72, 0.711), 2: (0.78, 0.715), 4: (0.85, 0.714), 8: (0.93, 0.712)}
    trials = [trial(d, "tree", held, train=fit, max_depth=d) for d, (fit, held) in scores.items()]
    [chart] = depth_chart([one.model_copy(update={"metric": "roc_auc"}) for one in trials])
    assert "Depth 1 is about as good, at 0.711" in chart.caption and "pattern" not in chart.caption
    assert "fit the training rows better, and gain nothing" in chart.caption

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hedgerow.errors import InputError
from hedgerow.families.budget import BUDGETS
from hedgerow.fit.refit import check_monotone, refit
from hedgerow.learners.schedules import rates_of
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import OutputStage
from hedgerow.schemas.problem import Input
from hedgerow.schemas.search_result import Member, SearchSummary, Trial, Winner
from hedgerow.search import batches
from hedgerow.search.batches import Batch, Outcome, try_batch
from hedgerow.search.run import run_search, try_locally

ONE_TREE = {"families": "tree", "tree": {"max_depth": 3, "min_leaf": 1}}


def search(study):
    return run_search(study, try_locally(study))


def kinds(summary):
    return [finding.kind for finding in summary.findings]


@pytest.fixture(scope="module")
def searched(table, study_of):
    study = study_of(*table(), folds=3)
    return study, search(study)


def test_the_winners_figure_is_that_of_its_held_out_predictions(searched):
    study, result = searched
    joined = result.held_out.merge(study.rows, on=["_key", "_row"], validate="1:1")
    assert len(joined) == result.summary.comparison.rows == 400
    score = roc_auc_score(joined["y"] == "b", joined["output_1"])
    assert result.summary.validation["roc_auc"].value == pytest.approx(score)
    assert score >= result.trials["validation_score"].max() > 0.9
    assert SearchSummary.model_validate_json(result.summary.model_dump_json()) == result.summary


def test_a_blend_wins_where_the_families_see_different_things(table, study_of):
    boosted = {"max_depth": 3, "schedule": "constant", "rounds": 15, "learning_rate": 0.4}
    result = search(study_of(*table(200, classes=0), boosted=boosted, folds=3))
    winner = result.summary.winner
    assert winner.family == "blend"
    assert [one["weight"] for one in winner.settings["members"]] == [m.weight for m in winner.members]
    assert result.summary.validation["rmse"].value < result.trials["validation_score"].min()


def test_trials_and_curves_cover_every_family(searched):
    _, result = searched
    trials = result.trials.set_index("trial")
    assert trials["family"].tolist() == ["tree"] * 3 + [
        "linear",
        "boosted",
        "boosted",
        "scorecard",
        "additive",
    ]
    assert trials["weight"].sum() == pytest.approx(1)
    assert (
        trials.loc[3, "train_score"] > trials.loc[3, "validation_score"] > trials.loc[1, "validation_score"]
    )
    assert set(result.curves["trial"]) == {4, 5, 6}
    best = {family: trial.validation_score for family, trial in result.summary.best_by_family.items()}
    assert best == trials.groupby("family")["validation_score"].max().to_dict()


def test_importance_finds_the_columns_that_matter(searched):
    found = searched[1].summary.importance
    assert [one.column for one in found] == ["slope", "bend", "region", "noise"]
    assert abs(found[-1].value) < 0.01


def test_a_wide_table_has_importance_for_its_strongest_columns(table, study_of):
    rows, problem = table()
    extra = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 60))).add_prefix("x")
    inputs = (*(Input(name=name, type="number") for name in extra), *problem.inputs)
    result = search(study_of(rows.join(extra), problem.model_copy(update={"inputs": inputs}), **ONE_TREE))
    assert len(result.summary.importance) == 40
    assert result.summary.importance[0].column == "slope"


def test_batches_tried_elsewhere_and_in_another_order_give_the_same(searched, table, study_of, tmp_path):
    def elsewhere(batches):
        for number, batch in reversed(list(enumerate(batches))):
            sent = Batch.model_validate_json(batch.model_dump_json())
            try_batch(study_of(*table(), folds=3), sent, threads=2).save(tmp_path / str(number))
        return (Outcome.load(tmp_path / str(number)) for number in range(len(batches)))

    study, here = searched
    there = run_search(study, elsewhere)
    assert there.summary == here.summary
    for name in ("trials", "curves", "held_out"):
        pd.testing.assert_frame_equal(getattr(there, name), getattr(here, name), check_exact=True)


def test_a_stored_blend_scores_the_same_without_lightgbm_or_scikit_learn(searched, table, tmp_path):
    study, result = searched
    members = [
        Member(trial=best.trial, family=best.family, settings=best.settings, weight=1 / 5)
        for best in result.summary.best_by_family.values()
    ]
    model, summary = refit(study, Winner(family="blend", settings={}, members=members))
    assert (summary.rows, summary.dropped) == (400, 0)
    assert summary.description == (
        "A weighted blend of 1 tree, 1 linear model, 1 boosted model, 1 scorecard and 1 additive model, "
        "on 4 columns."
    )
    text = json.dumps(model.to_json(), allow_nan=False)
    loaded, rows = FittedModel.from_json(json.loads(text)), table(seed=1)[0]
    assert loaded.digest == summary.digest != replace(model, output=OutputStage(cutoff=0.2)).digest
    assert np.array_equal(np.vstack([loaded.score(rows[:1]), loaded.score(rows[1:])]), model.score(rows))
    assert roc_auc_score(rows["y"] == "b", loaded.score(rows)[:, 1]) > 0.93
    script = (
        "import json, sys, pandas; from hedgerow.model.fitted import FittedModel;"
        "row = pandas.DataFrame([dict(slope=1.0, bend=1.0, noise=1.0, region='east')]);"
        "print(FittedModel.from_json(json.load(sys.stdin)).score(row).shape,"
        "{'lightgbm', 'sklearn'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], input=text, capture_output=True, text=True)
    assert ran.stdout == "(1, 2) set()\n", ran.stderr


def test_row_and_group_numbers_reach_nothing(searched, table, study_of):
    rows, problem = table()
    renumbered = rows.assign(_row=1000 - rows["_row"], _group=-7 * rows["_group"])
    assert search(study_of(renumbered, problem, folds=3)).summary == searched[1].summary


def test_one_candidate_without_validation_fits_every_row_and_has_no_estimate(table, study_of):
    study = study_of(*table(), validation=0, **ONE_TREE)
    result = run_search(study, try_batches=None)
    assert (result.summary.comparison.method, result.summary.validation) == ("none", {})
    assert (len(result.trials), len(result.held_out), len(result.curves)) == (1, 0, 0)
    assert refit(study, result.summary.winner)[1].description == "A decision tree of depth 3, with 7 leaves."


def test_simplest_takes_the_smallest_within_one_standard_error(table, study_of):
    grid = {"max_depth": list(range(1, 9)), "min_leaf": [5, 10]}
    result = search(study_of(*table(), families="tree", tree=grid, select="simplest"))
    trials, summary = result.trials, result.summary
    best = trials["validation_score"].max()
    near = trials[trials["validation_score"] >= best - summary.standard_error]
    chosen = trials[trials["weight"] == 1].squeeze()
    assert chosen["size"] == near["size"].min() > trials["size"].min()
    assert summary.validation["roc_auc"].value == pytest.approx(chosen["validation_score"])
    assert chosen["validation_score"] < best


def test_weak_candidates_are_dropped_on_a_sample(table, study_of, monkeypatch):
    monkeypatch.setattr("hedgerow.search.batches._FEWEST_ROWS", 100)
    monkeypatch.setitem(BUDGETS, "standard", replace(BUDGETS["standard"], sample=300, finalists=1))
    boosted = {"max_depth": [1, 3], "learning_rate": [0.001, 0.3], "schedule": "constant", "rounds": 15}
    result = search(study_of(*table(1200), families="boosted", boosted=boosted))
    trials = result.trials.sort_values("sample_score")
    assert trials["status"].tolist() == ["dropped"] * 3 + ["ok"]
    assert trials["rows"].tolist() == [225, 225, 225, 900]
    assert result.summary.winner.members[0].trial == trials["trial"].iloc[-1]
    assert not result.curves.duplicated(["trial", "step"]).any()


@pytest.mark.parametrize(("rates", "finalists"), [([0.001, 0.002, 0.3], 1), ([0.001, 0.29, 0.3], 2)])
def test_a_hopeless_candidate_is_no_finalist(table, study_of, monkeypatch, rates, finalists):
    monkeypatch.setattr("hedgerow.search.batches._FEWEST_ROWS", 100)
    monkeypatch.setitem(BUDGETS, "standard", replace(BUDGETS["standard"], sample=300))
    boosted = {"max_depth": 2, "learning_rate": rates, "schedule": "constant", "rounds": 15}
    trials = search(study_of(*table(1600, classes=0), families="boosted", boosted=boosted)).trials
    assert (trials["status"] == "ok").sum() == finalists


@pytest.mark.parametrize(("depth", "score", "goes_on"), [(6, 0.78, False), (8, 0.78, True), (8, 0.7, False)])
def test_a_much_deeper_candidate_may_lag_further_on_the_sample(table, study_of, depth, score, goes_on):
    shared = {"family": "boosted", "status": "ok", "metric": "roc_auc"}
    leader = Trial(trial=1, settings={"max_depth": 4}, validation_score=0.8, **shared)
    other = Trial(trial=2, settings={"max_depth": depth}, validation_score=score, **shared)
    assert batches.finalists(study_of(*table()), [leader, other]) == [leader, other][: 1 + goes_on]


def test_a_finalists_schedule_is_laid_over_what_it_needed_on_the_sample(table, study_of, monkeypatch):
    monkeypatch.setattr("hedgerow.search.batches._FEWEST_ROWS", 100)
    monkeypatch.setitem(BUDGETS, "standard", replace(BUDGETS["standard"], sample=300, finalists=1))
    boosted = {"max_depth": [2, 3], "schedule": "rising", "rounds": 300, "learning_rate": 0.3}
    result = search(study_of(*table(1600), families="boosted", boosted=boosted))
    (finalist,) = result.trials.query("status == 'ok'").itertuples()
    curve = result.curves[result.curves["trial"] == finalist.trial]
    (loser,) = result.trials.query("status == 'dropped'")["trial"]
    hurried = rates_of("rising", 0.3 * 3**0.6, 100)
    assert result.curves.query(f"trial == {loser}")["rate"].tolist()[:20] == pytest.approx(hurried[:20])
    # Four times the rows bear twice the total rate, shorter steps a quarter more, and it has at least half.
    needed = 2.5 * sum(hurried[: finalist.sample_steps]) / np.mean(rates_of("rising", 0.3, 300))
    assert curve["step"].max() + 1 == max(150, round(needed)) < 300
    assert curve["rate"].iloc[-1] > 5 * curve["rate"].iloc[0]


def test_a_diverged_candidate_never_wins_and_all_of_them_are_an_error(table, study_of):
    def study(rates):
        linear = {"learning_rate": rates, "schedule": "constant", "loss": "squared", "l2": 0, "epochs": 40}
        return study_of(*table(classes=0), families="linear", linear=linear)

    result = search(study([50, 0.5]))
    assert result.trials["status"].tolist() == ["diverged", "ok"]
    assert kinds(result.summary) == ["diverged"]
    with pytest.raises(InputError, match="diverged or oscillated"):
        search(study([50, 90]))


def test_monotone_leaves_trees_out_and_binds_the_winner(table, study_of):
    rows, problem = table(classes=0)
    inputs = [
        c.model_copy(update={"monotone": "increasing"}) if c.name == "bend" else c for c in problem.inputs
    ]
    study = study_of(rows, problem.model_copy(update={"inputs": tuple(inputs)}))
    result = search(study)
    assert set(result.trials["family"]) == {"linear", "boosted", "additive"}
    assert kinds(result.summary) == ["family_left_out"]
    sweep = rows.loc[[0] * 50].assign(bend=np.linspace(-3, 3, 50))
    assert np.diff(refit(study, result.summary.winner)[0].score(sweep)[:, 0]).min() >= 0


@pytest.mark.parametrize("families", [["linear"], ["linear", "boosted"]])
def test_collinear_columns_are_named_once_whoever_wins(table, study_of, families):
    rows, problem = table(classes=0)
    rows["noise"] = 2 * rows["slope"]
    study = study_of(
        rows, problem, families=families, linear={"solver": "normal", "l2": 0}, select="simplest"
    )
    summary = search(study).summary
    assert summary.winner.family == families[-1]
    (finding,) = summary.findings + refit(study, summary.winner)[1].findings
    assert (finding.kind, set(finding.columns)) == ("collinear", {"slope", "noise"})


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("rows", [2, 3, 9])
def test_tiny_tables_and_classes_missing_from_folds(table, study_of, rows, classes):
    frame, problem = table(rows, classes)
    study = study_of(frame, problem, folds="auto")
    predicted = refit(study, search(study).summary.winner)[0].score(frame)
    assert predicted.shape == (rows, classes or 1)
    assert predicted.sum(axis=1) == pytest.approx(1) if classes else np.isfinite(predicted).all()


def test_an_undefined_metric_falls_back_to_log_loss(table, study_of):
    rows, problem = table()
    rows.loc[300:, "y"] = "a"
    result = search(study_of(rows, problem, families="tree"))
    assert kinds(result.summary) == ["metric_undefined"]
    assert result.trials["weight"].idxmax() == result.trials["validation_loss"].idxmin()


def test_rows_without_weight_do_not_count(table, study_of):
    rows, problem = table(800)
    rows["w"] = rows.index % 2 * 1000.0
    rows.loc[rows["w"] == 0, "y"] = rows["y"].map({"a": "b", "b": "a"}).astype(str)
    result = search(study_of(rows, problem.model_copy(update={"weight": "w"})))
    assert min(trial.validation_score for trial in result.summary.best_by_family.values()) > 0.8


def test_columns_that_never_vary_are_an_error(table, study_of):
    rows, problem = table()
    with pytest.raises(InputError, match="holds one value"):
        search(study_of(rows.assign(noise=1.0), problem.without(("slope", "bend", "region"))))


def test_a_fitted_model_that_breaks_the_monotone_rule_is_refused(table, study_of):
    study = study_of(*table(classes=0), families="boosted")
    model = refit(study, search(study).summary.winner)[0]
    values = model.predict(study.rows).values
    declared = tuple(
        f.model_copy(update={"monotone": int(f.source == "bend")}) if f.kind == "number" else f
        for f in model.features
    )
    with pytest.raises(InputError, match='breaks the monotone rule on "bend"'):
        check_monotone(replace(model, features=declared), values, seed=0)


def test_each_tree_takes_the_leaf_smoothing_that_its_rows_call_for(table, study_of):
    def chosen(rows, problem):
        study = study_of(rows, problem, families="tree", tree={"max_depth": 8, "min_leaf": 1})
        return search(study).summary.winner.settings["smoothing"]

    rows, problem = table(800)
    exact = rows.assign(y=np.where(rows["slope"] > 0, "a", "b"))
    noisy = exact.assign(y=exact["y"].mask(rows["noise"].rank() * 0.618 % 1 < 0.5, "a"))
    assert chosen(exact, problem) < chosen(noisy, problem)


@pytest.mark.parametrize("family", ["linear", "boosted"])
@pytest.mark.parametrize("classes", [0, 2])
def test_short_runs_show_a_rate_too_low_and_one_that_diverges(table, study_of, family, classes):
    rows, problem = table(classes=classes)
    # Boosting caps its steps for classes, so it runs away only where there is noise to chase.
    rows["y"] = rows["y"].mask(rows.index % 3 == 0, np.roll(rows["y"], 1))
    low, sound, high = search(study_of(rows, problem, families=family)).summary.rate_probes
    assert low.rate < sound.rate < high.rate
    assert min(sound.losses) < low.losses[-1] < low.losses[0]
    assert [probe.diverged for probe in (low, sound, high)] == [False, False, True]


def test_descents_schedules_are_laid_over_the_epochs_needed_and_the_faster_wins(table, study_of):
    asked = {"l2": 0.01, "schedule": ["warmup", "constant", "one_cycle"]}
    result = search(study_of(*table(), families="linear", linear=asked))
    fast, *_, slow = result.trials.sort_values("steps").itertuples()
    assert fast.weight == 1 and fast.steps < slow.steps
    assert json.loads(slow.settings)["epochs"] < 100


def test_a_lone_finalist_takes_every_core_and_gives_the_same_result(table, study_of, monkeypatch):
    monkeypatch.setattr("hedgerow.search.batches._FEWEST_ROWS", 100)
    monkeypatch.setitem(BUDGETS, "standard", replace(BUDGETS["standard"], sample=300, finalists=1))
    boosted, results, alone = {"max_depth": [2, 3], "rounds": 30}, [], []
    for cores in (1, 2):
        study = study_of(*table(1600), families=["boosted", "tree"], boosted=boosted)
        study.cores, try_batches = cores, try_locally(study)

        def noting(planned, try_batches=try_batches):
            alone.append([batch.is_alone for batch in planned])
            return try_batches(planned)

        results.append(run_search(study, noting))
    assert alone == [[False] * 5, [True]] * 2
    assert results[0].held_out.equals(results[1].held_out)

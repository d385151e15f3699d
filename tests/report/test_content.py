"""What the report says, checked against the run's own figures."""

import html
import json
import re

import pytest
from pipelines import EVERY_FAMILY, artifact, loans, write_spec

import hedgerow
from hedgerow.text import percent, spell_number


def text(record, section):
    page = record.artifacts["report"].read_text(encoding="utf-8")
    [part] = re.findall(rf'id="{section}">(.*?)</(?:section|header)>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def test_the_first_screen_gives_the_verdict(weeks):
    record = weeks[0]
    figure, shown = record.test.metrics["roc_auc"], text(record, "verdict")
    assert f"Test ROC AUC {figure.value:.3f} 95% interval {figure.low:.3f} to {figure.high:.3f}" in shown
    assert "A constant scores 0.500" in shown
    assert "The whole interval is better than a constant's score." in shown
    assert record.model.description in shown
    assert "This is look 1." in shown
    assert f"600 read: {597 - record.rows.test} fitted on, {record.rows.test} tested, 3 set aside." in shown


def test_every_finding_is_shown_and_warnings_come_first(weeks, regression, ten_loans):
    for record in (*weeks, regression, ten_loans):
        page = html.unescape(re.sub("</?code>", "`", record.artifacts["report"].read_text(encoding="utf-8")))
        assert record.findings
        for finding in record.findings:
            assert finding.message in page
            assert (page.index(finding.message) < page.index("<nav")) == (finding.severity == "warning")


def test_rows_and_columns_are_accounted_for(weeks):
    record, shown = weeks[0], text(weeks[0], "data")
    for part in ("train", "validation", "test", "quarantined"):
        assert f"{part.capitalize()} {getattr(record.rows, part)} (" in shown
    assert "debt The value is below the minimum, 0 3" in shown
    for line in ("outcome category target", "opened date ignored", "debt number input .* at least 0"):
        assert re.search(line, shown)


def test_the_checklist_says_what_was_measured_and_what_was_not(weeks, regression):
    grouped, timed = text(weeks[0], "split"), text(regression, "split")
    assert '✓ Test rows whose "customer" is also a fitted row\'s 0' in grouped
    assert "Dates: split.time is not set" in grouped
    assert "✓ Test rows dated no later than a fitted row 0" in timed
    assert f"Test from {artifact(regression, 'test')['opened'].min():%Y-%m-%d} " in timed


def test_the_search_is_drawn(weeks):
    record, shown = weeks[0], text(weeks[0], "search")
    trials = artifact(record, "trials")
    free = trials[(trials["family"] == "tree") & trials["settings"].str.contains('"min_leaf": 1,')]
    peak = free.loc[free["validation_score"].idxmax()]
    depth = json.loads(peak["settings"])["max_depth"]
    assert f"With min_leaf=1, validation is best at depth {depth} ({peak['validation_score']:.3f})" in shown
    assert "underfits" in shown
    for title in ("Boosting: learning rate", "Gradient descent: loss", "Boosting: depth against schedule"):
        assert title in shown
    best = trials.loc[trials["validation_score"].idxmax()]
    assert (
        f"Settings that vary 1 {best['family']} {best['validation_score']:.3f} {best['train_score']:.3f}"
        in shown
    )
    assert (trials["status"] != "ok").any()
    assert all(("oscillated" if s == "oscillating" else s) in shown for s in set(trials["status"]) - {"ok"})


def test_the_depth_chart_is_made_only_for_several_depths(weeks):
    drawn = ["Tree depth" in week.artifacts["report"].read_text() for week in weeks[:3]]
    assert drawn == [True, False, False]


def test_the_sentences_on_the_test_agree_with_the_predictions(weeks):
    rows, shown = artifact(weeks[0], "predictions"), text(weeks[0], "test")
    is_bad, is_flagged = rows["actual"] == "bad", rows["prediction"] == "bad"
    assert f"right for {(is_bad == is_flagged).sum()} of {len(rows)} rows" in shown
    assert f"bad {(is_bad & ~is_flagged).sum()} {(is_bad & is_flagged).sum()} " in shown
    assert f'finds {percent(is_flagged[is_bad].mean())} of the "bad" rows' in shown
    assert f"wrongly flags {is_flagged[~is_bad].mean():.0%} of the others" in shown
    assert f"At the cut-off, {is_bad[is_flagged].mean():.0%} of the rows flagged" in shown
    assert "above a probability of 0.2: a miss costs 4" in shown


def test_a_later_run_shows_the_champion_the_drift_and_the_history(weeks):
    first, second, _ = weeks
    shown = text(second, "changes")
    assert second.changes.comparison.message in shown
    assert "Rows added 400" in shown
    assert '"income" moved far and beyond chance' in shown
    before, after = (f"{record.test.metrics['roc_auc'].value:.3f}" for record in (first, second))
    assert f"The test score was {before} in run 0001 and {after} in run 0002." in shown


def test_a_rejected_run_says_why_and_claims_no_test_score(weeks):
    record = weeks[2]
    shown, figures = text(record, "verdict"), record.validation.metrics
    assert record.reasons[0] in shown
    assert "Rejected; run 0002 stays champion" in shown
    assert "Validation ROC AUC, optimistic" in shown and "Test ROC AUC" not in shown
    gates = text(record, "changes")
    assert f"✕ ROC AUC is at least 0.99 {figures['roc_auc'].value:.3f}" in gates
    assert f"✓ Log loss is at most 9 {figures['log_loss'].value:.3f}" in gates


def test_leaves_follow_the_cut_off_that_the_costs_set(weeks):
    leaves = re.findall(r"→ (\w+); probability of bad ([\d.]+)", text(weeks[2], "model"))
    assert any(0.2 < float(chance) < 0.5 for _, chance in leaves)
    assert all((label == "bad") == (float(chance) > 0.2) for label, chance in leaves)


def test_regression_shows_losses_coefficients_and_residuals(regression):
    assert re.search(r"Loss functions .*squared linear", text(regression, "search"))
    shown = text(regression, "model")
    slopes = re.findall(r'income for each unit (\S+)|moves by (\S+) for each unit of "income"', shown)
    assert sum(float("".join(one).replace(",", "")) for one in slopes) == pytest.approx(3_000, rel=0.05)
    assert ("add up to the prediction" in shown) == (len(slopes) == 1)
    rows = artifact(regression, "predictions")
    bias = spell_number((rows["actual"] - rows["prediction"]).mean())
    assert f"The mean residual is {bias};" in text(regression, "test")


def test_an_accepted_leak_stands_beside_the_score_and_shows_training_rows(regression):
    assert "target_leak: it is a tariff" in text(regression, "verdict")
    named = set(re.findall(r"L\d{5}", regression.artifacts["report"].read_text(encoding="utf-8")))
    assert named and named <= set(artifact(regression, "train")["_key"])


def test_the_ten_loans_show_their_working_and_no_estimate(ten_loans):
    assert "No test score" in text(ten_loans, "verdict")
    shown = text(ten_loans, "model")
    assert "1 10 0.722 Credit History 0.275 0.446 Income 0.690 0.032 Debt 0.690 0.032" in shown
    assert "undecided between Reject and Approve" in shown


def test_a_matrix_of_many_classes_still_counts_every_row(awkward):
    page = awkward.artifacts["report"].read_text(encoding="utf-8")
    cells = re.findall(r'style="--shade[^>]*>(\d+)<', page[page.index("<h3>Confusion") :])
    assert len(cells) == 13 * 13
    assert sum(map(int, cells)) == awkward.rows.test


def test_provenance_is_enough_to_reproduce(weeks):
    record, shown = weeks[1], text(weeks[1], "provenance")
    assert "hedgerow reproduce loans.yaml --run 0002" in shown
    assert record.digests["snapshot"] in shown and record.model.digest in shown
    assert "task: classification" in shown and "positive: bad" in shown and "metric: roc_auc" in shown
    assert all(f"{name} {version}" in shown for name, version in record.versions.items())


def test_a_score_that_cannot_be_had_is_explained(tmp_path):
    table = loans(40).assign(outcome=["bad", "good"] * 15 + ["good"] * 10)
    table["part"] = ["train"] * 30 + ["validation"] * 5 + ["test"] * 5
    search = EVERY_FAMILY | {"tree": {"max_depth": [1, 2], "min_leaf": 100}}
    record = hedgerow.run(write_spec(tmp_path, table, search=search, split={"column": "part"}))
    assert f"Test ROC AUC Undefined {record.test.metrics['roc_auc'].reason}" in text(record, "verdict")
    assert not re.search(r"\b(None|nan|inf)\b", record.artifacts["report"].read_text(encoding="utf-8"))

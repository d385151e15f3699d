import sys

import numpy as np
import pandas as pd
import pytest
from audit_tables import labels, loans, normal, positions, table
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

from hedgerow.audit import check, judges
from hedgerow.audit.drop import rows_to_drop
from hedgerow.audit.run import CHECKS, run_audit, run_checks
from hedgerow.audit.threads import steady_threads
from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.findings import DROPPABLE
from hedgerow.schemas.spec import AuditSpec

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def faulty(**settings):
    """Rows 0 to 9 are flipped, row 20 holds a placeholder, and "closed" leaks."""
    columns, rng = normal(400, "ab")
    columns["a"] += np.sign(columns["a"]) / 2
    columns["b"][20] = 9999
    y = (columns["a"] > 0) ^ (np.arange(400) < 10)
    when = rng.permutation(pd.date_range("2020-01-01", periods=400, unit="us"))
    more = {"number": np.arange(400), "closed": columns["a"] > 0, "when": when, "w": rng.integers(0, 3, 400)}
    return table({**columns, **more, "y": labels(y)}, weight="w", **settings)


def test_the_summary_and_the_rows_agree_and_the_table_is_untouched():
    rows, problem = faulty(time="when")
    before = rows.copy()
    audit = run_audit(rows, problem, AuditSpec(), 0)
    assert rows.equals(before)
    assert [f.kind for f in audit.summary.findings] == ["target_leak"] * 2 + [
        "identifier",
        "suspect_labels",
        "outliers",
    ]
    assert set(audit.summary.leaks) == {"a", "closed"}
    assert audit.summary.unusable == ("number",)
    assert audit.summary.flagged == {"conflicts": 0, "suspect_labels": 10, "outliers": 1}
    assert tuple(audit.summary.flagged) == DROPPABLE
    assert positions(audit.rows["suspect_label"]) == list(range(10))
    assert [(row.key, row.values) for row in audit.summary.examples["outliers"]] == [("k21", {"b": "9999"})]
    assert AuditSummary.model_validate_json(audit.summary.model_dump_json()) == audit.summary


def test_threads_the_index_row_numbers_and_group_names_change_nothing():
    rows, problem = faulty()
    renamed = rows.assign(_row=rows["_row"][::-1].to_numpy(), _group=-7 * rows["_group"]).set_axis(
        [5] * len(rows)
    )
    with threadpool_limits(1):
        first = run_audit(rows, problem, AuditSpec(allow_leaks={"a": "known"}), 0)
    with threadpool_limits(4):
        second = run_audit(renamed, problem, AuditSpec(allow_leaks={"a": "known"}), 0)
    assert first.rows.drop(columns="_row").equals(second.rows.drop(columns="_row"))
    assert first.summary.leaks == second.summary.leaks == ("closed",)


@pytest.mark.parametrize("kind", ["target_leak", "no_doubt"])
def test_libraries_are_held_to_one_thread_in_every_check(kind, monkeypatch):
    monkeypatch.setitem(CHECKS, kind, check.Check("", "", lambda _: check.CheckResult(skipped=threads())))
    with threadpool_limits(3):
        assert "3" in threads()
        assert run_checks(check.Subject(*faulty(), seed=0), [kind])[kind].skipped == "{1}"


def threads():
    return str({pool["num_threads"] for pool in threadpool_info()})


def test_checks_side_by_side_give_one_result_and_no_stray_warning():
    rows, problem = faulty()
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        first, *others = (run_audit(rows.copy(), problem, AuditSpec(), 0) for _ in range(3))
    finally:
        sys.setswitchinterval(usual)
    assert all(one.summary == first.summary and one.rows.equals(first.rows) for one in others)


def test_only_a_warning_that_is_not_known_to_be_harmless_leaves_the_threads():
    rows, classes = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 40
    with pytest.warns() as caught, steady_threads() as pool:
        pool.submit(LogisticRegression(max_iter=1).fit, rows, classes).result()
        pool.submit(np.log, 0).result()
    assert [str(one.message) for one in caught] == ["divide by zero encountered in log"]


def test_models_fitted_on_samples_score_every_row(monkeypatch):
    monkeypatch.setattr(judges, "_FITTED_ROWS", 150)
    monkeypatch.setattr(check, "_CHUNK_ROWS", 133)
    rows, problem = faulty()
    audit = run_audit(rows[::-1], problem, AuditSpec(), 0)
    assert sorted(audit.rows["_row"][audit.rows["suspect_label"]]) == list(range(1, 11))
    assert audit.rows["_row"][audit.rows["outlier"]].tolist() == [21]


def test_judges_that_are_fitted_side_by_side_give_the_same_audit(monkeypatch):
    rows, problem = faulty()
    in_turn = run_audit(rows, problem, AuditSpec(), 0)
    monkeypatch.setattr("hedgerow.audit.threads.LONG_TABLE", 0)
    assert run_audit(rows, problem, AuditSpec(), 0).rows.equals(in_turn.rows)


def awkward_tables():
    columns, rng = normal(200, "ab")
    y = labels(columns["a"] + columns["b"] > 0)
    huge = np.r_[1.7e308, -1.7e308, columns["a"][2:]]
    yield "one row", {"a": [1], "y": ["a"]}
    yield "ten rows", loans()
    yield "no column", {"y": y}
    yield "no usable column", {"a": [1] * 200, "b": [np.nan] * 200, "y": columns["a"]}
    yield "one class", {**columns, "y": ["a"] * 200}
    yield "a one-row class", {**columns, "y": ["a"] * 199 + ["b"]}
    yield "a constant target", {**columns, "y": [2] * 200}
    yield "two numeric targets", {**columns, "y": columns["a"].round().clip(0, 1)}
    yield "one group", {**columns, "y": y, "_group": [0] * 200}
    yield "two groups", {**columns, "y": columns["a"] ** 2, "_group": [0, 1] * 100}
    yield "huge numbers", {"a": huge, "b": columns["b"] * 1e-300, "y": np.roll(huge, 5)}
    yield "lone values", {"a": [1] + [np.nan] * 199, "b": ["x"] + [None] * 199, "y": y}
    yield "100 classes", {"a": rng.normal(size=600), "y": [f"c{n}" for n in rng.integers(0, 100, 600)]}
    yield "many categories", {"a": [f"c{n}" for n in rng.integers(0, 1500, 3000)], "y": rng.normal(size=3000)}
    yield "more columns than rows", normal(40, [*map(str, range(200)), "y"])[0]


@pytest.mark.parametrize("columns", [pytest.param(c, id=name) for name, c in awkward_tables()])
def test_awkward_tables_get_a_score_for_every_row(columns):
    rows, problem = table(columns)
    audit = run_audit(rows, problem, AuditSpec(), 0)
    assert audit.rows["_key"].tolist() == rows["_key"].tolist()
    assert audit.rows["label_suspicion"].between(0, 1).all()
    assert audit.rows["outlier_score"].between(0, 1).all()
    assert (audit.rows[["conflict", "suspect_label", "outlier"]].dtypes == "bool").all()


def test_only_the_checks_asked_for_run_and_drop(monkeypatch):
    rows, problem = faulty()
    assert positions(rows_to_drop(rows, problem, ["suspect_labels", "outliers"], 0)) == [*range(10), 20]
    monkeypatch.setitem(CHECKS, "suspect_labels", None)
    assert positions(rows_to_drop(rows, problem, ["outliers"], 0)) == [20]
    assert positions(rows_to_drop(rows, problem, [], 0)) == []


def test_dropping_conflicts_removes_the_likely_outlier_even_beside_a_row_number():
    rows, problem = table(loans().assign(Row=range(1, 11)))
    assert positions(rows_to_drop(rows, problem, ["conflicts"], 0)) == [0]


def test_dropping_never_empties_a_class():
    rows, problem = table({"x": [1, 1, 1, 2, 2, 2], "y": ["a", "a", "rare", "b", "b", "a"]})
    assert positions(rows_to_drop(rows, problem, ["conflicts"], 0)) == [5]

import numpy as np
from audit_tables import loans, positions, subject

from hedgerow.audit.conflicts import find_conflicts


def test_the_loan_table_conflicts_in_rows_1_and_8_and_row_1_is_the_likely_outlier():
    verdict = find_conflicts(subject(loans()))
    assert positions(verdict.rows.flagged) == [0, 7]
    assert positions(verdict.rows.columns["likely_outlier"]) == [0]
    assert verdict.rows.columns["conflict_group"].fillna(0).tolist() == [1, 0, 0, 0, 0, 0, 0, 1, 0, 0]
    assert "90% accuracy" in verdict.findings[0].message
    assert "Row 1 is the likely outlier" in verdict.findings[0].message
    assert [(row.row, row.target, row.values["Credit History"]) for row in verdict.examples] == [
        (1, "Approve", "Bad"),
        (8, "Reject", "Bad"),
    ]


def test_the_corrected_loan_table_has_no_conflict():
    rows = loans()
    rows.loc[0, "y"] = "Reject"
    verdict = find_conflicts(subject(rows))
    assert not verdict.rows.flagged.any()
    assert verdict.findings == ()


def test_the_majority_wins_blanks_are_equal_and_the_ceiling_is_weighted():
    rows = {"x": [np.nan, np.nan, np.nan, 1], "y": ["a", "b", "a", "b"], "w": [3, 2, 3, 2]}
    verdict = find_conflicts(subject(rows, weight="w"))
    assert positions(verdict.rows.flagged) == [0, 1, 2]
    assert positions(verdict.rows.droppable) == [1]
    assert "80% accuracy" in verdict.findings[0].message


def test_a_tie_that_the_tree_cannot_settle_blames_no_row():
    verdict = find_conflicts(subject({"x": [1, 1, 2, 2], "y": ["a", "b", "a", "b"]}))
    assert verdict.rows.flagged.all()
    assert not verdict.rows.droppable.any()


def test_numeric_targets_conflict_only_when_far_apart():
    verdict = find_conflicts(subject({"x": [1, 1, 2, 2, 2, 3], "y": [10, 10, 20, 20, 50, 30]}))
    assert positions(verdict.rows.flagged) == [2, 3, 4]
    assert positions(verdict.rows.droppable) == [4]
    assert "below 10." in verdict.findings[0].message
    assert not find_conflicts(subject({"x": [1, 1, 2, 3], "y": [10, 11, 20, 30]})).rows.flagged.any()


def test_the_tree_settles_a_pair_of_numeric_targets():
    x = [*range(20), 3]
    verdict = find_conflicts(subject({"x": x, "y": [*([0] * 10), *([100] * 10), 100]}))
    assert positions(verdict.rows.flagged) == [3, 20]
    assert positions(verdict.rows.droppable) == [20]


def test_rows_of_different_dates_do_not_conflict_under_a_split_by_time():
    rows = {"shop": ["a", "a", "a", "b"], "week": [1, 2, 2, 1], "y": [1.0, 50, 100, 2]}
    assert positions(find_conflicts(subject(rows, time="week")).rows.flagged) == [1, 2]


def test_the_rarer_outcome_of_a_large_group_is_not_called_an_outlier():
    [finding] = find_conflicts(subject({"x": ["a", "b"] * 50, "y": [*"nnnny"] * 20})).findings
    assert "ordinary" in finding.message and "outlier" not in finding.message

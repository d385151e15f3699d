"""An unsettled doubt stands beside the score wherever that is shown."""

import numpy as np
import pytest
from accident_cases import snapshots
from pipelines import ONE_TREE, command_here, kinds, loans, write_spec
from waiting import posted

import hedgerow
from hedgerow.workspace.workspace import Workspace

DOUBT = "(hidden_groups), so do not rely on this score"


def test_a_doubt_is_shown_until_it_is_accepted_or_cured(prefect_server, tmp_path):
    def run(*flags, **sections):
        """What the terminal, the report's first screen and the UI's list of runs say."""
        spec = write_spec(tmp_path, table, {"target": "y", "id": None, "ignore": []}, **sections)
        printed = command_here("run", spec, *flags).stdout
        record = Workspace.open(tmp_path / "loans.hedgerow").finished_run()
        query = {"flow_runs": {"id": {"any_": [record.flow_run]}}}
        [flow_run] = posted(f"{prefect_server}/flow_runs/filter", query)
        screen = record.artifacts["report"].read_text("utf-8").partition("</header>")[0]
        return printed, screen, flow_run["state"]["message"]

    table = snapshots(np.random.default_rng(0)).table.drop(columns="month")
    printed, screen, listed = run()
    assert DOUBT in printed and DOUBT in screen and DOUBT in listed
    assert "overlap with fitted rows pass" not in screen
    assert all("change over time, since no column holds dates" in text for text in (printed, screen))
    assert "in doubt" in command_here("runs", tmp_path / "loans.yaml").stdout

    accepted = run(audit={"accept": {"hidden_groups": "we only score <known> customers"}})
    assert "we only score &lt;known&gt; customers" in accepted[1]
    cured = run("--resplit", split={"group": "customer_id"})
    assert not any("do not rely" in text for text in (*accepted, *cured))


@pytest.mark.usefixtures("prefect_server")
def test_a_nearly_perfect_score_that_nothing_explains_names_its_columns(tmp_path):
    table = loans(1200)
    table["a"], table["b"], table["c"] = np.random.default_rng(1).integers(2, size=(3, 1200))
    table["outcome"] = np.where(table["a"] + table["b"] + table["c"] > 1, "bad", "good")
    record = hedgerow.run(write_spec(tmp_path, table, search=ONE_TREE), no_test=True)
    assert [(one.kind, sorted(one.columns)) for one in record.doubts] == [("too_good", ["a", "b", "c"])]

    spec = write_spec(tmp_path, audit={"accept": {"too_good": "it is a rule"}})
    accepted = hedgerow.run(spec, no_test=True)
    assert not accepted.doubts and "too_good" in kinds(accepted)


@pytest.mark.usefixtures("prefect_server")
def test_young_outcomes_among_the_test_rows_are_told_of_and_the_advice_works(tmp_path):
    table = loans(2000)
    table.loc[1650:, "outcome"] = table["outcome"].where(table.index % 4 == 0, "good")
    data, sections = {"ignore": ["customer"]}, {"split": {"time": "opened"}, "search": {"families": "linear"}}
    record = hedgerow.run(write_spec(tmp_path, table, data, **sections))
    [warning] = (one for one in record.findings if one.kind == "miscalibrated")
    assert "set data.as_of: opened and data.outcome_after" in warning.message

    data |= {"as_of": "opened", "outcome_after": "12mo"}
    cured = hedgerow.run(write_spec(tmp_path, None, data, **sections), resplit=True)
    assert (cured.status, "miscalibrated" in kinds(cured)) == ("completed", False)

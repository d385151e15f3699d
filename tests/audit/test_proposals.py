"""What `init` and `check` propose as the id, the group and the time."""

import json

import pytest
import yaml
from audit_tables import EXAMPLES
from pipelines import command_here, loans, write_spec

EXPECTED = {"data.id": "id", "split.group": "customer", "split.time": "opened"}


def checked(spec):
    facts = json.loads(command_here("check", spec, "--json").stdout)
    return facts, {one["key"]: one["column"] for one in facts["proposals"]}


def test_init_proposes_lines_that_work_once_uncommented(tmp_path):
    loans().to_csv(tmp_path / "loans.csv", index=False)
    spec = tmp_path / "loans.yaml"
    command_here("init", tmp_path / "loans.csv", "--target", "outcome", "-o", spec)
    facts, proposed = checked(spec)
    assert (facts["columns"]["id"]["role"], proposed) == ("identifier", EXPECTED)
    assert "split.group: customer. It has 100 values in 400 rows" in command_here("check", spec).stdout

    lines = spec.read_text().splitlines()
    taken = [
        line.replace("# ", "", 1) if "proposed" in line or line == "# split:" else line for line in lines
    ]
    spec.write_text("\n".join(taken))
    assert yaml.safe_load(spec.read_text())["split"] == {"group": "customer", "time": "opened"}
    facts, proposed = checked(spec)
    assert (facts["columns"]["id"]["role"], proposed) == ("id", {})


def test_ignored_columns_are_proposed_too_whatever_the_target_holds(tmp_path):
    table = loans()
    table["outcome"] = table["outcome"].sort_values().to_numpy()
    assert checked(write_spec(tmp_path, table, {"id": None}))[1] == EXPECTED


@pytest.mark.parametrize("spec", ["credit/credit.yaml", "wine/wine.yaml"])
def test_a_table_with_no_such_column_draws_no_proposal(spec):
    assert checked(EXAMPLES / spec)[1] == {}


@pytest.mark.parametrize(("gap", "is_warned"), [("6m", True), ("2mo", False), ("1d", False)])
def test_a_gap_finer_than_the_dates_draws_a_warning(tmp_path, gap, is_warned):
    spec = write_spec(tmp_path, loans(), {"ignore": ["customer"]}, split={"time": "opened", "gap": gap})
    assert ("write 6mo: m is minutes" in command_here("check", spec).stdout) == is_warned

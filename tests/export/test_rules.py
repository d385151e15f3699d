"""The rules, applied as a reader would apply them, give what predict gives."""

import calendar
import json
import math
import re
from pathlib import Path

import pandas as pd
import pytest
from model.making import REGION, client_model, clients, fit

from hedgerow.errors import InputError
from hedgerow.export.formats import exporter_for
from hedgerow.export.rules import to_rules
from hedgerow.scoring.scorer import Scorer

QUOTED = r'"(?:[^"\\]|\\.)*"'
SUBJECT = rf"(?:the (\w+) of )?({QUOTED})"
NAMES = {"month": list(calendar.month_name), "weekday": list(calendar.day_name)}


def value_of(row, part, name):
    value = row[json.loads(name)]
    if pd.isna(value):
        return None
    return getattr(value, part.replace("weekday", "day_of_week")) if part else value


def meets(row, condition):
    part, name, test = re.fullmatch(rf"{SUBJECT} is (.*)", condition).groups()
    value = value_of(row, part, name)
    if value is None:
        return test == "missing" or test.endswith(", or is missing")
    test = test.removesuffix(", or is missing")
    if test in ("missing", "not missing"):
        return test == "not missing"
    if isinstance(value, str):
        return (value in map(json.loads, re.findall(QUOTED, test))) != test.startswith("any value but")
    if isinstance(value, bool):
        return ("yes" if value else "no") in test
    if part in NAMES:
        listed = [NAMES[part].index(word) for word in re.findall(r"[A-Z]\w+", test)]
        return listed[0] <= value <= listed[-1]
    read = pd.Timestamp if isinstance(value, pd.Timestamp) else float
    bounds = [re.fullmatch(r"(over|after|at most|no later than) (.*)", one) for one in test.split(" and ")]
    return all((value > read(bound[2])) == (bound[1] in ("over", "after")) for bound in bounds)


def scored(classes, members):
    made, table = client_model(classes, members), clients(rows=60, seed=1)
    table.loc[:9, REGION] = "Mars"
    scores = pd.concat(Scorer(*made).chunks(table, Path()))
    return to_rules(made[0]), zip(
        table.astype(object).to_dict("records"), scores.to_dict("records"), strict=True
    )


@pytest.mark.parametrize(("classes", "family"), [(0, "tree"), (2, "multiway"), (3, "tree")])
def test_exactly_one_rule_fits_each_row_and_gives_its_prediction(classes, family):
    text, rows = scored(classes, (family,))
    rules = [[line[7:] for line in rule.splitlines()[1:]] for rule in text.split("\n\n")[1:]]
    for row, score in rows:
        (verdict,) = [rule[-1] for rule in rules if all(meets(row, condition) for condition in rule[:-1])]
        label = score["prediction"]
        assert verdict.startswith(f"predict {json.dumps(label)};" if classes else f"predict {label:.10g}.")
        assert ("undecided" in verdict) == score["undecided"]


def amount(row, line):
    sign = -1 if re.search(r"(^Subtract|, subtract) ", line) else 1
    if times := re.match(rf"\w+ (\S+) times {SUBJECT}", line):
        value = value_of(row, times[2], times[3])
        if isinstance(value, pd.Timestamp):
            value = value.timestamp() / 86_400
        return sign * float(times[1]) * (value or 0)
    condition, size = re.fullmatch(r"If (.*), \w+ (\S+)\.", line).groups()
    return sign * float(size) * meets(row, condition)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_linear_models_rules_add_up_to_its_prediction(classes):
    text, rows = scored(classes, ("linear",))
    blocks = [block.splitlines() for block in text.split("\n\n")[1:]]
    for row, score in rows:
        sums = [
            float(start.split()[-1][:-1]) + sum(amount(row, line.strip()) for line in lines)
            for start, *lines in blocks
        ]
        powers = [1] * (classes == 2) + [math.exp(total) for total in sums]
        expected = [value for name, value in score.items() if name.startswith("probability_")]
        found = [power / sum(powers) for power in powers] if classes else sums
        assert found == pytest.approx(expected or [score["prediction"]], abs=1e-6)


def test_a_tree_of_one_leaf_has_one_rule():
    table = pd.DataFrame({"size": [1.5, 2.5, 3.5], "y": [1.0, 2.0, 6.0]})
    assert "Always predict 3." in to_rules(fit(table, [("tree", {"max_depth": 1, "min_leaf": 3})])[0])


@pytest.mark.parametrize("members", [("boosted",), ("boosted", "linear", "tree")])
def test_other_models_are_refused_with_the_way_to_get_rules(members):
    with pytest.raises(InputError, match=r"families: \[tree, linear, .*\], select: simplest"):
        exporter_for("rules", client_model(2, members)[0])

"""`decision.rules`: checked against the table once, and then asked of typed rows."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pandas as pd

from hedgerow.features.derived import Evaluator, checked_expression
from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Contract, Rule
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import RuleSpec


def rule_key(position: int) -> str:
    return f"decision.rules, rule {position + 1}"


def checked_rules(asked: Sequence[RuleSpec], contract: Contract, problem: Problem) -> tuple[Rule, ...]:
    return tuple(
        Rule(
            when=checked_expression(rule.when, rule_key(at), contract.columns, contract.target, ()),
            then=problem.position_of(rule.then, rule_key(at)),
            reason=rule.reason,
        )
        for at, rule in enumerate(asked)
    )


def first_fitting(rules: Sequence[Rule], rows: pd.DataFrame, contract: Contract) -> Ints:
    """The position of the first rule that fits each row, or -1. As in SQL, a missing answer is a no."""
    fitting = np.full(len(rows), -1)
    with closing(Evaluator(rows, contract.columns)) as evaluator:
        for at, rule in reversed(list(enumerate(rules))):
            fitting[evaluator.is_within(rule.when, rule_key(at))] = at
    return fitting

"""The policy rules on the fitted rows, so that the cut-off and its table can count them."""

from collections.abc import Sequence

from hedgerow.learners.interface import Ints
from hedgerow.schemas.contract import Contract, Rule
from hedgerow.schemas.handles import AllRows, Artifact, Handle
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import RuleSpec
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, step
from hedgerow.text import counted
from hedgerow.workspace.store import Out, load


class Ruled(Result):
    rules: tuple[Rule, ...]
    classes: Artifact
    """`_row`, and the position of the `class` that a rule gives it, or -1."""

    def told(self) -> str:
        return f"Applied {counted(len(self.rules), 'rule')}."


@step(sees_test_rows=True)
def apply_rules(out: Out, table: AllRows, parts: Parts, asked: tuple[RuleSpec, ...]) -> Ruled:
    """Asks the rules of the train and validation rows. It needs the whole table for their ignored columns."""
    import numpy as np

    from hedgerow.features.policy import checked_rules, first_fitting
    from hedgerow.workspace.parquet import read_widened

    contract = load(parts.contract, Contract)
    rules = checked_rules(asked, contract, load(parts.problem, Problem))
    names = [name for rule in rules for name in rule.when.reads]
    rows = read_widened((parts.train, parts.validation), table, names)
    classes = np.array([*(rule.then for rule in rules), -1])[first_fitting(rules, rows, contract)]
    return Ruled(rules=rules, classes=out.table("ruled", rows[["_row"]].assign(**{"class": classes})))


def fitting_rules(rules: Sequence[Rule], contract: Contract, parts: Sequence[Handle], table: AllRows) -> Ints:
    """The position of the first rule that fits each of the parts' rows, or -1."""
    from hedgerow.features.policy import first_fitting
    from hedgerow.workspace.parquet import read_widened

    names = [name for rule in rules for name in rule.when.reads]
    return first_fitting(rules, read_widened(parts, table, names), contract)

"""What each policy rule catches, and what the model adds to the rules."""

from dataclasses import replace

import numpy as np

from hedgerow.evaluation.ratios import ratio
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Flags, Ints
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.decisions import Caught, Group, Policy
from hedgerow.schemas.evaluation import HIDDEN_SEGMENT, Figure
from hedgerow.schemas.problem import Problem


def passes(scored: Scored, problem: Problem) -> Flags:
    """Whether each row is spared the unwanted class."""
    return np.asarray(scored.flagged == problem.favours_positive)


def group_of(scored: Scored, rows: Flags, problem: Problem) -> Group:
    count, rate = int(rows.sum()), Figure(reason="It would describe single rows.")
    if count >= HIDDEN_SEGMENT:
        rate = ratio(scored, rows & (scored.target == int(not problem.favours_positive)), rows)
    return Group(rows=count, share=float(np.average(rows, weights=scored.weight)), rate=rate)


def policy_effect(scored: Scored, fitting: Ints, model: FittedModel) -> Policy:
    """`fitting` is the position of the first rule that fits each row, or -1."""
    problem, alone = model.problem, replace(scored, ruled=None).flagged
    passed, free = passes(scored, problem), fitting < 0
    caught = (
        Caught(
            **dict(group_of(scored, fitting == at, problem)),
            when=rule.when.sql,
            then=problem.classes[rule.then],
            reason=rule.reason,
            model_agrees=ratio(scored, (fitting == at) & (alone == rule.then), fitting == at).value,
        )
        for at, rule in enumerate(model.output.rules)
    )
    return Policy(
        rules=tuple(caught),
        failed_by_model=group_of(scored, free & ~passed, problem),
        passed_by_model=group_of(scored, free & passed, problem),
        passed=group_of(scored, passed, problem),
        passed_by_rules_alone=group_of(scored, free | passed, problem),
    )

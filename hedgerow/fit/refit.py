"""The winner, fitted again on the training and validation rows together."""

import math
from concurrent.futures import ThreadPoolExecutor

from hedgerow.learners.boosted.settings import BoostedSettings
from hedgerow.learners.interface import Examples
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.linear.search import fit_linear
from hedgerow.learners.linear.settings import LinearSettings
from hedgerow.learners.schedules import schedule_name
from hedgerow.learners.trees.search import fit_tree
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.fitted import FittedMember, FittedModel, Learned
from hedgerow.schemas.search_result import FitSummary, Member, Winner
from hedgerow.search.findings import collinear
from hedgerow.search.study import Study
from hedgerow.text import counted

_NOUNS = {"tree": "tree", "linear": "linear model", "boosted": "boosted model"}


def refit(study: Study, winner: Winner) -> tuple[FittedModel, FitSummary]:
    features, examples = study.to_fit(study.rows)
    at_once = min(study.concurrency, max(1, sum(member.family == "boosted" for member in winner.members)))
    threads = max(1, study.cores // at_once)
    with ThreadPoolExecutor(at_once) as pool:
        members = tuple(pool.map(lambda one: fit_member(one, examples, study.seed, threads), winner.members))
    model = FittedModel(study.problem, features, study.cutoff, members)
    linear = [member.predictor for member in members if isinstance(member.predictor, LinearModel)]
    return model, FitSummary(
        digest=model.digest,
        description=_describe(model),
        rows=len(examples),
        dropped=len(study.rows) - len(examples),
        findings=tuple(finding for predictor in linear for finding in collinear(predictor)),
    )


def fit_member(member: Member, examples: Examples, seed: int, threads: int) -> FittedMember:
    predictor: Learned
    if member.family == "tree":
        predictor = fit_tree(examples, TreeSettings(**member.settings), seed)
    elif member.family == "linear":
        predictor = fit_linear(examples, LinearSettings(**member.settings), seed)
    else:
        from hedgerow.learners.boosted.search import fit_boosted

        settings = BoostedSettings(**member.settings)
        rates = _stretched(member.rates, len(examples) / max(member.rows, 1), settings.rounds)
        predictor = fit_boosted(examples, settings, seed + member.trial, threads, rates)
    return FittedMember(member.family, member.settings, member.weight, predictor)


def _stretched(rates: tuple[float, ...], growth: float, most: int) -> list[float]:
    """More rows bear more rounds before they overfit: about the square root of their growth.

    >>> _stretched((0.3, 0.2), growth=4, most=10)
    [0.3, 0.3, 0.2, 0.2]
    """
    rounds = min(most, round(len(rates) * math.sqrt(max(growth, 1))))
    return [rates[step * len(rates) // rounds] for step in range(rounds)]


def _describe(model: FittedModel) -> str:
    member, *others = model.members
    columns = counted(len({feature.source for feature in model.features}), "column")
    if others:
        families = [member.family for member in model.members]
        parts = [counted(families.count(family), _NOUNS[family]) for family in dict.fromkeys(families)]
        listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        return f"A weighted blend of {listed}, on {columns}."
    predictor = member.predictor
    if isinstance(predictor, Tree):
        leaves = f"{predictor.n_leaves:,} {'leaf' if predictor.n_leaves == 1 else 'leaves'}"
        return f"A decision tree of depth {predictor.depth}, with {leaves}."
    if isinstance(predictor, LinearModel):
        kind = {0: "linear", 2: "logistic"}.get(predictor.n_classes, "softmax")
        method = "least squares" if predictor.solver == "normal" else "gradient descent"
        return f"A {kind} regression on {columns}, fitted by {method}."
    trees, schedule = (
        counted(len(predictor.roots), "boosted tree"),
        schedule_name(member.settings["schedule"]),
    )
    depth = member.settings["max_depth"]
    return f"A sum of {trees} of depth up to {depth}, on {columns}, learned with the {schedule} schedule."

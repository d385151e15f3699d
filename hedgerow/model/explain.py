"""A fitted model in plain text: a tree's working, a linear model's coefficients, or the members."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from functools import singledispatch
from itertools import accumulate

from hedgerow.learners.additive.model import AdditiveModel
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.interface import Predictor
from hedgerow.learners.linear.explain import explain_linear
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.metrics import METRICS
from hedgerow.learners.trees.explain import explain_tree
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.bin_labels import spell_day
from hedgerow.model.curve_text import curves_text, points_text
from hedgerow.model.fitted import FittedMember, FittedModel
from hedgerow.registries import FAMILIES
from hedgerow.schemas.search_result import Importance, SearchSummary
from hedgerow.text import quoted, spell_number

_READABLE_LINES = 200


def explain_model(model: FittedModel, search: SearchSummary | None, depth: int | None = None) -> str:
    """A tree is shown down to `depth`, or else as far as is readable."""
    parts = [describe_prediction(model), _working(model, depth), "\n".join(_importance(search, model))]
    return "\n\n".join(filter(None, parts))


def describe_prediction(model: FittedModel) -> str:
    """What is predicted, and how chances become a label."""
    problem = model.problem
    said = f"It predicts {quoted(problem.target)}"
    if problem.positive is not None:
        other, positive = map(quoted, problem.classes)
        return f"{said}: {positive} where its probability is above {model.cutoff:.6g}, and otherwise {other}."
    if problem.classes:
        return f"{said}: the likeliest of {len(problem.classes)} classes."
    said += ", and never less than 0." if model.output.never_negative else "."
    if problem.exposure:
        said += f" The model gives it for one unit of {quoted(problem.exposure)}: multiply by the row's own."
    return said


def _working(model: FittedModel, depth: int | None) -> str:
    if model.lone and FAMILIES[model.lone.family].abilities.readable:
        return working(model.lone.predictor, model, depth)
    return "\n".join(line for member in model.members for line in _member(member, model.lone is None))


@singledispatch
def working(predictor: Predictor, model: FittedModel, depth: int | None) -> str:
    """A readable predictor, whole."""
    raise TypeError(f"{type(predictor).__name__} cannot be explained, though its family is readable.")


@working.register
def _linear_working(predictor: LinearModel, model: FittedModel, depth: int | None) -> str:
    has_dates = any(feature.kind == "days" for feature in model.features)
    key = "\n\nA date counts as its days since 1970-01-01, and Monday as weekday 0." if has_dates else ""
    return (
        explain_linear(predictor, [feature.column for feature in model.features], model.problem.classes) + key
    )


@working.register
def _additive_working(additive: AdditiveModel, model: FittedModel, depth: int | None) -> str:
    return "\n".join(curves_text(additive, model, whole=False))


@working.register
def _scorecard_working(card: Scorecard, model: FittedModel, depth: int | None) -> str:
    return "\n".join(points_text(card, model))


@working.register
def _tree_working(tree: Tree, model: FittedModel, depth: int | None) -> str:
    shown = _readable_depth(tree) if depth is None else depth
    text = explain_tree(tree, [feature.column for feature in model.features], model.problem.classes, shown)
    for name in (feature.source for feature in model.features if feature.kind == "days"):
        bound = rf"(?m)^([| ]*\+-- {re.escape(name)} (?:<=|>) )(-?\d[\d.e+-]*)"
        text = re.sub(bound, lambda found: found[1] + spell_day(float(found[2])), text)
    if any(feature.kind == "weekday" for feature in model.features):
        text += "\n\nWeekdays count from Monday, which is 0."
    if shown < tree.depth:
        text += (
            f"\n\nThese are the top {shown} of {tree.depth} levels. For more, add --depth {tree.depth}; "
            "for every leaf without the working, use `hedgerow export --format rules`."
        )
    return text


def _readable_depth(tree: Tree) -> int:
    lines: Counter[int] = Counter()
    for node in tree.nodes:
        if node.branches:
            lines[node.depth] += 1 + len(node.working) + len(node.branches)
    return max(1, sum(total <= _READABLE_LINES for total in accumulate(lines.values())))


def _member(member: FittedMember, is_blended: bool) -> Iterator[str]:
    what = FAMILIES[member.family].outline(member.predictor)
    yield f"{what}, at weight {member.weight:.3f}" if is_blended else what
    # Spaces within a setting do not break, so that none is cut in two.
    settings = [
        f"{key}: {value if isinstance(value, str) else json.dumps(value)}".replace(" ", "\xa0")
        for key, value in member.settings.items()
        if value is not None
    ]
    for line in textwrap.wrap(", ".join(settings), 96):
        yield "    " + line.replace("\xa0", " ")


def importance_in(model: FittedModel, search: SearchSummary) -> list[Importance]:
    """It is measured on a fold's model, and a fold's scorecard may hold columns that the last one lacks."""
    read = {feature.source for feature in model.features}
    return [one for one in search.importance if one.column in read]


def _importance(search: SearchSummary | None, model: FittedModel) -> Iterator[str]:
    if not search or not (measured := importance_in(model, search)):
        return
    metric = METRICS[search.metric].label
    yield f"Importance: how much worse {metric} gets on held-out rows when a column is shuffled."
    names = [one.column for one in measured]
    width, largest = min(max(map(len, names)), 60), max(one.value for one in measured)
    for name, one in zip(names, measured, strict=True):
        bar = "#" * round(20 * one.value / largest) if largest > 0 else ""
        yield f"  {name:<{width}}  {spell_number(one.value):>10}  {bar}".rstrip()

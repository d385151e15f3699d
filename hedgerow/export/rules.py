"""A readable model as rules in plain words, exact enough to apply by hand."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hedgerow.learners.additive.model import AdditiveModel
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.linear.model import LinearModel, NumberTerm
from hedgerow.learners.trees.tree import Branch, Node, Tree
from hedgerow.model.bins import spell_day
from hedgerow.model.explain import (
    curves_text,
    describe_calibration,
    describe_prediction,
    describe_rules,
)
from hedgerow.model.explain_time import describe_exactly
from hedgerow.model.features import Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import OutputStage
from hedgerow.model.points import points_text
from hedgerow.text import counted, quoted, spell_decimal

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMED = {"month": dict(enumerate(_MONTHS.split(), start=1)), "weekday": dict(enumerate(_WEEKDAYS.split()))}
_OTHER = -1


@dataclass(frozen=True)
class _Allowed:
    """The values of one feature that lead to a node."""

    above: float = -math.inf
    at_most: float = math.inf
    codes: frozenset[int] | None = None
    missing: bool = True


def to_rules(model: FittedModel) -> str:
    (member,) = model.members
    match predictor := member.predictor:
        case Tree() if model.trend:
            rules = _tree_rules(predictor, replace(model, output=OutputStage(cutoff=model.cutoff)))
        case Tree():  # Its rules give each leaf's final figure, so no calibration follows.
            return "\n".join(
                [
                    describe_prediction(model),
                    *describe_rules(model),
                    *_tree_rules(predictor, model),
                    *describe_exactly(model),
                ]
            )
        case LinearModel():
            rules = _linear_rules(predictor, model)
        case Scorecard():
            rules = points_text(predictor, model)
        case AdditiveModel():
            rules = curves_text(predictor, model, whole=True)
        case _:
            raise TypeError(f"{type(predictor).__name__} has no form as rules.")
    return "\n".join(
        [
            describe_prediction(model),
            *describe_rules(model),
            *rules,
            *describe_exactly(model),
            *describe_calibration(model),
        ]
    )


def _tree_rules(tree: Tree, model: FittedModel) -> Iterator[str]:
    yield "Exactly one rule fits each row. A missing value meets a condition only where that says so."
    for number, (leaf, allowed) in enumerate(_leaves(tree, tree.nodes[0], {}, model.features), start=1):
        yield f"\nRule {number} ({counted(leaf.rows, 'fitted row')})"
        for place, (column, values) in enumerate(allowed.items()):
            feature = model.features[column]
            yield f"  {'and ' if place else 'If  '} {_subject(feature)} {_condition(feature, values)}"
        yield f"  {'then' if allowed else 'Always'} predict {_verdict(leaf, model)}."


def _leaves(
    tree: Tree, node: Node, allowed: dict[int, _Allowed], features: Sequence[Feature]
) -> Iterator[tuple[Node, dict[int, _Allowed]]]:
    if node.column is None:
        yield node, allowed
        return
    for branch in node.branches:
        narrowed = _narrowed(allowed.get(node.column, _Allowed()), node, branch, features[node.column])
        yield from _leaves(tree, tree.nodes[branch.child], allowed | {node.column: narrowed}, features)


def _narrowed(before: _Allowed, node: Node, branch: Branch, feature: Feature) -> _Allowed:
    allowed = replace(before, missing=before.missing and branch.missing)
    if feature.categories is not None:
        every = frozenset(range(0 if feature.kind == "boolean" else _OTHER, len(feature.categories)))
        unlisted = every.difference(*(one.categories for one in node.branches))
        taken = {*branch.categories, *(unlisted if branch.other else ())}
        return replace(allowed, codes=(every if before.codes is None else before.codes) & taken)
    threshold = node.branches[0].at_most
    bound = math.inf if threshold is None else threshold
    if branch is node.branches[0]:
        return replace(allowed, at_most=min(before.at_most, bound))
    return replace(allowed, above=max(before.above, bound))


def _condition(feature: Feature, allowed: _Allowed) -> str:
    present = _present(feature, allowed)
    if present is None:
        return "is missing"
    if not present:
        return "has any value or none" if allowed.missing else "is not missing"
    return f"is {present}" + (", or is missing" if allowed.missing else "")


def _present(feature: Feature, allowed: _Allowed) -> str | None:
    """None if no value is allowed, and no text if all are."""
    if allowed.codes is not None:
        names = [name if feature.kind == "boolean" else quoted(name) for name in feature.categories or ()]
        if _OTHER not in allowed.codes:
            return _either([names[code] for code in sorted(allowed.codes)])
        barred = _either([name for code, name in enumerate(names) if code not in allowed.codes])
        return f"any value but {barred}" if barred else ""
    if allowed.above >= allowed.at_most:
        return None
    if named := _NAMED.get(feature.kind):
        inside = [name for value, name in named.items() if allowed.above < value <= allowed.at_most]
        if len(inside) > 2:
            return f"{inside[0]} to {inside[-1]}" if len(inside) < len(named) else ""
        return _either(inside)
    is_date = feature.counts_days
    spell, relations = (spell_day, ("after", "no later than")) if is_date else (_exact, ("over", "at most"))
    bounds = zip(relations, (allowed.above, allowed.at_most), strict=True)
    return " and ".join(f"{relation} {spell(bound)}" for relation, bound in bounds if math.isfinite(bound))


def _verdict(leaf: Node, model: FittedModel) -> str:
    classes, value = model.problem.classes, model.output.apply(np.array([leaf.value]))[0].tolist()
    if not classes:
        return f"{value[0]:.10g}"
    if len(classes) == 2:
        chosen, shown = int(value[1] > model.cutoff), 1
    else:
        chosen = shown = value.index(max(value))
    said = f"{quoted(classes[chosen])}; the probability of {quoted(classes[shown])} is {value[shown]:.3f}"
    tied = [
        quoted(name) for name, chance in zip(classes, leaf.value, strict=True) if chance == max(leaf.value)
    ]
    return f"{said}. The tree is undecided between {' and '.join(tied)}" if leaf.undecided else said


def _linear_rules(linear: LinearModel, model: FittedModel) -> Iterator[str]:
    classes = model.problem.classes
    if not classes:
        yield f"The prediction is {'exp(score)' if linear.log else 'the score'}."
    elif len(classes) == 2:
        yield f"The probability of {quoted(classes[1])} is 1 / (1 + exp(-score))."
    else:
        yield "A class's probability is exp(its score), divided by the sum of that over all the classes."
    for output, start in enumerate(linear.intercept):
        whose = f" for {quoted(classes[output])}" if len(classes) > 2 else ""
        yield f"\nThe score{whose} starts at {spell_decimal(start, 10)}."
        for feature, term in zip(model.features, linear.terms, strict=True):
            subject = _subject(feature)
            if isinstance(term, NumberTerm):
                units = {"days": " in days since 1970-01-01", "weekday": " (Monday is 0)"}.get(
                    feature.kind, ""
                )
                yield f"  {_add(term.slope[output]).capitalize()} times {subject}{units}."
            else:
                for name, effect in zip(feature.categories or (), term.categories, strict=True):
                    value = name if feature.kind == "boolean" else quoted(name)
                    yield f"  If {subject} is {value}, {_add(effect[output])}."
                if term.unseen[output]:
                    yield f"  If {subject} has any other value, {_add(term.unseen[output])}."
            if term.missing[output]:
                yield f"  If {subject} is missing, {_add(term.missing[output])}."


def _subject(feature: Feature) -> str:
    if feature.kind in ("drifting", "date"):
        return quoted(feature.column.name)
    part = f"the {feature.kind} of " if feature.kind in ("month", "weekday", "hour") else ""
    return part + quoted(feature.source) + (" in hours since midnight" if feature.kind == "clock" else "")


def _add(amount: float) -> str:
    return f"{'subtract' if amount < 0 else 'add'} {spell_decimal(abs(amount), 10)}"


def _either(names: Sequence[str]) -> str | None:
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or None


def _exact(number: float) -> str:
    return repr(number).removesuffix(".0")

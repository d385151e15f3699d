"""A fitted model in plain text, for `explain`, the rules and the report."""

import json
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import singledispatch
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from hedgerow.families import FAMILIES
from hedgerow.learners.additive.model import AdditiveModel, Curve
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.interface import Predictor
from hedgerow.learners.linear.explain import explain_linear
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.metrics import METRICS
from hedgerow.learners.trees.explain import explain_tree
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.bins import aligned, bin_labels, spell_day, title_of
from hedgerow.model.explain_time import describe_time
from hedgerow.model.features import Words
from hedgerow.model.fitted import FittedMember, FittedModel
from hedgerow.model.points import bins_for_spec, points_text
from hedgerow.schemas.diagnosis import Effect, EffectPoint
from hedgerow.schemas.search_result import Importance, SearchSummary
from hedgerow.text import percent, printable, quoted, spell_amount, spell_decimal, spell_number

_READABLE_LINES = 200

_MOST_LINES = 10

METHOD = "Each figure is the mean prediction if every row had that value and kept its others."
_WIGGLE = 0.1
"""A move against the trend of less than this share of the whole range is not a change of direction."""

_SHOWN = 12


def explain_model(
    model: FittedModel, search: SearchSummary | None, effects: Sequence[Effect] = (), depth: int | None = None
) -> str:
    """A tree is shown down to `depth`, or else as far as is readable."""
    decides = "\n".join([describe_prediction(model), *describe_rules(model)])
    parts = [
        decides,
        "\n".join(describe_time(model)),
        _working(model, depth),
        "\n".join(_importance(search, model)),
    ]
    calibrated = "\n".join(["\n\n".join(filter(None, parts)), *describe_calibration(model)])
    return "\n\n".join(filter(None, [calibrated, "\n".join(_effect_lines(effects)), _words_text(model)]))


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


def describe_rules(model: FittedModel) -> Iterator[str]:
    if model.output.rules:
        yield "But the policy rules come first, and the first that fits decides. A blank fits no comparison."
    for number, rule in enumerate(model.output.rules, start=1):
        label = quoted(model.problem.classes[rule.then])
        yield printable(f"  {number}. When {rule.when.sql}, predict {label}: {rule.reason}")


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
    has_dates = any(feature.counts_days for feature in model.features)
    key = "\n\nA date counts as its days since 1970-01-01, and Monday as weekday 0." if has_dates else ""
    return (
        explain_linear(predictor, [feature.column for feature in model.features], model.problem.classes) + key
    )


@working.register
def _additive_working(additive: AdditiveModel, model: FittedModel, depth: int | None) -> str:
    return "\n".join(curves_text(additive, model, whole=False))


@working.register
def _scorecard_working(card: Scorecard, model: FittedModel, depth: int | None) -> str:
    pasted = f"To edit these bins, paste them into the spec:\n\n{bins_for_spec(card, model)}"
    return "\n".join([*points_text(card, model), *(["", pasted] if card.curves else [])])


@working.register
def _tree_working(tree: Tree, model: FittedModel, depth: int | None) -> str:
    shown = _readable_depth(tree) if depth is None else depth
    text = explain_tree(tree, [feature.column for feature in model.features], model.problem.classes, shown)
    for name in (feature.source for feature in model.features if feature.counts_days):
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
    """It is measured on a fold's model, and a fold's scorecard may hold other columns than the last one.

    A column that the fold's lacked has exactly 0, which says nothing of a card that gives it points.
    """
    read = {feature.source for feature in model.features}
    is_card = not FAMILIES[model.members[0].family].abilities.blends
    return [one for one in search.importance if one.column in read and (one.value or not is_card)]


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


def describe_calibration(model: FittedModel) -> Iterator[str]:
    """The last step, exactly. A scorecard's points have taken it up already."""
    line, classes = model.output.calibration, model.problem.classes
    if line is None or (model.lone and isinstance(model.lone.predictor, Scorecard)):
        return
    if not classes:
        yield f"\nLast, calibrate it: multiply by {line.slopes[0]:.10g}, and add {line.shifts[0]:.10g}."
        return
    yield "\nLast, calibrate: turn each class's probability p into this, and divide each result by their sum."
    for name, slope, shift in zip(classes, line.slopes, line.shifts, strict=True):
        yield f"  {quoted(name)}: {math.exp(shift):.10g} * p ^ {slope:.10g}"


def how_curves_combine(additive: AdditiveModel, model: FittedModel) -> str:
    classes, start = model.problem.classes, additive.intercept
    if additive.link == "log":
        base = spell_amount(math.exp(start[0]), 5)
        return f"Start at {base}, and multiply by one relativity from each column."
    if additive.link == "softmax":
        starts = ", ".join(f"{quoted(name)} at {one:g}" for name, one in zip(classes, start, strict=True))
        return f"Start {starts}. Add one line from each column, and softmax gives the probabilities."
    total = f"the log-odds of {quoted(classes[1])}" if classes else "the prediction"
    total = "what the trend leaves" if model.trend and not classes else total
    return f"Start at {start[0]:.10g}, and add one line from each column. The sum is {total}."


def curves_text(additive: AdditiveModel, model: FittedModel, whole: bool) -> Iterator[str]:
    """Unless it is `whole`, a long curve is shown by a few of its bins."""
    yield how_curves_combine(additive, model)
    heads = ["Relativity"] if additive.link == "log" else ["Effect"]
    heads = list(model.problem.classes) if additive.link == "softmax" else heads
    for curve in additive.curves:
        feature = model.features[curve.column]
        labels = bin_labels(curve, feature, None if whole else 8)
        bins = [at for at, label in enumerate(labels) if label]
        shown = bins if whole else _few(curve, bins)
        cut = f" ({len(shown)} of its {len(bins)} bins)" if len(shown) < len(bins) else ""
        lines = [[labels[at], *(_effect(e, additive, whole) for e in curve.effects[at])] for at in shown]
        yield f"\n{printable(title_of(feature))}{cut}"
        yield from aligned([["", *heads], *lines])
    if not whole:
        yield "\nFor every bin, use `hedgerow export --format rules`."


def _few(curve: Curve, bins: list[int]) -> list[int]:
    """Evenly spaced along a number; of categories, from the lowest effect to the highest."""
    *present, missing = bins
    if curve.groups is not None:
        present.sort(key=lambda at: curve.effects[at])
    places = np.unique(np.linspace(0, len(present) - 1, _MOST_LINES).round().astype(int))
    return [*(present[place] for place in places), *([missing] if any(curve.effects[missing]) else [])]


def _effect(effect: float, additive: AdditiveModel, exact: bool) -> str:
    if additive.link == "log":
        return spell_decimal(math.exp(effect), 5) if exact else spell_number(math.exp(effect))
    size = spell_decimal(abs(effect), 10) if exact else spell_number(abs(effect))
    return ("-" if effect < 0 else "+") + size if effect else "0"


def spell_output(effect: Effect, value: float) -> str:
    return f"{value:.1%}" if effect.classes else spell_number(value)


def describe_effect(effect: Effect) -> str:
    """Of many classes, it speaks of the one that moves most. It says where it looked at only some."""
    tried, scope = sum(point.label != "missing" for point in effect.points), ""
    if effect.values > tried and effect.kind == "category":
        scope += f"Only the {tried} commonest of its {effect.values:,} values were tried. "
    elif effect.values > tried and tried <= 2:
        scope += f"Only {tried} of its {effect.values:,} values were tried. "
    if effect.all_classes > max(len(effect.classes), 2):
        scope += f"Only the {len(effect.classes)} commonest of {effect.all_classes:,} classes are compared. "
    return scope + _movement(effect)


def _movement(effect: Effect) -> str:
    at = max(range(len(effect.points[0].outputs)), key=lambda k: _range(effect.points, k))
    subject = f'The probability of "{effect.classes[at]}"' if effect.classes else "The prediction"
    if not _range(effect.points, at):
        return f'{subject} is the same on average at every value of "{effect.column}" that was tried.'

    def said(point: EffectPoint, where: str = "at") -> str:
        return f"{spell_output(effect, point.outputs[at])} {where} {point.label}"

    line = [point for point in effect.points if point.position is not None]
    if len(line) < 2 or not _range(line, at):
        low, *_, high = sorted(effect.points, key=lambda point: point.outputs[at])
        return f"{subject} runs from {said(low, 'where it is')} to {said(high, 'where it is')}."
    low, *_, high = sorted(line, key=lambda point: point.outputs[at])
    moves = [after.outputs[at] - before.outputs[at] for before, after in pairwise(line)]
    up, down = sum(move for move in moves if move > 0), -sum(move for move in moves if move < 0)
    if min(up, down) > _WIGGLE * _range(line, at):
        trend = f'moves both ways with "{effect.column}", between {said(low)} and {said(high)}'
    else:
        verb = "rises" if up > down else "falls"
        trend = f'{verb} with "{effect.column}", from {said(line[0])} to {said(line[-1])}'
    gaps = [point for point in effect.points if point.position is None]
    return f"{subject} {trend}" + "".join(f", and is {said(gap, 'where it is')}" for gap in gaps) + "."


def _effect_lines(effects: Sequence[Effect]) -> Iterator[str]:
    if effects:
        yield f"What each column does. {METHOD}"
    for effect in effects:
        yield f"\n{effect.column}: {describe_effect(effect)}"
        is_pooled = effect.kind != "category" and any(one.held != one.share for one in effect.points)
        table = [["value", "nearest rows" if is_pooled else "rows", *(effect.classes or ["prediction"])]]
        for point in effect.points:
            table.append(
                [point.label, percent(point.share), *(spell_output(effect, v) for v in point.outputs)]
            )
        widths = [min(max(map(len, cells)), 40) for cells in zip(*table, strict=True)]
        for label, *cells in table:
            yield "  " + "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _range(points: Sequence[EffectPoint], at: int) -> float:
    values = [point.outputs[at] for point in points]
    return max(values) - min(values)


class Strongest(NamedTuple):
    column: str
    direction: str
    """As in: for "bad"."""
    terms: list[str]


def strongest_words(model: FittedModel) -> Iterator[Strongest]:
    problem = model.problem
    for feature in model.features:
        if not isinstance(feature, Words):
            continue
        directions = {
            f"for a {side} {quoted(problem.target)}": sign for side, sign in (("higher", 1), ("lower", -1))
        }
        if problem.classes:
            directions = {f"for {quoted(feature.label or '')}": 1}
        if problem.positive is not None:
            directions[f"for {quoted(problem.classes[0])}"] = -1
        for direction, sign in directions.items():
            weights = sign * np.array(feature.weights)
            strongest = np.argsort(-weights, kind="stable")[:_SHOWN]
            if terms := [feature.terms[at] for at in strongest if weights[at] > 0]:
                yield Strongest(feature.source, direction, terms)


def _words_text(model: FittedModel) -> str:
    return "\n".join(
        f"The strongest words in {quoted(one.column)} {one.direction}: {', '.join(map(quoted, one.terms))}."
        for one in strongest_words(model)
    )

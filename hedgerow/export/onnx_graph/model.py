"""The whole model as one graph: an input for each column, and the outputs of `predict`."""

import operator
from functools import reduce

import numpy as np
import onnx

from hedgerow.export.onnx_graph.columns import Table
from hedgerow.export.onnx_graph.graph import FLAG, NUMBER, TEXT, Value
from hedgerow.export.onnx_graph.scores import Features, linked, scores_of, with_trend
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE, SMALLEST_CHANCE, Calibration
from hedgerow.schemas.contract import Contract

_OUTSIDE = (
    "Outside the graph: reading numbers such as $1,200 or 5% (give 1200 and 0.05), reading dates in other "
    "forms than 2024-03-25 or 2024-03-25T09:30:00, the id, cautions, reasons and intervals."
)
_BLANKS: dict[int, object] = {NUMBER: np.nan, TEXT: "", FLAG: False}


def to_onnx(model: FittedModel, contract: Contract, origin: str) -> tuple[onnx.ModelProto, list[str]]:
    """The graph, and what its user must know."""
    chances = [f"probability_{label}" for label in model.problem.classes]
    named = {"prediction", "undecided", "problem", *chances, *(["points"] if model.output.points else [])}
    table = Table(contract, model.sources, named)
    graph, columns, notes = table.graph, table.columns, [_OUTSIDE, *table.notes()]
    features = Features(
        [feature.column for feature in model.features],
        [table.feature(feature) for feature in model.features],
    )
    never = features.repeated([0]).column(0) > 0
    broken = {"": never} | dict(table.problems())
    first = graph.side_by_side([flags.as_number() for flags in broken.values()]).op(
        "ArgMax", axis=1, keepdims=0
    )

    predicted = _blend(model, features)
    if model.problem.exposure:
        predicted *= columns[model.problem.exposure].typed.as_column()
    predicted = _calibrated(model.output.calibration, predicted)
    if model.output.never_negative:
        predicted = predicted.op("Max", 0)
    outputs = {"prediction": _prediction(model, predicted)}
    outputs |= {name: (predicted.column(at), NUMBER) for at, name in enumerate(chances)}
    if scale := model.output.points:
        logs = predicted.op("Max", SMALLEST_CHANCE).op("Log")
        exact = (logs.column(0) - logs.column(1)) * scale.factor + scale.offset
        outputs["points"] = (exact + 0.5).op("Floor"), NUMBER
    lone = model.lone and model.lone.predictor
    tied = never
    if isinstance(lone, Tree):
        tied = features.leaves(lone).look_up([node.undecided for node in lone.nodes])
    is_sound = first.as_number() < 1
    outputs = {name: (is_sound.choose(value, _BLANKS[kind]), kind) for name, (value, kind) in outputs.items()}
    outputs |= {"undecided": (is_sound & tied, FLAG), "problem": (first.look_up(list(broken)), TEXT)}
    return graph.finish(outputs, " ".join([f"From {origin}.", *notes])), notes


def _blend(model: FittedModel, features: Features) -> Value:
    weighted = (linked(m.predictor.link, scores_of(m.predictor, features)) * m.weight for m in model.members)
    blended = reduce(operator.add, weighted)
    return with_trend(model.trend, features, blended) if model.trend else blended


def _calibrated(calibration: Calibration | None, blended: Value) -> Value:
    if calibration is None:
        return blended
    slopes, shifts = np.array(calibration.slopes), np.array(calibration.shifts)
    if len(slopes) == 1:
        return blended * slopes + shifts
    return linked("softmax", blended.op("Max", LEAST_CHANCE).op("Log") * slopes + shifts)


def _prediction(model: FittedModel, predicted: Value) -> tuple[Value, int]:
    labels = model.problem.classes
    if not labels:
        return predicted.column(0), NUMBER
    if len(labels) == 2:
        return (predicted.column(1) > model.cutoff).look_up(labels), TEXT
    return predicted.op("ArgMax", axis=1, keepdims=0).look_up(labels), TEXT

"""What each column does to any model: the mean prediction if every row had one value (partial dependence)."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from hedgerow.evaluation.grouping import spell_value
from hedgerow.model.features import BOOLEAN_NAMES, targets, weights
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.diagnosis import Effect, EffectPoint

_MOST_COLUMNS = 6
_MOST_CLASSES = 6
_MOST_CATEGORIES = 10
_ROWS = 200
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_KINDS: dict[str, Literal["number", "date", "category"]] = {
    "number": "number", "date": "date", "category": "category", "boolean": "category", "time": "number",
}  # fmt: skip


def effects(model: FittedModel, rows: pd.DataFrame, ranking: Sequence[str], seed: int) -> Iterator[Effect]:
    """Of the first columns in `ranking` that have values to sweep. `rows` are the fitted ones."""
    problem, weight = model.problem, weights(rows, model.problem)
    kinds = {one.name: _KINDS[one.type] for one in problem.inputs if one.type in _KINDS}
    clocks = {one.name for one in problem.inputs if one.type == "time"}
    drawn = np.random.default_rng(seed).permutation(np.flatnonzero(weight))[:_ROWS]
    outputs = [max(len(problem.classes), 1) - 1]
    if len(problem.classes) > 2:
        totals = np.bincount(targets(rows, problem).astype(np.int64), weight, len(problem.classes))
        outputs = sorted(np.argsort(-totals, kind="stable")[:_MOST_CLASSES].tolist())
    for name in [name for name in ranking if name in kinds and name in model.sources][:_MOST_COLUMNS]:
        shares, is_clock = _grid(rows[name], kinds[name]), name in clocks
        if len(shares) < 2:
            continue
        swept = rows.take(np.tile(drawn, len(shares)))
        swept[name] = pd.Series(list(shares), dtype=rows[name].dtype).array.repeat(len(drawn))
        predicted = model.score(swept)[:, outputs].reshape(len(shares), len(drawn), -1)
        means = np.average(predicted, axis=1, weights=weight[drawn]).tolist()
        points = (
            _point(*pair, mean, "clock" if is_clock else kinds[name])
            for pair, mean in zip(shares.items(), means, strict=True)
        )
        classes = tuple(problem.classes[k] for k in outputs if problem.classes)
        yield Effect(column=name, kind=kinds[name], classes=classes, points=tuple(points))


def _grid(values: pd.Series, kind: str) -> dict[Any, float]:
    """The values to try, each with the share of rows at or nearest it. None is a missing value."""
    present = values.dropna()
    counts = present.value_counts(sort=False).sort_index()
    if kind == "category":
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")[:_MOST_CATEGORIES]
    elif len(counts) > len(_SHARES):
        marks = pd.Index(present.quantile(list(_SHARES), interpolation="lower").unique())
        nearest = marks.get_indexer(counts.index, method="nearest")
        counts = pd.Series(np.bincount(nearest, counts, len(marks)), marks)
    grid: dict[Any, float] = dict((counts / len(values)).items())
    missing = 1 - len(present) / len(values)
    return grid | ({None: missing} if missing >= 0.01 else {})


def _point(value: Any, share: float, outputs: list[float], kind: str) -> EffectPoint:
    position = None
    if value is None:
        label = "missing"
    elif kind == "category":
        label = value if isinstance(value, str) else BOOLEAN_NAMES[bool(value)]
    elif kind == "clock":
        label, position = f"{value // 3_600:02.0f}:{value % 3_600 // 60:02.0f}", value / 3_600
    elif kind == "date":
        label, position = spell_value(value), (value - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(days=1)
    else:
        label, position = f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}", value
    return EffectPoint(label=label, position=position, share=share, outputs=tuple(outputs))

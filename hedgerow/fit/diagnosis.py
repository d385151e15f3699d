"""What the report shows beside the scores: each column's effect and profile, and the worst slices."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.aggregates import predicted_against_actual
from hedgerow.evaluation.cutoffs import cutoff_table
from hedgerow.evaluation.grouping import OTHERS, Grouping, bands, quartiles, spell_value
from hedgerow.evaluation.intervals import student
from hedgerow.evaluation.ratios import by_unit
from hedgerow.evaluation.scored import MIN_UNITS, Scored
from hedgerow.fit.held_out import HeldOut
from hedgerow.learners.interface import Flags, Floats
from hedgerow.model.examples import targets, weights
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.diagnosis import ColumnProfile, Diagnosis, Effect, EffectPoint, Slice, Slices
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.search.study import Study
from hedgerow.tables.names import RESERVED
from hedgerow.text import counted, percent, spell_amount

_SWEPT_COLUMNS = 6
_MOST_CLASSES = 6
_MOST_CATEGORIES = 10
_ROWS = 200
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_KINDS: dict[str, Literal["number", "date", "category"]] = {
    "number": "number", "date": "date", "category": "category", "boolean": "category", "time": "number",
}  # fmt: skip

_SLICED_ROWS, _SLICED_COLUMNS = 20_000, 30
_MOST_VALUES = 8
_FEWEST_ROWS = 20
_TRIED = 5
_NAMED = 3
_WORSE_BY = 1.2
_PAIR_HANDICAP = 1.15
"""A pair of conditions must beat each of its two by this much."""

_BARS = 16
_PROFILED_COLUMNS = 150


def diagnose(study: Study, model: FittedModel, held_out: HeldOut, search: SearchSummary) -> Diagnosis:
    problem, scored = model.problem, held_out.scored
    ranking = [one.column for one in search.importance]
    useful = [one.column for one in search.importance if one.value > 0] if ranking else model.sources
    inputs = [one.name for one in problem.inputs if one.type != "text"]
    sliced = [name for name in dict.fromkeys([*ranking, *inputs]) if name in inputs]
    described = dict.fromkeys([problem.target, *(name for name in study.rows if name not in RESERVED)])
    is_scored = bool(scored.weight.any())
    return Diagnosis(
        held_out=len(scored),
        cutoffs=cutoff_table(scored, model.output.points)
        if is_scored and problem.positive is not None
        else (),
        bands=predicted_against_actual(scored) if is_scored and scored.n_classes <= 2 else (),
        slices=worst_slices(held_out.sample(_SLICED_ROWS, study.seed), sliced, study.seed),
        effects=tuple(effects(model, study.rows, useful, study.seed)),
        columns=tuple(profiles(study.train, [*map(str, described)])),
    )


def effects(model: FittedModel, rows: pd.DataFrame, ranking: Sequence[str], seed: int) -> Iterator[Effect]:
    """The mean prediction if every row had one value (partial dependence). `rows` are the fitted ones.

    For the first columns in `ranking` that have values to sweep.
    """
    problem, weight = model.problem, weights(rows, model.problem)
    kinds = {one.name: _KINDS[one.type] for one in problem.inputs if one.type in _KINDS}
    clocks = {one.name for one in problem.inputs if one.type == "time"}
    drawn = np.random.default_rng(seed).permutation(np.flatnonzero(weight))[:_ROWS]
    outputs = [max(len(problem.classes), 1) - 1]
    if len(problem.classes) > 2:
        totals = np.bincount(targets(rows, problem).astype(np.int64), weight, len(problem.classes))
        outputs = sorted(np.argsort(-totals, kind="stable")[:_MOST_CLASSES].tolist())
    for name in [name for name in ranking if name in kinds and name in model.sources][:_SWEPT_COLUMNS]:
        shares, is_clock = _grid(rows[name], kinds[name]), name in clocks
        if len(shares) < 2:
            continue
        swept = rows.take(np.tile(drawn, len(shares)))
        swept[name] = pd.Series(list(shares), dtype=rows[name].dtype).array.repeat(len(drawn))
        predicted = model.score(swept)[:, outputs].reshape(len(shares), len(drawn), -1)
        means = np.average(predicted, axis=1, weights=weight[drawn]).tolist()
        points = (
            _point(*pair, rows[name], mean, "clock" if is_clock else kinds[name])
            for pair, mean in zip(shares.items(), means, strict=True)
        )
        classes = tuple(problem.classes[k] for k in outputs if problem.classes)
        yield Effect(
            column=name,
            kind=kinds[name],
            classes=classes,
            points=tuple(points),
            values=rows[name].nunique(),
            all_classes=len(problem.classes),
        )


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


def _point(value: Any, share: float, column: pd.Series, outputs: list[float], kind: str) -> EffectPoint:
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
        label, position = spell_amount(value, 5), value
    held = share if value is None else float((column == value).sum() / len(column))
    return EffectPoint(label=label, position=position, share=share, held=held, outputs=tuple(outputs))


class _Condition(NamedTuple):
    text: str
    rows: Flags


def worst_slices(held_out: HeldOut, columns: Sequence[str], seed: int) -> Slices | None:
    """Where the model is worst, or None where the rows are too few to search.

    Among hundreds of slices some always look bad. So they are found on half of the rows, and named only if
    the other half confirms them.
    """
    scored = held_out.scored
    conditions = [one for name in columns[:_SLICED_COLUMNS] for one in _conditions(held_out.rows[name], name)]
    if len(scored) < 8 * _FEWEST_ROWS or not conditions:
        return None
    unit, names = pd.factorize(scored.units)
    finds, loss = (np.random.default_rng(seed).permutation(len(names)) % 2 == 0)[unit], _losses(scored)
    if not (scored.weight[finds].any() and scored.weight[~finds].any()):
        return None
    clarity = _clarity(np.array([one.rows[finds] for one in conditions]), loss[finds], scored.weight[finds])
    tried: list[Flags] = []
    worst: list[Slice] = []
    for cell in np.argsort(-clarity, axis=None, kind="stable")[: np.count_nonzero(clarity > 0)]:
        first, second = (conditions[at] for at in divmod(int(cell), len(conditions)))
        rows = first.rows & second.rows
        if not any(np.sum(rows & other) > min(rows.sum(), other.sum()) / 2 for other in tried):
            tried.append(rows)
            texts = tuple(dict.fromkeys([first.text, second.text]))
            worst += _confirmed(texts, rows[~finds], scored.take(~finds), loss[~finds])
        if len(tried) == _TRIED:
            break
    worst.sort(key=lambda one: -one.loss)
    return Slices(searched=int(np.isfinite(clarity).sum()), worst=tuple(worst[:_NAMED]))


def _conditions(values: pd.Series, name: str) -> Iterator[_Condition]:
    is_date = pd.api.types.is_datetime64_any_dtype(values) and values.notna().any()
    named = bands(values, quartiles(values)) if is_date else Grouping(name).of(values, values)
    for value in named.value_counts().index[:_MOST_VALUES]:
        if value != OTHERS:
            yield _Condition(
                f"{name} is {value.replace('(missing)', 'missing')}", (named == value).to_numpy()
            )


def _losses(scored: Scored) -> Floats:
    if not scored.n_classes:
        return np.abs(scored.target - scored.predicted[:, 0])
    return -np.log(
        np.maximum(scored.predicted[np.arange(len(scored)), scored.target.astype(np.int64)], 1e-15)
    )


def _clarity(members: Flags, loss: Floats, weight: Floats) -> Floats:
    """Conditions by conditions: the rows that meet both have this much excess loss, for their number."""
    inside, total = members.astype(np.float64), weight.sum()
    held = (inside * weight) @ inside.T
    excess = (inside * (weight * (loss - np.average(loss, weights=weight)))) @ inside.T
    usable = np.triu((held >= _FEWEST_ROWS) & (held <= 0.6 * total))
    clarity = np.where(usable, excess / np.sqrt(np.where(usable, held * (total - held), 1)), -np.inf)
    alone = np.diag(clarity)
    adds_little = clarity <= _PAIR_HANDICAP * np.maximum.outer(alone, alone)
    return np.where(usable & adds_little & ~np.eye(len(alone), dtype=bool), 0, clarity)


def _confirmed(conditions: tuple[str, ...], rows: Flags, scored: Scored, loss: Floats) -> Iterator[Slice]:
    weight, units = scored.weight, min(np.count_nonzero(by_unit(scored, side)) for side in (rows, ~rows))
    if units < MIN_UNITS or rows.sum() < _FEWEST_ROWS / 2:
        return

    def mean(values: Floats, among: Flags) -> float:
        return float(np.average(values[among], weights=weight[among]))

    here, elsewhere = mean(loss, rows), mean(loss, ~rows)
    moves = np.where(rows, (loss - here) / weight[rows].sum(), (elsewhere - loss) / weight[~rows].sum())
    reach = student(int(units) - 1, 1 - 0.025 / _TRIED) * np.linalg.norm(by_unit(scored, moves))
    if here - elsewhere > reach and here > _WORSE_BY * elsewhere:
        has_mean = scored.n_classes <= 2
        yield Slice(
            conditions=conditions,
            rows=int(rows.sum()),
            loss=here,
            loss_elsewhere=elsewhere,
            actual=mean(scored.target, rows) if has_mean else None,
            expected=mean(scored.predicted[:, -1], rows) if has_mean else None,
        )


def profiles(train: pd.DataFrame, names: list[str]) -> Iterator[ColumnProfile]:
    for name in names[:_PROFILED_COLUMNS] if len(train) else ():
        present = train[name].dropna()
        counts, summary = _shape(present) if len(present) else (np.zeros(0), "")
        heights = np.ceil(100 * counts / counts.max(initial=1)).astype(np.int64).tolist()
        yield ColumnProfile(
            column=name, missing=1 - len(present) / len(train), heights=heights, summary=summary
        )


def _shape(values: pd.Series) -> tuple[np.ndarray, str]:
    if pd.api.types.is_datetime64_any_dtype(values):
        ends = f"{spell_value(values.min().floor('D'))} to {spell_value(values.max().floor('D'))}"
        return _histogram(values.astype("int64").to_numpy(np.float64)), ends
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        low, middle, high = (
            spell_amount(one, 4) for one in values.quantile([0, 0.5, 1], interpolation="lower")
        )
        return _histogram(values.to_numpy(np.float64)), f"{low} to {high}, median {middle}"
    counts = values.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    top, summary = counts.index[0], counted(len(counts), "value")
    if values.dtype != "str":  # Free text may name a person.
        name = top if isinstance(top, str) else BOOLEAN_NAMES[bool(top)]
        summary += f", {percent(counts.iloc[0] / len(values))} {name[:40]}{'...' * (len(name) > 40)}"
    return counts.to_numpy()[:_BARS], summary


def _histogram(values: np.ndarray) -> np.ndarray:
    """A bar for each of a few values. Otherwise the outer 1% at each end count in the outer bars."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _BARS:
        return counts
    low, high = np.quantile(values, [0.01, 0.99])
    places = (np.clip(values, low, high) - low) / ((high - low) or 1)
    return np.bincount(np.minimum(places * _BARS, _BARS - 1).astype(np.int64), minlength=_BARS)

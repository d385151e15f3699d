"""How the model does in each segment of some held-out rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hedgerow.evaluation.benchmark import against
from hedgerow.evaluation.grouping import Grouping
from hedgerow.evaluation.intervals import Jackknife, with_interval
from hedgerow.evaluation.ratios import quotient, ratio
from hedgerow.evaluation.scored import Scored, figure_of, scored_rows
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import METRICS, decide
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.evaluation import (
    HIDDEN_SEGMENT,
    SHARE_RATIOS,
    SMALL_SEGMENT,
    Breakdown,
    Breakdowns,
    Figure,
    Segment,
)

_TOO_SMALL = f"The segment is too small: it takes {SMALL_SEGMENT} rows."
_COLUMNS = {"column": "str", "segment": "str", "rows": "int64", "metric": "str"}
_COLUMNS |= dict.fromkeys(("value", "low", "high"), "float64")


def break_down(
    rows: pd.DataFrame,
    predicted: Floats,
    model: FittedModel,
    groupings: Sequence[Grouping],
    fitted: pd.DataFrame,
    metric: str,
    seed: int,
    ruled: Ints | None = None,
    benchmark: Floats | None = None,
) -> Iterator[Breakdown]:
    """Both `rows` and the `fitted` rows hold the groupings' columns. `benchmark` holds its predictions."""
    problem = model.problem
    for grouping in groupings:
        named = grouping.of(rows[grouping.column], fitted[grouping.column])
        parts, figures = {}, {}
        for name in named.cat.categories:
            inside = (named == name).to_numpy()
            own = None if ruled is None else ruled[inside]
            parts[name] = scored_rows(rows[inside], predicted[inside], problem, model.cutoff, own)
            figures[name] = _figures(parts[name], metric, seed)
            if benchmark is not None:
                theirs, gain = against(parts[name], benchmark[inside], METRICS[metric], seed)
                figures[name] |= {"benchmark": theirs, "benchmark_difference": gain}
        # Unless the spec says which class a person would want, either may be the one.
        for position, key in enumerate(SHARE_RATIOS) if problem.positive is not None else ():
            if problem.favourable in (None, problem.classes[position]):
                for name, figure in _share_ratios(parts, position).items():
                    figures[name][key] = figure
        yield Breakdown(
            column=grouping.column,
            by_period=grouping.is_time or pd.api.types.is_datetime64_any_dtype(rows[grouping.column]),
            segments=tuple(_segment(name, len(parts[name]), figures[name]) for name in parts),
        )


def segment_table(breakdowns: Breakdowns) -> pd.DataFrame:
    lines = [
        (breakdown.column, segment.name, segment.rows, metric, figure.value, figure.low, figure.high)
        for breakdown in breakdowns.columns
        for segment in breakdown.segments
        for metric, figure in segment.figures.items()
    ]
    return pd.DataFrame(lines, columns=list(_COLUMNS)).astype(_COLUMNS)


def _figures(scored: Scored, metric: str, seed: int) -> dict[str, Figure]:
    main = figure_of(METRICS[metric], scored.score(METRICS[metric]))
    if main.value is not None and len(scored) >= SMALL_SEGMENT:
        main = with_interval(METRICS[metric], main.value, Jackknife(scored, seed))
    if scored.n_classes > 2:
        wrong = decide(scored.predicted, scored.cutoff) != scored.target
        return {metric: main, "error_rate": ratio(scored, wrong)}
    expected = scored.predicted[:, -1]
    if not scored.n_classes:
        is_amount = scored.target.min() >= 0 and np.sum(scored.weight * expected) > 0
        return {
            "outcome_mean": ratio(scored, scored.target),
            "expected": ratio(scored, expected),
            **({"actual_to_expected": ratio(scored, scored.target, expected)} if is_amount else {}),
            "mean_residual": ratio(scored, scored.target - expected),
            metric: main,
        }
    positive, flagged = scored.target == 1, scored.flagged
    rate, mean = ratio(scored, positive), ratio(scored, expected)
    return {
        "outcome_rate": rate,
        "expected": mean,
        # A segment without a positive row shows no spread, so the rate's own bound stands in.
        "actual_to_expected": ratio(scored, positive, expected) if rate.value else quotient(rate, mean),
        metric: main,
        "flag_share": ratio(scored, flagged),
        "false_positive_rate": ratio(scored, flagged & ~positive, ~positive),
        "false_negative_rate": ratio(scored, ~flagged & positive, positive),
    }


def _share_ratios(parts: dict[str, Scored], position: int) -> dict[str, Figure]:
    """Each segment's share that is given this class, over the highest of a segment that is large enough."""
    given = {name: ratio(one, one.flagged == position) for name, one in parts.items()}
    large = [name for name in parts if len(parts[name]) >= SMALL_SEGMENT]
    best = max(large, key=lambda name: given[name].value or 0, default=None)
    if best is None or not given[best].value:
        return dict.fromkeys(parts, Figure(reason="No segment that is large enough has such a row."))
    ratios = {name: quotient(share, given[best]) for name, share in given.items()}
    return ratios | {best: Figure(value=1, reason="The others are set against this segment.")}


def _segment(name: str, rows: int, figures: dict[str, Figure]) -> Segment:
    if rows < SMALL_SEGMENT:
        figures = {
            metric: Figure(value=figure.value if rows >= HIDDEN_SEGMENT else None, reason=_TOO_SMALL)
            for metric, figure in figures.items()
        }
    return Segment(name=name, rows=rows, figures=figures)

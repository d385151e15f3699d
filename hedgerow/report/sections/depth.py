"""Training and validation score against a tree's depth."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Chart, Zone
from hedgerow.report.phrases import axis_label, spell_settings
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.search_result import Trial
from hedgerow.search.selection import ranking
from hedgerow.text import sentences, spell_number

_NEGLIGIBLE = 0.02
"""The share of the chart's range of scores within which a depth is as good as the best."""

Scores = dict[int, tuple[float, float]]
"""Training and validation score, by depth."""


def depth_chart(trials: Sequence[Trial]) -> Iterator[Chart]:
    """Of the trees that differ only in depth, draws those that other settings hold back least."""
    families: dict[tuple[str, str], Scores] = defaultdict(dict)
    for trial in reversed(ranking(one for one in trials if one.validation_score is not None)):
        depth = 0 if trial.schedule else trial.depth
        if depth and trial.train_score is not None and trial.validation_score is not None:
            # Each depth is drawn at its best smoothing, which comes last.
            others = {
                key: one for key, one in trial.settings.items() if key not in ("max_depth", "smoothing")
            }
            families[trial.status, json.dumps(others)][depth] = trial.train_score, trial.validation_score
    if max(map(len, families.values()), default=0) < 2:
        return
    metric = trials[0].metric
    sign = 1 if METRICS[metric].higher_is_better else -1
    (status, chosen), scores = max(
        families.items(), key=lambda item: (len(item[1]), max(sign * fit for fit, _ in item[1].values()))
    )
    peers = {others: found for (state, others), found in families.items() if state == status}
    depths = sorted(scores)
    training, validation = ([scores[depth][side] for depth in depths] for side in (0, 1))
    drawn = [
        series("Training", enumerate(training), "joined", 9),
        series("Validation", enumerate(validation), "joined", 2),
    ]
    best_of_all = [sign * max(sign * one[d][1] for one in peers.values() if d in one) for d in depths]
    if best_of_all != validation:
        drawn.append(series("Validation, best of all settings", enumerate(best_of_all), "dashed", "muted"))

    best, zones = fit_zones([sign * score for score in training], [sign * score for score in validation])
    varied = {
        key: value
        for key, value in json.loads(chosen).items()
        if any(json.loads(others)[key] != value for others in peers)
    }
    labels = {zone.label for zone in zones}
    caption = sentences(
        f"{f'With {spell_settings(varied)}, validation' if varied else 'Validation'} is best at depth "
        f"{depths[best]} ({spell_number(validation[best])}).",
        "Shallower trees miss part of the pattern." if "underfits" in labels else "",
        "Deeper ones learn noise." if "overfits" in labels else "",
        f"At depth {depths[-1]}, training scores {spell_number(training[-1])} and validation "
        f"{spell_number(validation[-1])}.",
        "These trees were fitted on a sample." if status == "dropped" else "",
    )
    yield chart(
        "Tree depth",
        Scale.named("Depth limit", [str(depth) for depth in depths], most=14),
        Scale.over(axis_label(metric), [*training, *validation, *best_of_all]),
        [*drawn, series("", [(best, validation[best])], "ring")],
        caption,
        zones,
    )


def fit_zones(training: Sequence[float], validation: Sequence[float]) -> tuple[int, list[Zone]]:
    """The best position, and the stretches at either end that are clearly worse. Higher scores are better.

    >>> best, zones = fit_zones([0.6, 0.8, 0.9, 1.0], [0.6, 0.75, 0.749, 0.7])
    >>> best, [(zone.label, zone.start, zone.end) for zone in zones]
    (1, [('underfits', -0.5, 0.5), ('overfits', 2.5, 3.5)])
    """
    best, last = validation.index(max(validation)), len(validation) - 1
    margin = _NEGLIGIBLE * (max(*training, *validation) - min(*training, *validation))
    good = [at for at, score in enumerate(validation) if score >= validation[best] - margin]
    zones = []
    if good[0] > 0:
        zones.append(Zone(label="underfits", start=-0.5, end=good[0] - 0.5))
    if good[-1] < last and training[last] > training[best]:
        zones.append(Zone(label="overfits", start=good[-1] + 0.5, end=last + 0.5))
    return best, zones

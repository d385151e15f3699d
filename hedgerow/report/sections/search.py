"""What the search tried, and how the candidates stood, by family and by a tree's depth."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hedgerow.families import FAMILIES
from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Block, Chart, Section, Table, Zone
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import axis_label, direction, spell_settings
from hedgerow.report.plots import Scale, chart, series
from hedgerow.report.sections.schedules import depth_by_schedule, rate_chart, schedule_charts
from hedgerow.schemas.search_result import SearchSummary, Trial
from hedgerow.search.selection import ranking
from hedgerow.text import counted, listed, sentences, spell_number

_MOST_TRIALS = 200
_STATUSES = {"ok": "", "dropped": "lost on a sample", "diverged": "diverged", "oscillating": "oscillated"}
_NEGLIGIBLE = 0.03
"""A depth is as good as the best if its error is larger by less than this share."""

Scores = dict[int, tuple[float, float]]
"""Training and validation score, by depth."""


def ranked_trials(evidence: Evidence) -> list[Trial]:
    """The best first."""
    rows = evidence.rows_of("trials")
    return ranking(Trial(**row | {"settings": json.loads(row["settings"])}) for row in rows)


def search_section(evidence: Evidence, trials: Sequence[Trial]) -> Section:
    summary = evidence.search
    if summary.comparison.method == "none":
        lead = "The spec names one candidate and holds out no validation rows, so nothing was compared."
        return Section(title="Search", lead=lead, blocks=[])
    blocks: list[Block] = [
        *_families(summary, trials),
        *depth_chart(trials),
        *schedule_charts(trials, evidence.rows_of("curves")),
        *depth_by_schedule(trials),
        *rate_chart(summary.rate_probes),
        *_losses(trials),
        _leaderboard(summary, trials),
    ]
    return Section(title="Search", lead=_lead(evidence), blocks=blocks)


def _lead(evidence: Evidence) -> str:
    summary, where = evidence.search, evidence.held_out_rows
    label = METRICS[summary.metric].label
    choice = "The best one won."
    if summary.select == "simplest":
        choice = f"The simplest won, of those within {spell_number(summary.standard_error)} of the best."
    elif summary.winner.family == "blend":
        choice = f"A blend of {len(summary.winner.members)} of them won."
    has_one_loss = evidence.table.contract.task == "classification" and any(
        FAMILIES[family].abilities.stepwise for family in summary.best_by_family
    )
    return sentences(
        f"The search scored {counted(summary.trials, 'candidate')} by {label} on {where}.",
        choice if summary.trials > 1 else "",
        summary.readable_cost,
        "For classes, linear and boosted models have one loss function: log loss." if has_one_loss else "",
    )


def _families(summary: SearchSummary, trials: Sequence[Trial]) -> Iterator[Chart]:
    scored = [(t, t.validation_score) for t in trials if t.status == "ok" and t.validation_score is not None]
    lanes: list[str] = [family for family in FAMILIES if any(t.family == family for t, _ in scored)]
    if len(lanes) < 2:
        return
    best = listed(
        f"the best {FAMILIES[family].noun} {spell_number(trial.validation_score)}"
        for family, trial in summary.best_by_family.items()
    )
    # Spread across the lane by trial number, so that equal scores do not hide one another.
    dots = [(score, lanes.index(t.family) + (t.trial * 0.618 % 1 - 0.5) / 2) for t, score in scored]
    winners = [dot for dot, (trial, _) in zip(dots, scored, strict=True) if trial.weight]
    won = summary.validation[summary.metric].value
    if summary.winner.family == "blend" and won is not None:
        winners = [(won, len(lanes))]
        lanes.append("blend")
    yield chart(
        "Every candidate",
        Scale.over(axis_label(summary.metric), (score for score, _ in dots + winners)),
        Scale.named("Family", lanes),
        [series("A candidate", dots[:1_000], "dots", 2), series("The winner", winners, "ring", 0)],
        f"The winner scores {spell_number(won)} on held-out rows; {best}.",
    )


def _losses(trials: Sequence[Trial]) -> Iterator[Table]:
    best: dict[tuple[str, str], Trial] = {}
    for trial in trials:
        if "loss" in trial.settings and trial.validation_score is not None:
            usual = "poisson" if trial.settings.get("link") == "log" else "squared"
            best.setdefault((trial.settings["loss"] or usual, trial.family), trial)
    if len({loss for loss, _ in best}) > 1:
        (loss, family), leader = next(iter(best.items()))
        yield Table(
            title="Loss functions",
            wide=False,
            header=["Loss", "Family", METRICS[leader.metric].label],
            align="llr",
            rows=[
                [
                    loss,
                    family + (", on a sample" if t.status == "dropped" else ""),
                    spell_number(t.validation_score),
                ]
                for (loss, family), t in best.items()
            ],
            marked=[0],
            caption=f"Each line is the best candidate that was fitted with that loss. The {loss} loss in the "
            f"{FAMILIES[family].noun} does best on held-out rows.",
        )


def _leaderboard(summary: SearchSummary, trials: Sequence[Trial]) -> Table:
    first = {trial.family: trial.settings for trial in trials}
    varied = {
        (trial.family, key)
        for trial in trials
        for key, value in trial.settings.items()
        if value != first[trial.family].get(key)
    }
    kept = [(place, t) for place, t in enumerate(trials, start=1) if place <= _MOST_TRIALS or t.weight]
    rows = [
        [
            f"{place:,}",
            trial.family,
            spell_number(trial.validation_score),
            spell_number(trial.train_score),
            _standing(trial),
            spell_settings({k: v for k, v in trial.settings.items() if (trial.family, k) in varied}),
        ]
        for place, trial in kept
    ]
    return Table(
        title="Leaderboard",
        header=["Rank", "Family", "Validation", "Training", "Outcome", "Settings that vary"],
        align="rlrrll",
        rows=rows,
        marked=[at for at, (_, trial) in enumerate(kept) if trial.weight],
        shown=6,
        caption=sentences(
            f"Scores are {METRICS[summary.metric].label}; {direction(summary.metric)}.",
            "The best of many scores is partly luck, which is why the test rows are kept apart."
            if len(trials) > 1
            else "",
            f"The trials artifact lists all {len(trials):,}." if len(kept) < len(trials) else "",
        ),
    )


def _standing(trial: Trial) -> str:
    if not trial.weight:
        return _STATUSES[trial.status]
    return "winner" if trial.weight == 1 else f"{trial.weight:.0%} of the blend"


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

    perfect = METRICS[metric].best
    best, zones = fit_zones(*([abs(perfect - score) for score in side] for side in (training, validation)))
    varied = {
        key: value
        for key, value in json.loads(chosen).items()
        if any(json.loads(others)[key] != value for others in peers)
    }
    labels = {zone.label for zone in zones}
    caption = sentences(
        f"{f'With {spell_settings(varied)}, validation' if varied else 'Validation'} is best at depth "
        f"{depths[best]} ({spell_number(validation[best])}).",
        f"Depth {depths[0]} scores {spell_number(validation[0])}, so it misses part of the pattern."
        if "underfits" in labels
        else f"Depth {depths[0]} is about as good, at {spell_number(validation[0])}." * (best > 0),
        "Deeper trees learn noise: they fit the training rows better, and the validation rows worse."
        * ("overfits" in labels),
        "Deeper trees fit the training rows better, and gain nothing to speak of on validation rows."
        * ("plateau" in labels),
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
    """From the errors: the best position, and the stretches at either end that are worse or gain nothing.

    >>> best, zones = fit_zones([0.4, 0.2, 0.1, 0.0], [0.4, 0.25, 0.251, 0.3])
    >>> best, [(zone.label, zone.start, zone.end) for zone in zones]
    (1, [('underfits', -0.5, 0.5), ('overfits', 2.5, 3.5)])
    """
    best, last = validation.index(min(validation)), len(validation) - 1
    margin = _NEGLIGIBLE * validation[best]
    good = [at for at, error in enumerate(validation) if error <= validation[best] + margin]
    zones = []
    if good[0] > 0:
        zones.append(Zone(label="underfits", start=-0.5, end=good[0] - 0.5))
    if good[-1] < last and training[last] < training[best]:
        zones.append(Zone(label="overfits", start=good[-1] + 0.5, end=last + 0.5))
    elif good[-1] == last and training[last] < training[good[0]] - margin:
        zones.append(Zone(label="plateau", start=good[0] + 0.5, end=last + 0.5))
    return best, zones

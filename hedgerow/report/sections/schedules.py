"""The learning-rate schedules: their rates, the losses that they led to, and how they go with depth."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hedgerow.families.family import Course
from hedgerow.learners.metrics import METRICS
from hedgerow.registries import FAMILIES
from hedgerow.report.blocks import Cell, Chart, Grid, Series
from hedgerow.report.plots import TONES, Scale, chart, series
from hedgerow.schemas.search_result import Trial
from hedgerow.search.stages import depth_of
from hedgerow.text import counted, listed, sentences, spell_number

Steps = Sequence[Mapping[str, Any]]
"""Rows of the curves artifact."""


def schedule_charts(trials: Sequence[Trial], curves: Steps) -> Iterator[Chart]:
    steps = defaultdict(list)
    for point in curves:
        steps[point["trial"]].append(point)
    for name, family in reversed(list(FAMILIES.items())):
        own = [trial for trial in trials if trial.family == name and trial.trial in steps]
        if own and (course := family.abilities.course):
            yield from _rate_and_loss([(trial, steps[trial.trial]) for trial in _one_a_schedule(own)], course)


def _one_a_schedule(ranked: Sequence[Trial]) -> list[Trial]:
    """For each schedule the trial most like the best one, so that the curves differ in little else."""
    # Only curves of one loss share a scale.
    by_loss = defaultdict(list)
    for trial in ranked:
        by_loss[trial.settings.get("loss"), trial.settings.get("link")].append(trial)
    ranked = max(by_loss.values(), key=lambda trials: len({trial.schedule for trial in trials}))
    best = ranked[0].settings
    chosen: dict[str | None, Trial] = {}
    for trial in sorted(ranked, key=lambda t: sum(v != best.get(k) for k, v in t.settings.items())):
        chosen.setdefault(trial.schedule, trial)
    return sorted(chosen.values(), key=ranked.index)[:TONES]


def _rate_and_loss(followed: Sequence[tuple[Trial, Steps]], words: Course) -> Iterator[Chart]:
    best, best_steps = followed[0]
    method, unit, rows = words
    x = Scale.over(unit.capitalize(), [0, *(steps[-1]["step"] + 1 for _, steps in followed)], least_step=1)

    def lines(name: str) -> list[Series]:
        return [
            series(
                f"{trial.schedule}{f' ({trial.status})' if trial.status != 'ok' else ''}",
                ((point["step"] + 1, point[name]) for point in steps),
                "line" if len(steps) > 1 else "dots",
                tone,
            )
            for tone, (trial, steps) in enumerate(followed)
        ]

    rates, losses = lines("rate"), lines("loss")
    first, last = best_steps[0], best_steps[-1]
    course = f"goes from {first['rate']:.2g} to {last['rate']:.2g}"
    if len({point["rate"] for point in best_steps}) == 1:
        course = f"stays at {first['rate']:.2g}"
    scores = [
        f"{t.schedule} {spell_number(t.validation_score)}"
        for t, _ in followed
        if t.validation_score is not None
    ]
    yield chart(
        f"{method}: learning rate",
        x,
        Scale.over("Learning rate", [0, *(rate for line in rates for _, rate in line.points)]),
        rates,
        f"With the {best.schedule} schedule the rate {course} over {counted(last['step'] + 1, unit)}."
        + (f" Validation {METRICS[best.metric].label}: {listed(scores)}." if scores else ""),
    ).model_copy(update={"starts_row": True})

    # A curve that climbs away would flatten the others, so the picture ends where the highest one starts.
    top = max(line.points[0][1] for line in losses)
    lowest = min(best_steps, key=lambda point: point["loss"])
    lows = {spell_number(min(loss for _, loss in line.points)) for line in losses}
    kept = [(best.rounds, lowest["loss"])] if best.rounds else []
    yield chart(
        f"{method}: loss",
        x,
        Scale.over(
            f"Loss on {rows} rows", [top, *(min(loss, top) for one in losses for _, loss in one.points)]
        ),
        [*losses, series("Best round", kept, "ring")],
        sentences(
            f"With the {best.schedule} schedule the {rows} loss goes from {spell_number(first['loss'])} to a "
            f"low of {spell_number(lowest['loss'])}.",
            "Every schedule reaches the same loss." if len(followed) > 1 and len(lows) == 1 else "",
            f"Early stopping keeps the first {counted(best.rounds, unit)}." if best.rounds else "",
            "A dropped candidate's curve is from a sample."
            if any(t.status == "dropped" for t, _ in followed)
            else "",
        ),
    )


def depth_by_schedule(trials: Sequence[Trial]) -> Iterator[Grid]:
    boosted = [trial for trial in trials if trial.schedule and depth_of(trial)]
    # Only on the sample did every candidate have the same rows.
    on_sample = any(trial.status == "dropped" for trial in boosted)
    metric = METRICS[trials[0].metric]
    sign = 1 if metric.higher_is_better else -1
    scores: dict[tuple[int, str], float] = {}
    for trial in boosted:
        if (score := trial.sample_score if on_sample else trial.validation_score) is not None:
            cell = depth_of(trial), trial.schedule or ""
            scores[cell] = max(sign * score, scores.get(cell, sign * score))
    if len(scores) < 2:
        return
    depths, schedules = sorted({depth for depth, _ in scores}), sorted({name for _, name in scores})
    low, high = min(scores.values()), max(scores.values())
    cells = {
        place: Cell(text=spell_number(sign * score), shade=round(10 + 80 * (score - low) / (high - low or 1)))
        for place, score in scores.items()
    }
    depth, schedule = max(scores, key=scores.__getitem__)
    yield Grid(
        title="Boosting: depth against schedule",
        across="Depth",
        down="Schedule",
        header=[str(depth) for depth in depths],
        rows=[(name, [cells.get((d, name), Cell(text="-")) for d in depths]) for name in schedules],
        caption=f"Each cell is the best validation {metric.label}{' on a sample' if on_sample else ''} "
        f"for the pair; darker is better. Depth {depth} with {schedule} leads, and the worst cell is "
        f"{spell_number(high - low)} behind.",
    )

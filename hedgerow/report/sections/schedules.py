"""The learning-rate schedules: their rates, the losses that they led to, and how they go with depth."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hedgerow.families import FAMILIES
from hedgerow.learners.metrics import METRICS
from hedgerow.report.blocks import Cell, Chart, Grid, Series
from hedgerow.report.plots import TONES, Scale, chart, series
from hedgerow.schemas.search_result import RateProbe, Trial
from hedgerow.search.schedules import Contest, contests
from hedgerow.text import counted, listed, percent, sentences, spell_number

Steps = Sequence[Mapping[str, Any]]
"""Rows of the curves artifact."""


def schedule_charts(trials: Sequence[Trial], curves: Steps) -> Iterator[Chart]:
    """For each family, the schedules of candidates that differ in nothing else."""
    steps = defaultdict(list)
    for point in curves:
        steps[point["trial"]].append(point)
    for contest in contests(trials):
        followed = [(one, steps[one.trial]) for one in contest.entrants if one.trial in steps][:TONES]
        if followed:
            yield from _rate_and_loss(followed, contest)


def verdict(contest: Contest) -> str:
    """Which schedule won and what it gained, in error and in steps."""
    if contest.in_use in ((), (contest.winner.schedule,)):
        return _outcome(contest, "won")
    return (
        f"{_outcome(contest, 'led')} That is among these candidates alone, which differ only in their rates. "
        f"The run's winner uses {listed(contest.in_use)}."
    )


def _outcome(contest: Contest, won: str) -> str:
    winner, rival = contest.winner, contest.rival
    if rival is None:
        if failed := [str(one.schedule) for one in contest.entrants[1:]]:
            return f"The {winner.schedule} schedule {won}, since {listed(failed)} did not settle."
        return f"Only the {winner.schedule} schedule was tried at these settings, so none was compared."
    unit = contest.stepwise.step
    pace = f"{counted(winner.steps or 0, unit)}, against {rival.steps or 0:,}"
    if contest.gain > 0:
        return (
            f"The {winner.schedule} schedule {won}, with {percent(contest.gain)} less error than "
            f"{rival.schedule}. It took {pace}."
        )
    if (winner.steps or 0) < (rival.steps or 0):
        return (
            f"The {winner.schedule} schedule {won} on speed, since its error is the same as that of "
            f"{rival.schedule}. It took {pace}."
        )
    return (
        f"The schedule made no difference: {winner.schedule} and {rival.schedule} reach the same error in "
        f"{counted(winner.steps or 0, unit)}."
    )


def rate_chart(probes: Sequence[RateProbe]) -> Iterator[Chart]:
    """A rate that is too low, a sound one, and one that diverges."""
    if not probes or not (stepwise := FAMILIES[probes[0].family].abilities.stepwise):
        return
    low, sound, *high = probes
    settled = [*low.losses, *sound.losses]
    # Room above the start, along whose edge the runaway curve is drawn once it leaves the picture.
    top = max(settled) + (max(settled) - min(settled)) * bool(high)
    y = Scale.over(f"Loss on {stepwise.loss_rows} rows", [*settled, top])
    lines = [
        series(f"{probe.rate:g}, {word}", points, "line" if len(points) > 1 else "dots", tone)
        for tone, (probe, word) in enumerate(zip(probes, ("too low", "sound", "diverges"), strict=False))
        for points in [list(enumerate((min(loss, y.high) for loss in probe.losses or [y.high]), start=1))]
    ]
    yield chart(
        f"{stepwise.method}: why the rate matters",
        Scale.over(stepwise.step.capitalize(), [0, len(low.losses)], least_step=1),
        y,
        lines,
        sentences(
            f"Short runs at constant rates, on a sample. After {counted(len(low.losses), stepwise.step)} at "
            f"{low.rate:g} the loss is still {spell_number(low.losses[-1])}, while {sound.rate:g} brings it "
            f"to {spell_number(min(sound.losses))}.",
            *(f"At {probe.rate:g} each step overshoots, and the loss diverges." for probe in high),
            *(
                "Where it is off the scale, it is drawn along the top."
                for probe in high
                if max(probe.losses or [math.inf]) > y.high
            ),
            "These runs are not candidates.",
        ),
    )


def _rate_and_loss(followed: Sequence[tuple[Trial, Steps]], contest: Contest) -> Iterator[Chart]:
    best, best_steps = followed[0]
    method, unit, rows = contest.stepwise.method, contest.stepwise.step, contest.stepwise.loss_rows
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
    trend = f"goes from {first['rate']:.2g} to {last['rate']:.2g}"
    if len({point["rate"] for point in best_steps}) == 1:
        trend = f"stays at {first['rate']:.2g}"
    scores = [
        f"{t.schedule} {spell_number(t.validation_score)}"
        for t, _ in followed
        if t.validation_score is not None
    ]
    where = " on a sample" if contest.is_on_sample else ""
    yield chart(
        f"{method}: learning rate",
        x,
        Scale.over("Learning rate", [0, *(rate for line in rates for _, rate in line.points)]),
        rates,
        sentences(
            verdict(contest),
            f"Validation {METRICS[best.metric].label}{where}: {listed(scores)}." if scores else "",
            f"With {best.schedule} the rate {trend} over {counted(last['step'] + 1, unit)}.",
        ),
    ).model_copy(update={"starts_row": True})

    # A curve that climbs away would flatten the others, so the picture ends where the highest one starts.
    top = max(line.points[0][1] for line in losses)
    lowest = min(best_steps, key=lambda point: point["loss"])
    lows = {spell_number(min(loss for _, loss in line.points)) for line in losses}
    kept = [(best.rounds, lowest["loss"])] if best.rounds else []
    y = Scale.over(
        f"Loss on {rows} rows", [top, *(min(loss, top) for one in losses for _, loss in one.points)]
    )
    is_off = any(loss > y.high for one in losses for _, loss in one.points)
    losses = [
        one.model_copy(update={"points": [(at, min(loss, y.high)) for at, loss in one.points]})
        for one in losses
    ]
    yield chart(
        f"{method}: loss",
        x,
        y,
        [*losses, series("Best round", kept, "ring")],
        sentences(
            f"With the {best.schedule} schedule the {rows} loss goes from {spell_number(first['loss'])} to a "
            f"low of {spell_number(lowest['loss'])}.",
            "Every schedule reaches the same loss." if len(followed) > 1 and len(lows) == 1 else "",
            "A loss that is off the scale is drawn along the top." * is_off,
            f"Early stopping keeps the first {counted(best.rounds, unit)}." if best.rounds else "",
            "A candidate that lost on a sample has its curve from there." if contest.is_on_sample else "",
        ),
    )


def depth_by_schedule(trials: Sequence[Trial]) -> Iterator[Grid]:
    boosted = [trial for trial in trials if trial.schedule and trial.depth]
    # Only on the sample did every candidate have the same rows.
    on_sample = any(trial.status == "dropped" for trial in boosted)
    metric = METRICS[trials[0].metric]
    sign = 1 if metric.higher_is_better else -1
    scores: dict[tuple[int, str], float] = {}
    for trial in boosted:
        if (score := trial.sample_score if on_sample else trial.validation_score) is not None:
            cell = trial.depth, trial.schedule or ""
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

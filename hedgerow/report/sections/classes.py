"""The test's pictures for classification: ROC, precision and recall, calibration, lift and confusion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from hedgerow.report.blocks import Block, Cell, Chart, Grid, Point, Series, Style, Tone, Tones
from hedgerow.report.evidence import Evidence
from hedgerow.report.plots import TONES, Scale, chart, series
from hedgerow.schemas.evaluation import Assessment, ClassCurves, Confusion
from hedgerow.schemas.spec import Costs
from hedgerow.text import counted, percent, sentences

NARROW_CLASSES = 4
"""The most whose confusion matrix fits in half the page."""
_MOST_CLASSES = 12
_MOST_CURVES = 6
_HEADER_LETTERS = 80
_CHANCE = series("Chance", [(0, 0), (1, 1)], "dashed", "muted")


@dataclass(frozen=True)
class _Shown:
    """The classes that the curves show."""

    curves: Sequence[ClassCurves]
    tones: Tones
    scope: str
    """Says so if they are only some."""

    def lines(self, points: Callable[[ClassCurves], Iterable[Point]], style: Style = "line") -> list[Series]:
        return [series(one.label, points(one), style, self.tones[one.label]) for one in self.curves]


def class_tones(evidence: Evidence, classes: Sequence[str]) -> Tones:
    """Of more classes than colours, those that are drawn as lines get one first."""
    if len(classes) == 2:
        return {classes[0]: "muted", classes[1]: 0}
    lines = [curve.label for curve in _commonest(evidence.assessment)] if evidence.assessment else []
    lines += [name for effect in evidence.diagnosis.effects for name in effect.classes]
    coloured = list(dict.fromkeys([*lines, *classes]))[:TONES]
    tones: dict[str, Tone] = dict.fromkeys(classes, "muted")
    return tones | {name: tone for tone, name in enumerate(sorted(coloured, key=classes.index))}


def _commonest(assessment: Assessment) -> list[ClassCurves]:
    commonest = sorted(assessment.curves, key=lambda curve: -curve.rate)[:_MOST_CURVES]
    return [curve for curve in assessment.curves if curve in commonest]


def class_blocks(assessment: Assessment, costs: Costs | None, tones: Tones) -> Iterator[Block]:
    if (confusion := assessment.confusion) is None:
        return
    ruled = f"Before that, the rules decide {counted(assessment.ruled, 'row')}." if assessment.ruled else ""
    yield _confusion(confusion, sentences(_decision(confusion, assessment.cutoff, costs), ruled))
    if curves := _commonest(assessment):
        count = len(confusion.classes)
        scope = f"Only the {len(curves)} commonest of the {count:,} classes are drawn and compared."
        shown = _Shown(curves, tones, scope if count > max(len(curves), 2) else "")
        at_cutoff = _at_cutoff(confusion) if assessment.cutoff is not None else None
        where = "With the rules, at the cut-off" if assessment.ruled else "At the cut-off"
        yield _roc(shown, at_cutoff, count, where)
        yield _precision_recall(shown, at_cutoff, where)
        if any(len(curve.calibration) > 1 for curve in curves):
            yield _calibration(shown)
            yield _lift(shown)


def _decision(confusion: Confusion, cutoff: float | None, costs: Costs | None) -> str:
    if cutoff is None:
        return "Each row is given its likeliest class."
    rule = f'A row is called "{confusion.classes[1]}" above a probability of {cutoff:.3g}'
    if costs is None:
        return f"{rule}."
    return (
        f"{rule}: a miss costs {costs.false_negative:,.15g}, and a false alarm {costs.false_positive:,.15g}."
    )


def _at_cutoff(confusion: Confusion) -> tuple[float, float, float] | None:
    """The false positive rate, recall and precision, if any row is predicted positive."""
    (cleared, false), (missed, found) = confusion.weighted or confusion.rows
    if not (false + found and cleared + false and missed + found):
        return None
    return false / (cleared + false), found / (missed + found), found / (false + found)


def _roc(shown: _Shown, at_cutoff: tuple[float, float, float] | None, n_classes: int, where: str) -> Chart:
    curves = shown.curves
    drawn = [*shown.lines(lambda c: zip(c.roc.x, c.roc.y, strict=True)), _CHANCE]
    if at_cutoff:
        false_rate, recall, _ = at_cutoff
        drawn.append(series("The cut-off", [(false_rate, recall)], "ring", 1))
        caption = (
            f'{where} the model finds {percent(recall)} of the "{curves[0].label}" rows, and wrongly '
            f"flags {percent(false_rate)} of the others."
        )
    elif n_classes == 2:
        caption = f'{where} the model predicts "{curves[0].label}" for no row.'
    else:
        areas = sorted((float(np.trapezoid(c.roc.y, c.roc.x)), c.label) for c in curves)
        caption = sentences(
            shown.scope,
            f'Each class is set against the rest. "{areas[-1][1]}" is the easiest to tell apart (area '
            f'{areas[-1][0]:.2f}) and "{areas[0][1]}" the hardest ({areas[0][0]:.2f}).',
        )
    return chart(
        "ROC", Scale.shares("False positive rate"), Scale.shares("True positive rate"), drawn, caption
    )


def _precision_recall(shown: _Shown, at_cutoff: tuple[float, float, float] | None, where: str) -> Chart:
    curves = shown.curves
    drawn = shown.lines(lambda c: zip(c.precision_recall.x, c.precision_recall.y, strict=True))
    if len(curves) == 1:
        drawn.append(series("Chance", [(0, curves[0].rate), (1, curves[0].rate)], "dashed", "muted"))
    if at_cutoff:
        drawn.append(series("The cut-off", [at_cutoff[1:]], "ring", 1))
        precision, curve = at_cutoff[2], curves[0]
    else:
        precision, curve = min(((_precision_at_half(c), c) for c in curves), key=lambda pair: pair[0])
        where = f"Once half of {'the weakest' if len(curves) > 1 else 'the'} class is found"
    caption = (
        f'{where}, {percent(precision)} of the rows flagged as "{curve.label}" really are, against '
        f"{percent(curve.rate)} of all rows."
    )
    return chart(
        "Precision and recall",
        Scale.shares("Recall"),
        Scale.shares("Precision"),
        drawn,
        sentences(shown.scope, caption),
    )


def _precision_at_half(curve: ClassCurves) -> float:
    points = zip(curve.precision_recall.x, curve.precision_recall.y, strict=True)
    return next(precision for recall, precision in points if recall >= 0.5)


def _calibration(shown: _Shown) -> Chart:
    curves = shown.curves
    style: Style = "joined" if len(curves) == 1 else "dots"
    drawn = shown.lines(lambda c: ((band.predicted, band.actual) for band in c.calibration), style)
    most = max(value for line in drawn for point in line.points for value in point)
    x, y = Scale.shares("Predicted probability", min(most, 1)), Scale.shares("Actual rate", min(most, 1))
    label, band = max(
        ((curve.label, band) for curve in curves for band in curve.calibration),
        key=lambda pair: abs(pair[1].predicted - pair[1].actual) * pair[1].rows ** 0.5,
    )
    caption = (
        f"On the diagonal, a probability can be taken at its word. The clearest gap is among "
        f'{counted(band.rows, "row")} given {percent(band.predicted)} for "{label}", whose actual rate is '
        f"{percent(band.actual)}."
    )
    return chart(
        "Calibration",
        x,
        y,
        [*drawn, series("Exact", [(0, 0), (x.high, x.high)], "dashed", "muted")],
        sentences(shown.scope, caption),
    )


def _lift(shown: _Shown) -> Chart:
    curves = shown.curves
    if len(curves) == 1:
        ends = [
            (band.cumulative_share - band.share, band.cumulative_share, band.lift) for band in curves[0].lift
        ]
        drawn = [
            series(
                curves[0].label,
                (p for a, b, lift in ends for p in ((a, 0), (b, lift))),
                "columns",
                shown.tones[curves[0].label],
            )
        ]
    else:
        drawn = shown.lines(_cumulative_lift, "joined")
    curve = max(curves, key=lambda one: one.lift[0].lift)
    top = curve.lift[0]
    return chart(
        "Lift",
        Scale.shares("Rows, from the highest probability down"),
        Scale.over(
            "Times the usual rate" + (", in all rows so far" if len(curves) > 1 else ""),
            [0, 1, *(lift for line in drawn for _, lift in line.points)],
        ),
        [*drawn, series("Chance", [(0, 1), (1, 1)], "dashed", "muted")],
        sentences(
            shown.scope,
            f'The {percent(top.share)} of rows with the highest probability of "{curve.label}" hold '
            f"{percent(top.captured)} of that class: {top.lift:.1f} times its usual rate.",
        ),
    )


def _cumulative_lift(curve: ClassCurves) -> list[Point]:
    return [(band.cumulative_share, band.captured / band.cumulative_share) for band in curve.lift]


def _confusion(confusion: Confusion, decision: str) -> Grid:
    counts, names = np.array(confusion.rows), list(confusion.classes)
    total, mistakes = (
        int(counts.sum()) + sum(confusion.unseen or ()),
        counts * ~np.eye(len(names), dtype=bool),
    )
    actual, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
    caption = sentences(
        decision,
        f"The predictions are right for {counts.trace():,} of {counted(total, 'row')}.",
        f'The commonest mistake takes "{names[actual]}" for "{names[predicted]}" '
        f"({counted(int(mistakes.max()), 'row')})."
        if mistakes.any()
        else "",
        "The counts are of rows, whatever their weight." if confusion.weighted else "",
    )
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    rest = np.setdiff1d(np.arange(len(names)), kept)
    header = labels = [names[k] for k in kept]
    if len("".join(labels)) > _HEADER_LETTERS:
        header = list(ascii_uppercase[: len(kept)])
        labels = [f"{label} ({letter})" for label, letter in zip(labels, header, strict=True)]
    header = header + [f"{len(rest):,} more"] * bool(len(rest))

    def line(found: np.ndarray, own: int | None) -> list[Cell]:
        merged = [*found[kept].tolist(), int(found[rest].sum())][: len(header)]
        return [
            Cell(text=f"{count:,}", shade=round(90 * count / (sum(merged) or 1)), tone=0 if at == own else 1)
            for at, count in enumerate(merged)
        ]

    rows = [(labels[at], line(counts[k], at)) for at, k in enumerate(kept)]
    if len(rest):
        rows.append((header[-1], [Cell(text=cell.text) for cell in line(counts[rest].sum(axis=0), None)]))
    if confusion.unseen:
        rows.append(("A class never fitted", line(np.array(confusion.unseen), None)))
    return Grid(
        title="Confusion",
        across="Predicted",
        down="Actual",
        header=header,
        rows=rows,
        caption=caption,
        wide=len(names) > NARROW_CLASSES,
    )

"""The test's pictures for classification: ROC, precision and recall, calibration, lift and confusion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from string import ascii_uppercase

import numpy as np

from hedgerow.report.blocks import Block, Cell, Chart, Grid, Point, Series, Style
from hedgerow.report.plots import Scale, chart, series
from hedgerow.schemas.evaluation import Assessment, ClassCurves, Confusion
from hedgerow.schemas.spec import Costs
from hedgerow.text import counted, percent, sentences

NARROW_CLASSES = 4
"""The most whose confusion matrix fits in half the page."""
_MOST_CLASSES = 12
_MOST_CURVES = 6
_HEADER_LETTERS = 80
_CHANCE = series("Chance", [(0, 0), (1, 1)], "dashed", "muted")

Curves = Sequence[ClassCurves]


def class_blocks(assessment: Assessment, costs: Costs | None) -> Iterator[Block]:
    if (confusion := assessment.confusion) is None:
        return
    yield _confusion(confusion, _decision(confusion, assessment.cutoff, costs))
    commonest = sorted(assessment.curves, key=lambda curve: -curve.rate)[:_MOST_CURVES]
    if curves := [curve for curve in assessment.curves if curve in commonest]:
        at_cutoff = _at_cutoff(confusion) if assessment.cutoff is not None else None
        yield _roc(curves, at_cutoff, len(confusion.classes))
        yield _precision_recall(curves, at_cutoff)
        if any(len(curve.calibration) > 1 for curve in curves):
            yield _calibration(curves)
            yield _lift(curves)


def _decision(confusion: Confusion, cutoff: float | None, costs: Costs | None) -> str:
    if cutoff is None:
        return "Each row is given its likeliest class."
    rule = f'A row is called "{confusion.classes[1]}" above a probability of {cutoff:.3g}'
    if costs is None:
        return f"{rule}."
    return f"{rule}: a miss costs {costs.false_negative:g}, and a false alarm {costs.false_positive:g}."


def _at_cutoff(confusion: Confusion) -> tuple[float, float, float] | None:
    """The false positive rate, recall and precision, if any row is predicted positive."""
    (cleared, false), (missed, found) = confusion.weighted or confusion.rows
    if not (false + found and cleared + false and missed + found):
        return None
    return false / (cleared + false), found / (missed + found), found / (false + found)


def _lines(
    curves: Curves, points: Callable[[ClassCurves], Iterable[Point]], style: Style = "line"
) -> list[Series]:
    return [series(curve.label, points(curve), style, tone) for tone, curve in enumerate(curves)]


def _roc(curves: Curves, at_cutoff: tuple[float, float, float] | None, n_classes: int) -> Chart:
    drawn = [*_lines(curves, lambda c: zip(c.roc.x, c.roc.y, strict=True)), _CHANCE]
    if at_cutoff:
        false_rate, recall, _ = at_cutoff
        drawn.append(series("The cut-off", [(false_rate, recall)], "ring", 1))
        caption = (
            f'At the cut-off the model finds {percent(recall)} of the "{curves[0].label}" rows, and wrongly '
            f"flags {percent(false_rate)} of the others."
        )
    elif n_classes == 2:
        caption = f'At the cut-off the model predicts "{curves[0].label}" for no row.'
    else:
        areas = sorted((float(np.trapezoid(c.roc.y, c.roc.x)), c.label) for c in curves)
        caption = sentences(
            f'Each class is set against the rest. "{areas[-1][1]}" is the easiest to tell apart (area '
            f'{areas[-1][0]:.2f}) and "{areas[0][1]}" the hardest ({areas[0][0]:.2f}).',
            f"Of {n_classes:,} classes, the {len(curves)} commonest are drawn."
            if len(curves) < n_classes
            else "",
        )
    return chart(
        "ROC", Scale.shares("False positive rate"), Scale.shares("True positive rate"), drawn, caption
    )


def _precision_recall(curves: Curves, at_cutoff: tuple[float, float, float] | None) -> Chart:
    drawn = _lines(curves, lambda c: zip(c.precision_recall.x, c.precision_recall.y, strict=True))
    if len(curves) == 1:
        drawn.append(series("Chance", [(0, curves[0].rate), (1, curves[0].rate)], "dashed", "muted"))
    if at_cutoff:
        drawn.append(series("The cut-off", [at_cutoff[1:]], "ring", 1))
        where, precision, curve = "At the cut-off", at_cutoff[2], curves[0]
    else:
        precision, curve = min(((_precision_at_half(c), c) for c in curves), key=lambda pair: pair[0])
        where = f"Once half of {'the weakest' if len(curves) > 1 else 'the'} class is found"
    caption = (
        f'{where}, {percent(precision)} of the rows flagged as "{curve.label}" really are, against '
        f"{percent(curve.rate)} of all rows."
    )
    return chart("Precision and recall", Scale.shares("Recall"), Scale.shares("Precision"), drawn, caption)


def _precision_at_half(curve: ClassCurves) -> float:
    points = zip(curve.precision_recall.x, curve.precision_recall.y, strict=True)
    return next(precision for recall, precision in points if recall >= 0.5)


def _calibration(curves: Curves) -> Chart:
    style: Style = "joined" if len(curves) == 1 else "dots"
    drawn = _lines(curves, lambda c: ((band.predicted, band.actual) for band in c.calibration), style)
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
        "Calibration", x, y, [*drawn, series("Exact", [(0, 0), (x.high, x.high)], "dashed", "muted")], caption
    )


def _lift(curves: Curves) -> Chart:
    if len(curves) == 1:
        ends = [
            (band.cumulative_share - band.share, band.cumulative_share, band.lift) for band in curves[0].lift
        ]
        drawn = [series(curves[0].label, (p for a, b, lift in ends for p in ((a, 0), (b, lift))), "columns")]
    else:
        drawn = _lines(curves, _cumulative_lift, "joined")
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
        f'The {percent(top.share)} of rows with the highest probability of "{curve.label}" hold '
        f"{percent(top.captured)} of that class: {top.lift:.1f} times its usual rate.",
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
        f"That is right for {counts.trace():,} of {counted(total, 'row')}.",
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

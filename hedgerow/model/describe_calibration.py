"""Calibration in words, for `explain` and the rules."""

import math
from collections.abc import Iterator

from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.model.fitted import FittedModel
from hedgerow.text import quoted


def describe_calibration(model: FittedModel) -> Iterator[str]:
    """The last step, exactly. A scorecard's points have taken it up already."""
    line, classes = model.output.calibration, model.problem.classes
    if line is None or (model.lone and isinstance(model.lone.predictor, Scorecard)):
        return
    if not classes:
        yield f"\nLast, calibrate it: multiply by {line.slopes[0]:.10g}, and add {line.shifts[0]:.10g}."
        return
    yield "\nLast, calibrate: turn each class's probability p into this, and divide each result by their sum."
    for name, slope, shift in zip(classes, line.slopes, line.shifts, strict=True):
        yield f"  {quoted(name)}: {math.exp(shift):.10g} * p ^ {slope:.10g}"

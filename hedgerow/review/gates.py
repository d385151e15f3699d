"""The user's bounds on validation figures."""

import math
from collections.abc import Iterator, Mapping

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.spec import Gate


def broken_gates(gates: Mapping[str, Gate], figures: Mapping[str, Figure]) -> list[str]:
    """A sentence for each gate that the figures break, or that they cannot show to hold.

    >>> broken_gates({"roc_auc": Gate(min=0.7)}, {"roc_auc": Figure(value=0.65)})
    ['ROC AUC on the validation rows is 0.65, below the 0.7 that review.gates.roc_auc.min asks for.']
    """
    return [reason for name, gate in gates.items() for reason in _breaches(name, gate, figures)]


def _breaches(name: str, gate: Gate, figures: Mapping[str, Figure]) -> Iterator[str]:
    label, place = METRICS[name].label, f"review.gates.{name}"
    absent = f"{label} does not apply to this target." if figures else "There are no validation rows."
    figure = figures.get(name, Figure(reason=absent))
    if figure.value is None:
        yield f"{place} cannot be checked, so it counts as broken. {figure.reason or ''}".strip()
        return
    for key, bound, side, sign in (("min", gate.min, "below", -1), ("max", gate.max, "above", 1)):
        # A figure that equals its bound but for rounding passes.
        if bound is not None and sign * (figure.value - bound) > 0 and not math.isclose(figure.value, bound):
            yield (
                f"{label} on the validation rows is {_apart_from(figure.value, bound)}, "
                f"{side} the {bound:,.15g} that {place}.{key} asks for."
            )


def _apart_from(value: float, bound: float) -> str:
    """With enough digits to show on which side of the bound it lies."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(4, 18))
    return f"{next(near for near in rounded if (near - bound) * (value - bound) > 0):,.15g}"

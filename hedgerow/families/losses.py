"""What the families that take a regression loss have in common."""

from collections.abc import Sequence

from hedgerow.errors import InputError
from hedgerow.families.budget import Shape
from hedgerow.learners.losses import DEVIANCES


def check_target(key: str, losses: Sequence[str | None], shape: Shape) -> None:
    """Refuses a loss with a log link where the training and validation targets rule it out."""
    for name in losses:
        if name in DEVIANCES and not DEVIANCES[name].allows(shape.least):
            advice = 'For amounts that are often 0, use "tweedie".' if shape.least == 0 else "Choose another."
            raise InputError(
                f"{key}: {name} needs {DEVIANCES[name].needs}, and the least is {shape.least:g}. {advice}"
            )

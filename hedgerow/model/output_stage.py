"""What is done to the blend's outputs. Whatever predicts, evaluates or exports goes through it."""

from hedgerow.learners.interface import Floats
from hedgerow.schemas.base import Record


class OutputStage(Record):
    """A field at its default is not stored, and so changes no earlier model's digest."""

    cutoff: float
    """Of two classes, the positive one is predicted above this probability."""

    def apply(self, blended: Floats) -> Floats:
        """The probabilities or numbers that users get. A cut-off alone leaves them as they are."""
        return blended

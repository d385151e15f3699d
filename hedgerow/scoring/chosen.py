"""A model with what is known of where it came from."""

from dataclasses import dataclass
from pathlib import Path

from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord


@dataclass(frozen=True)
class ChosenModel:
    model: FittedModel
    contract: Contract
    """As today's files are to be read."""
    path: Path
    """Of the model's file."""
    job: Job | None = None
    record: RunRecord | None = None
    """None for a model's file, as is `job`."""
    is_champion: bool = False

    @property
    def name(self) -> str:
        return self.record.name if self.record else self.path.stem

    @property
    def title(self) -> str:
        return f"run {self.record.run}" if self.record else f"model {self.model.digest[:12]}"

    @property
    def origin(self) -> str:
        run = f"run {self.record.run}, " if self.record else ""
        return f"hedgerow {run}model {self.model.digest[:12]}"

    @property
    def warning(self) -> str | None:
        if self.record and self.record.status == "rejected" and not self.is_champion:
            return f"run {self.record.run} was rejected. {' '.join(self.record.reasons)}"
        if self.record and self.record.awaits_sign_off and not self.is_champion:
            return f"run {self.record.run} has not been signed off. See `hedgerow promote`."
        return None

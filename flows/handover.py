"""What passes between the caller and the flow beside its parameters, which Prefect stores."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Launch:
    job: Job
    frame: "pd.DataFrame | None" = None
    record: RunRecord | None = None
    """Set by the flow, even if it fails."""


launched: ContextVar[Launch | None] = ContextVar("launched", default=None)

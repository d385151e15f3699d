"""run.json: the record of one run. Programs read it, so fields are only ever added."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from hedgerow.notebook import Shown
from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import Task
from hedgerow.schemas.evaluation import Benchmark, Figure
from hedgerow.schemas.findings import DOUBTS, LIKE_A_BAD_DELIVERY, REFUSING, Cured, Finding
from hedgerow.schemas.following import Backtest
from hedgerow.schemas.ledger import Promotion
from hedgerow.schemas.review import Changes
from hedgerow.schemas.split import Method, RowCounts

Status = Literal["running", "completed", "rejected", "failed", "interrupted"]
StepState = Literal["completed", "cached", "skipped", "failed"]


class StepRecord(Record):
    name: str
    state: StepState
    seconds: float


class Resolved(Record):
    """What the spec left to be inferred."""

    task: Task
    target: str
    classes: tuple[str, ...] = ()
    positive: str | None = None
    favourable: str | None = None
    metric: str
    cutoff: float | None = None
    """The positive class is predicted above this probability."""


class SplitFacts(Record):
    method: Method
    generation: int
    fitted_before: int | None = None
    """After --resplit, how many of the test rows an earlier generation fitted on, if that can be counted."""


class ModelFacts(Record):
    family: str
    settings: dict[str, Any]
    digest: str
    description: str
    fitted_through: str | None = None
    """The latest date or period that the model in use has learned from, under a split by time."""
    tested_digest: str | None = None
    """After a last fit, the digest of the model that was scored."""

    @property
    def scored_digest(self) -> str:
        return self.tested_digest or self.digest


class ValidationFacts(Record):
    metrics: dict[str, Figure]
    optimistic: Literal[True] = True
    """These rows chose the winner."""
    families: dict[str, float | None]
    """Each family's best score."""
    readable_cost: str = ""
    """What the best readable model costs against the best of all, in words."""


class TestFacts(Record):
    look: int
    """The ledger's number for this look."""
    specs: int
    """How many different modelling specs have been scored on most of these test rows."""
    looks: int | None = None
    """How many looks have been taken at most of these test rows, this one included."""
    coverage: float | None = None
    """For regression, the share of test rows inside their 90% range."""
    metrics: dict[str, Figure]
    backtest: Backtest | None = None
    benchmark: Benchmark | None = None
    """What is in use today, or else the best naive forecast."""
    naive: Benchmark | None = None
    """Under `split.time`, the best forecast that could have been made at the time with no model."""

    @property
    def declared_benchmark(self) -> Benchmark | None:
        return None if self.benchmark == self.naive else self.benchmark


class RunRecord(Shown, Record):
    format: Literal[1] = 1
    run: str
    name: str
    spec_file: str | None = None
    """None if the spec was a dict."""
    status: Status = "running"
    reasons: tuple[str, ...] = ()
    """Why it was rejected, or failed."""
    champion: str | None = None
    """The champion when this run ended."""
    awaits_sign_off: bool = False
    """Whether it passed under `review.promote: manual`, and has not been promoted since."""
    sign_offs: tuple[Promotion, ...] = ()
    """Each time that it was made champion by hand."""
    started: datetime
    resolved: Resolved | None = None
    rows: RowCounts | None = None
    split: SplitFacts | None = None
    steps: tuple[StepRecord, ...] = ()
    model: ModelFacts | None = None
    validation: ValidationFacts | None = None
    test: TestFacts | None = None
    changes: Changes | None = None
    cures: tuple[Cured, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Leaks, then other warnings, then the rest."""
    unchecked: dict[str, str] = Field(default_factory=dict)
    """The audit's checks that could not be made, by kind, and why."""
    artifacts: dict[str, Path] = Field(default_factory=dict)
    """Stored relative to the run's folder, so that a workspace can be moved."""
    digests: dict[str, str] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    flow_run: str | None = None
    """Prefect's id for this run."""

    @property
    def promote_command(self) -> str:
        return f"hedgerow promote {shlex.quote(self.spec_file or 'SPEC')} --run {self.run}"

    @property
    def is_finished(self) -> bool:
        return self.status in ("completed", "rejected")

    @property
    def doubts(self) -> tuple[Finding, ...]:
        """The warnings that put the score in doubt, and that the spec has not settled."""
        return tuple(one for one in self.findings if one.kind in DOUBTS and one.severity == "warning")

    @property
    def scored_model(self) -> str:
        """The artifact that may be compared on later rows: a last fit has seen them."""
        return "tested_model" if "tested_model" in self.digests else "model"

    @property
    def refusals(self) -> tuple[Finding, ...]:
        """The warnings for which no score may be shown. The first release showed one all the same."""
        if self.test or self.status == "completed":
            return ()
        kinds = set(REFUSING)
        if any(one.kind in ("broken_feed", "labels_changed") for one in self.findings):
            kinds -= set(LIKE_A_BAD_DELIVERY)
        return tuple(one for one in self.findings if one.kind in kinds and one.severity == "warning")

    @property
    def validation_shown(self) -> ValidationFacts | None:
        """None if it is false, or only the luck of the best among candidates that know nothing."""
        is_luck = self.status == "rejected" and any(one.kind == "no_skill" for one in self.findings)
        return None if self.refusals or is_luck else self.validation

    def without_files(self) -> "RunRecord":
        return self.model_copy(update={"artifacts": {}})

    def under(self, folder: Path) -> "RunRecord":
        """With absolute artifact paths."""
        paths = {name: folder / path for name, path in self.artifacts.items()}
        return self.model_copy(update={"artifacts": paths})

    def _shown(self) -> tuple[str, list[tuple[str, str]]]:
        from hedgerow.summaries import run_in_notebook

        return run_in_notebook(self)

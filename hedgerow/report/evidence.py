"""All that the report may read of a run: summaries, the trials and the model, and never a table's rows."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from hedgerow.schemas.audit import AuditSummary
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.decisions import Decisions, Stability
from hedgerow.schemas.diagnosis import Diagnosis
from hedgerow.schemas.evaluation import Assessment, Breakdowns, Figure
from hedgerow.schemas.following import Backtest, FollowingSummary
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import CopiesSummary, SplitSummary, TableSummary
from hedgerow.text import counted
from hedgerow.workspace.store import load

READABLE = (
    "spec", "table_summary", "copies_summary", "split_summary", "audit_summary", "trials", "curves",
    "search_summary", "fit_summary", "model", "assessment", "diagnosis", "segment_summary", "contract",
    "decisions", "stability",
    "following", "backtest_summary", "last_fit_summary",
)  # fmt: skip


class Evidence:
    def __init__(self, artifacts: Mapping[str, Path]) -> None:
        self.paths = {name: artifacts[name] for name in READABLE if name in artifacts}
        self.spec = load(self.paths["spec"], Spec)
        self.table = load(self.paths["table_summary"], TableSummary)
        self.copies = load(self.paths["copies_summary"], CopiesSummary)
        self.split = load(self.paths["split_summary"], SplitSummary)
        self.audit = load(self.paths["audit_summary"], AuditSummary)
        self.has_model = "fit_summary" in self.paths
        """A refused run has none, and no search."""

    @cached_property
    def search(self) -> SearchSummary:
        return load(self.paths["search_summary"], SearchSummary)

    @cached_property
    def fit(self) -> FitSummary:
        return load(self.paths["fit_summary"], FitSummary)

    @cached_property
    def contract(self) -> Contract:
        """With the related features, which are chosen after the table is validated."""
        return load(self.paths["contract"], Contract) if "contract" in self.paths else self.table.contract

    @cached_property
    def assessment(self) -> Assessment | None:
        return load(self.paths["assessment"], Assessment) if "assessment" in self.paths else None

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return load(self.paths["diagnosis"], Diagnosis) if "diagnosis" in self.paths else Diagnosis()

    @cached_property
    def segments(self) -> Breakdowns | None:
        path = self.paths.get("segment_summary")
        return load(path, Breakdowns) if path else None

    @cached_property
    def decisions(self) -> Decisions | None:
        return load(self.paths["decisions"], Decisions) if "decisions" in self.paths else None

    @cached_property
    def stability(self) -> Stability | None:
        return load(self.paths["stability"], Stability) if "stability" in self.paths else None

    @property
    def held_out_rows(self) -> str:
        """What the winner's held-out predictions are of."""
        held = self.search.comparison
        if held.method == "folds":
            return f"{held.rows:,} train and validation rows, held out in {held.folds} folds"
        return counted(held.rows, "validation row")

    @cached_property
    def following(self) -> FollowingSummary | None:
        return load(path, FollowingSummary) if (path := self.paths.get("following")) else None

    @cached_property
    def backtest(self) -> Backtest | None:
        return load(path, Backtest) if (path := self.paths.get("backtest_summary")) else None

    @cached_property
    def last_fit(self) -> FitSummary | None:
        return load(path, FitSummary) if (path := self.paths.get("last_fit_summary")) else None

    @property
    def description(self) -> str:
        """Of the model in use."""
        return (self.last_fit or self.fit).description

    @property
    def validation(self) -> dict[str, Figure]:
        """After the output stage."""
        return self.fit.validation or self.search.validation

    def rows_of(self, name: str) -> list[dict[str, Any]]:
        import pyarrow.parquet as pq

        return list(pq.ParquetFile(self.paths[name]).read().to_pylist())

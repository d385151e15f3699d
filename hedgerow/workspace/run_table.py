"""A workspace's runs as a DataFrame."""

from typing import Any

import pandas as pd

from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.workspace import Workspace

_TYPES = {
    "run": "str", "started": "datetime64[us, UTC]", "status": "str", "champion": "bool", "rows": "Int64",
    "family": "str", "metric": "str", "validation": "float64", "test": "float64", "low": "float64",
    "high": "float64", "look": "Int64", "specs": "Int64",
}  # fmt: skip


def run_table(workspace: Workspace) -> pd.DataFrame:
    """Oldest first. What a run did not reach is missing."""
    champion = workspace.ledger.champion()
    lines = [_line(record) | {"champion": record.run == champion} for record in workspace.records()]
    return pd.DataFrame(lines[::-1], columns=list(_TYPES)).astype(_TYPES)


def _line(record: RunRecord) -> dict[str, Any]:
    metric = record.resolved.metric if record.resolved else None
    line: dict[str, Any] = {
        "run": record.run,
        "started": record.started,
        "status": record.status,
        "rows": record.rows and record.rows.read,
        "family": record.model and record.model.family,
        "metric": metric,
    }
    if (shown := record.validation_shown) and metric in shown.metrics:
        line["validation"] = shown.metrics[metric].value
    if record.test and metric:
        test = record.test.metrics[metric]
        line |= {"test": test.value, "low": test.low, "high": test.high}
        line |= {"look": record.test.look, "specs": record.test.specs}
    return line

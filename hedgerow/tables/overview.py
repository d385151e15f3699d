"""How a table was read, as plain data."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from hedgerow.tables.quarantine import commonest_reasons
from hedgerow.tables.reading.sources import Snapshot
from hedgerow.tables.validate import Validated


def reasons_of(quarantine: pd.DataFrame) -> list[dict[str, Any]]:
    names = ("column", "rule", "rows", "example")
    return [dict(zip(names, reason, strict=True)) for reason in commonest_reasons(quarantine)]


def overview(snapshot: Snapshot, table: Validated, identifiers: Collection[str] = ()) -> dict[str, Any]:
    """The task, the row counts, each column's type and role, the reasons for quarantine and the findings."""
    contract, rows = table.contract, table.rows
    roles = {
        name: "feature" if column.type != "text" or column.use else "unused"
        for name, column in contract.inputs.items()
    }
    roles |= dict.fromkeys(identifiers, "identifier") | dict.fromkeys(contract.ignored, "ignored")
    roles |= {
        getattr(contract, role): role
        for role in ("as_of", "part", "time", "group", "weight", "exposure", "id", "target")
    }
    return {
        "task": contract.task,
        "rows": {
            "read": len(snapshot.frame),
            "quarantined": len(snapshot.frame) - len(rows) - table.filtered,
            **({"filtered": table.filtered} if contract.where else {}),
            "unlabelled": int(rows[contract.target].isna().sum()),
            "labelled": int(rows[contract.target].notna().sum()),
        },
        "columns": {
            name: {
                "type": column.type,
                "format": column.format,
                "role": roles.get(name, "unused"),
                "missing": int(rows[name].isna().sum()),
            }
            for name, column in contract.columns.items()
        },
        "quarantine": reasons_of(table.quarantine),
        "findings": [finding.model_dump(mode="json") for finding in (*snapshot.findings, *table.findings)],
    }

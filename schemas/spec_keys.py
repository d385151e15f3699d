"""Which keys of the spec make another model, as the ledger counts them. A key that is not listed does."""

import hashlib
import json
from typing import Any

from hedgerow.schemas.spec import Spec

HARMLESS = {
    "format", "name", "workspace",
    "data.source", "data.id", "data.read", "data.max_quarantined", "data.complete_until",
    "split.validation", "split.test", "split.seed", "split.group", "split.time", "split.gap", "split.column",
    "split.copies", "split.validation_from", "split.test_from",
    "audit.allow_leaks", "audit.accept", "audit.scoring_rows", "split.oversampled",
    "search.dask",
    "review.gates", "review.promote",
    "evaluate.benchmark", "evaluate.refit", "evaluate.backtest", "evaluate.max_specs", "evaluate.segments",
    "serve.cron", "serve.interval", "serve.timezone", "serve.keep", "serve.predict", "serve.monitor",
}  # fmt: skip
"""The keys that make no new modelling spec. Those that choose the rows need --resplit, which is told."""

_UNORDERED = ("data.ignore", "data.features", "data.missing", "audit.drop", "search.families")


def modelling_digest(spec: Spec) -> str:
    """Ledgers store it, so keys at their defaults, such as those of a later version, add nothing to it."""
    shaping: dict[str, Any] = spec.model_dump(mode="json", exclude_defaults=True)
    for path in (*HARMLESS, *_UNORDERED):
        section, _, key = path.rpartition(".")
        holder = shaping.get(section, {}) if section else shaping
        if path in HARMLESS:
            holder.pop(key, None)
        else:
            holder.get(key, []).sort()
    for table in shaping["data"].get("related", {}).values():
        table.pop("source"), table.pop("read", None)  # Harmless, as they are for the main table.
    _drop_reasons(shaping["data"])
    used = {section: value for section, value in shaping.items() if value != {}}
    return hashlib.sha256(json.dumps(used, sort_keys=True).encode()).hexdigest()


def _drop_reasons(data: dict[str, Any]) -> None:
    """A reason's wording changes no score."""
    for name, column in list(data.get("columns", {}).items()):
        if column.pop("reason", None) is not None and not column:
            del data["columns"][name]
    if data.get("columns") == {}:
        del data["columns"]

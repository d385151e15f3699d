"""What each key of the spec can change: the model, which the ledger counts, and each step's cached files.

Both tables fail safe. A key that they lack counts as a new spec, and as an input of every step.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from hedgerow.schemas.spec import Spec

HARMLESS = {
    "format", "name", "workspace",
    "data.source", "data.id", "data.read", "data.max_quarantined",
    "split.validation", "split.test", "split.seed", "split.group", "split.time", "split.gap", "split.column",
    "split.copies", "split.validation_from", "split.test_from",
    "audit.allow_leaks", "audit.accept",
    "search.dask",
    "review.gates", "review.promote",
    "evaluate.max_specs", "evaluate.segments",
    "serve.cron", "serve.interval", "serve.timezone", "serve.keep", "serve.predict", "serve.monitor",
}  # fmt: skip
"""The keys that make no new modelling spec. Those that choose the rows need --resplit, which is told."""

_UNORDERED = ("data.ignore", "data.features", "data.missing", "audit.drop", "search.families")
_SPLIT = ("validate", "split")
_STUDY = ("search", "fit")
READ_BY: dict[str, tuple[str, ...]] = {
    "format": (),
    "name": (),
    "workspace": (),
    "seed": ("audit", *_STUDY, "review", "evaluate", "segments"),
    "data.source": ("ingest",),
    "data.target": ("ingest", "validate"),
    "data.read": ("ingest", "validate"),
    "data.task": ("validate",),
    "data.positive": _SPLIT,
    "data.id": ("validate",),
    "data.weight": ("validate",),
    "data.exposure": ("validate",),
    "data.as_of": ("validate",),
    "data.outcome_after": _SPLIT,
    "data.ignore": ("validate", "features"),
    "data.features": ("validate", "features"),
    "data.where": ("validate",),
    "data.derive": ("validate",),
    "data.related": ("ingest_related", "validate", "features"),
    "data.missing": ("validate",),
    "data.columns": ("validate", "features"),
    "data.max_quarantined": ("validate",),
    "split.validation": _SPLIT,
    "split.test": _SPLIT,
    "split.seed": _SPLIT,
    "split.group": _SPLIT,
    "split.time": _SPLIT,
    "split.gap": _SPLIT,
    "split.validation_from": _SPLIT,
    "split.test_from": _SPLIT,
    "split.column": _SPLIT,
    "split.copies": (*_SPLIT, "find_copies"),
    "audit.drop": _STUDY,
    "audit.allow_leaks": ("audit",),
    "audit.accept": ("audit",),
    "search.families": _STUDY,
    "search.effort": _STUDY,
    "search.metric": (*_STUDY, "review"),
    "search.select": _STUDY,
    "search.folds": _STUDY,
    "search.tree": _STUDY,
    "search.linear": _STUDY,
    "search.boosted": _STUDY,
    "search.scorecard": _STUDY,
    "search.additive": _STUDY,
    "search.dask": (),
    "decision.points": ("fit",),
    "decision.costs": ("split", *_STUDY, "evaluate"),
    "decision.cutoff": _STUDY,
    "decision.flag_share": ("fit",),
    "decision.calibrate": ("fit",),
    "evaluate.segments": ("check_segments", "segments"),
    "review.gates": (),
    "review.promote": (),
    "evaluate.max_specs": (),
    "serve.cron": (),
    "serve.interval": (),
    "serve.timezone": (),
    "serve.keep": (),
    "serve.predict": (),
    "serve.monitor": (),
}
"""The steps whose cached files depend on each key, other than through an earlier step's files."""


def spec_keys(spec: Spec) -> Iterator[tuple[str, object]]:
    """Each top-level key, or key of a section, with its value."""
    for name, value in spec:
        if isinstance(value, BaseModel):
            yield from ((f"{name}.{key}", inner) for key, inner in value)
        else:
            yield name, value


def read_by(step: str, spec: Spec) -> dict[str, object]:
    """The spec's part of a step's cache key."""
    return {key: value for key, value in spec_keys(spec) if step in READ_BY.get(key, (step,))}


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

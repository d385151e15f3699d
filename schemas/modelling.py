"""Which specs count as the same attempt at a model."""

import hashlib
import json
from typing import Any

from hedgerow.schemas.spec import Spec

_SHAPING: dict[str, Any] = {
    "seed": True,
    "data": {"target", "task", "positive", "weight", "ignore", "missing", "columns"},
    "audit": {"drop"},
    "search": True,
    "decision": True,
}


def modelling_digest(spec: Spec) -> str:
    """Ledgers store it, so keys at their defaults, such as those of a later version, add nothing to it."""
    shaping = spec.model_dump(
        mode="json", include=_SHAPING, exclude={"search": {"dask"}}, exclude_defaults=True
    )
    for section, key in (("data", "ignore"), ("data", "missing"), ("audit", "drop"), ("search", "families")):
        shaping.get(section, {}).get(key, []).sort()
    used = {section: value for section, value in shaping.items() if value != {}}
    return hashlib.sha256(json.dumps(used, sort_keys=True).encode()).hexdigest()

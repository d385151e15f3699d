"""Which specs count as the same attempt at a model."""

import hashlib
import json

from hedgerow.schemas.spec import Spec

_SHAPING = {
    "seed": True,
    "data": {"target", "task", "positive", "weight", "ignore", "missing", "columns"},
    "audit": {"drop"},
    "search": True,
    "decision": True,
}


def modelling_digest(spec: Spec) -> str:
    """Of the keys that shape the model. Ledgers store it, so keys at their defaults, new ones too, add nothing."""
    shaping = spec.model_dump(
        mode="json", include=_SHAPING, exclude={"search": {"dask"}}, exclude_defaults=True
    )  # type: ignore[arg-type]
    for section, key in (("data", "ignore"), ("data", "missing"), ("audit", "drop"), ("search", "families")):
        shaping.get(section, {}).get(key, []).sort()
    used = {section: value for section, value in shaping.items() if value != {}}
    return hashlib.sha256(json.dumps(used, sort_keys=True).encode()).hexdigest()

"""Learners: tables in, values out. The scikit-learn estimators load on first use."""

from importlib import import_module
from typing import Any

__all__ = ["LinearClassifier", "LinearRegressor", "TreeClassifier", "TreeRegressor"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    family = "linear" if name.startswith("Linear") else "trees"
    return getattr(import_module(f"{__name__}.{family}.estimators"), name)

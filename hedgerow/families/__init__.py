"""The model families, by the names that specs use."""

from typing import Any

from hedgerow.families.additive import AdditiveFamily
from hedgerow.families.boosted import BoostedFamily
from hedgerow.families.family import Family
from hedgerow.families.linear import LinearFamily
from hedgerow.families.scorecard import ScorecardFamily
from hedgerow.families.tree import TreeFamily

FAMILIES: dict[str, Family[Any, Any]] = {
    "tree": TreeFamily(),
    "linear": LinearFamily(),
    "boosted": BoostedFamily(),
    "scorecard": ScorecardFamily(),
    "additive": AdditiveFamily(),
}
"""Trials are numbered in this order."""

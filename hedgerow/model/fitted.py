"""The fitted model: its features, and one learner or a weighted blend of several."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.interface import Flags, Floats
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.features import Feature, encode
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_spec import Family

Learned = Tree | LinearModel | BoostedModel
_READERS: dict[Family, type[Learned]] = {"tree": Tree, "linear": LinearModel, "boosted": BoostedModel}


@dataclass(frozen=True)
class FittedMember:
    family: Family
    settings: dict[str, Any]
    weight: float
    predictor: Learned


def blend(members: Sequence[FittedMember], values: Floats) -> Floats:
    """The weighted sum of the members' predictions, in their order."""
    return np.asarray(sum(member.weight * member.predictor.predict(values) for member in members))


@dataclass(frozen=True)
class FittedModel:
    problem: Problem
    features: tuple[Feature, ...]
    cutoff: float
    members: tuple[FittedMember, ...]
    """The heaviest first. Their weights sum to 1."""

    def score(self, rows: pd.DataFrame) -> Floats:
        """Typed rows by classes of probabilities; for regression, one column."""
        return blend(self.members, encode(rows, self.features))

    def undecided(self, rows: pd.DataFrame) -> Flags:
        """Whether each row ends in a tied leaf, which only a lone tree can have."""
        predictor = self.members[0].predictor
        if len(self.members) == 1 and isinstance(predictor, Tree):
            return predictor.undecided(encode(rows, self.features))
        return np.zeros(len(rows), dtype=np.bool_)

    @cached_property
    def digest(self) -> str:
        """Of all that decides a prediction, and not of the settings that led to it."""
        stored = self.to_json()
        members = [(member["family"], member["weight"], member["learned"]) for member in stored["members"]]
        decisive = [self.problem.classes, stored["features"], self.cutoff, members]
        return hashlib.sha256(json.dumps(decisive, sort_keys=True, allow_nan=False).encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        return {
            "problem": self.problem.model_dump(mode="json"),
            "features": [feature.model_dump(mode="json") for feature in self.features],
            "cutoff": self.cutoff,
            "members": [
                {
                    "family": m.family,
                    "settings": m.settings,
                    "weight": m.weight,
                    "learned": m.predictor.to_json(),
                }
                for m in self.members
            ],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            problem=Problem.model_validate(stored["problem"]),
            features=tuple(Feature.model_validate(feature) for feature in stored["features"]),
            cutoff=stored["cutoff"],
            members=tuple(
                FittedMember(
                    m["family"], m["settings"], m["weight"], _READERS[m["family"]].from_json(m["learned"])
                )
                for m in stored["members"]
            ),
        )

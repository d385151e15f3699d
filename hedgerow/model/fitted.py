"""The fitted model, and the one path to its outputs: features, members, blend, trend, output stage."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hedgerow.families import FAMILIES
from hedgerow.families.family import Fitting
from hedgerow.learners.interface import CanTie, Examples, Flags, Floats, Predictor
from hedgerow.model.examples import exposures
from hedgerow.model.features import Feature, encode, read_features
from hedgerow.model.output_stage import OutputStage
from hedgerow.model.trend import Trend
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.search_result import Member, WrittenSettings

_ONLY_FOR_FITTING = {"task", "target", "inputs", "weight", "time", "gap"}
"""The parts of the problem that decide no prediction."""


@dataclass(frozen=True)
class FittedMember:
    family: str
    settings: WrittenSettings
    weight: float
    predictor: Predictor


class Prediction(NamedTuple):
    values: Floats
    """Rows by features."""
    outputs: Floats
    """Rows by classes of probabilities; for regression, one column."""
    undecided: Flags
    """Whether each row ends in a tied leaf, which only a lone tree can have."""


def fit_member(member: Member, examples: Examples, seed: int, threads: int) -> FittedMember:
    family, fitting = FAMILIES[member.family], Fitting(seed, threads, member.trial, member.rates, member.rows)
    predictor = family.fit(examples, family.settings_type(**member.settings), fitting)
    return FittedMember(member.family, member.settings, member.weight, predictor)


def load_predictor(family: str, learned: dict[str, Any]) -> Predictor:
    predictor: Predictor = FAMILIES[family].predictor_type.from_json(learned)
    return predictor


def blend(members: Sequence[FittedMember], values: Floats) -> Floats:
    """The weighted sum of the members' predictions, in their order."""
    return np.asarray(sum(member.weight * member.predictor.predict(values) for member in members))


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


@dataclass(frozen=True)
class FittedModel:
    problem: Problem
    features: tuple[Feature, ...]
    output: OutputStage
    members: tuple[FittedMember, ...]
    """The heaviest first. Their weights sum to 1."""
    trend: Trend | None = None

    @property
    def cutoff(self) -> float:
        return self.output.cutoff

    @property
    def sources(self) -> list[str]:
        """The table columns that it reads."""
        names = [name for feature in self.features for name in feature.sources]
        return list(dict.fromkeys([*names, *filter(None, [self.problem.exposure])]))

    @property
    def lone(self) -> FittedMember | None:
        """The only member, unless it is a blend."""
        return self.members[0] if len(self.members) == 1 else None

    def predict(self, rows: pd.DataFrame) -> Prediction:
        return self._from_features(encode(rows, self.features), exposures(rows, self.problem))

    def predict_one(self, row: Mapping[str, Any]) -> Prediction:
        """The same for one row of typed values, without the cost of a DataFrame."""
        values = [feature.encode_row(row) for feature in self.features]
        exposure = None if self.problem.exposure is None else np.array([row[self.problem.exposure]])
        return self._from_features(np.array([values], np.float64), exposure)

    def _from_features(self, values: Floats, exposure: Floats | None) -> Prediction:
        undecided = np.zeros(len(values), dtype=np.bool_)
        if self.lone and isinstance(self.lone.predictor, CanTie):
            undecided = self.lone.predictor.undecided(values)
        blended = self.before_output(values)
        # Members predict for one unit of exposure.
        totals = blended if exposure is None else blended * exposure[:, None]
        return Prediction(values, self.output.apply(totals), undecided)

    def before_output(self, values: Floats) -> Floats:
        """For one unit of exposure, and not yet calibrated."""
        blended = blend(self.members, values)
        return self.trend.apply(values, blended) if self.trend else blended

    def score(self, rows: pd.DataFrame) -> Floats:
        return self.predict(rows).outputs

    @cached_property
    def digest(self) -> str:
        """Of all that is stored, less what only led to the model. Ledgers hold it, so its layout stays."""
        stored = self.to_json()
        del stored["problem"]
        stored.pop("ranges", None)
        members = [[v for key, v in member.items() if key != "settings"] for member in stored.pop("members")]
        first = [self.problem.classes, stored.pop("features"), stored.pop("cutoff"), members]
        rest = stored | self.problem.model_dump(
            mode="json", exclude={"classes", *_ONLY_FOR_FITTING}, exclude_defaults=True
        )
        return json_digest([*first, rest] if rest else first)

    def to_json(self) -> dict[str, Any]:
        return {
            "problem": self.problem.model_dump(mode="json"),
            "features": [feature.model_dump(mode="json") for feature in self.features],
            **self.output.model_dump(mode="json", exclude_defaults=True),
            **({"trend": self.trend.model_dump(mode="json")} if self.trend else {}),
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
        rest = dict(stored)
        problem, features = Problem.model_validate(rest.pop("problem")), read_features(rest.pop("features"))
        members = tuple(
            FittedMember(m["family"], m["settings"], m["weight"], load_predictor(m["family"], m["learned"]))
            for m in rest.pop("members")
        )
        trend = Trend.model_validate(rest.pop("trend")) if "trend" in rest else None
        return cls(problem, features, OutputStage.model_validate(rest), members, trend)

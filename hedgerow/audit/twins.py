"""For a sample of the training rows, the nearest rows that the split does not bind to them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hedgerow.holdout.likeness import Profile
from hedgerow.learners.interface import Flags, Floats, Ints

_COMPARISONS = 2e8
_FEWEST_ASKED = 300
_MOST_ASKED = 1_500


@dataclass(frozen=True)
class Twins:
    profile: Profile
    rows: Ints
    neighbours: Ints
    """For each of `rows`, the nearest first."""
    closeness: Floats

    @classmethod
    def among(cls, rows: pd.DataFrame, columns: list[str], seed: int) -> Self:
        """Each sampled row meets every row, so the work grows in step with the table."""
        profile = Profile.of(rows, columns)
        count = int(np.clip(_COMPARISONS / profile.places.size, _FEWEST_ASKED, _MOST_ASKED))
        asked = np.random.default_rng(seed).permutation(len(rows))[:count]
        return cls(profile, asked, *profile.nearest(asked, np.arange(len(rows)), rows["_group"].to_numpy()))

    def differing(self, has_twin: Flags) -> tuple[str, ...]:
        """The columns in which most of those rows differ from their nearest."""
        places = self.profile.places
        differs = places[:, self.rows[has_twin]] != places[:, self.neighbours[has_twin, 0]]
        return tuple(
            name for name, share in zip(self.profile.names, differs.mean(axis=1), strict=True) if share > 0.5
        )

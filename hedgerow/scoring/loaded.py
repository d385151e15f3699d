"""The model as users hold it in Python."""

import os
from pathlib import Path

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.model.file import read_model
from hedgerow.scoring.scorer import Scorer


class Model:
    """A fitted model with its preprocessing. Make one with `hedgerow.load`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._fitted, self._contract = read_model(Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<hedgerow model {self._fitted.digest[:12]} of {self._contract.target!r}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `predict` needs."""
        return tuple(self._fitted.sources)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels: of two, the positive one is second. Empty for regression."""
        return self._fitted.problem.classes

    def predict(self, data: pd.DataFrame | str | os.PathLike[str], reasons: int = 0) -> pd.DataFrame:
        """One row for each row of a DataFrame, under its index, or of a file.

        The columns are the id, `prediction`, `probability_<label>`, `undecided` and `problem`, and then each
        row's `reasons` largest contributions. `attrs["unseen"]` counts unknown categories by column.
        """
        if not isinstance(data, pd.DataFrame | str | os.PathLike):
            raise InputError(f"predict takes a pandas DataFrame or a path, not {type(data).__name__}.")
        if reasons < 0:
            raise InputError(f"reasons is {reasons}. Give how many to list for each row, or 0 for none.")
        scorer = Scorer(self._fitted, self._contract, reasons)
        source = data if isinstance(data, pd.DataFrame) else os.fspath(data)
        scores = pd.concat(scorer.chunks(source, Path.cwd()), ignore_index=True)
        if isinstance(data, pd.DataFrame):
            scores.index = data.index
        scores.attrs["unseen"] = dict(scorer.unseen)
        return scores

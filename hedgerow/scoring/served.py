"""What MLflow loads from an exported folder."""

from typing import Any

import pandas as pd

from hedgerow.scoring.chosen import choose_model
from hedgerow.scoring.loaded import Model


class _Served:
    def __init__(self, path: str) -> None:
        self._model = Model(choose_model(path))

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        scores = self._model.predict(rows, **(params or {}))
        # JSON has null, and no NaN.
        gaps = {
            name: one.astype(object).where(one.notna(), None) for name, one in scores.items() if one.hasnans
        }
        return pd.DataFrame(dict(scores.items()) | gaps)


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)

"""What MLflow loads from an exported folder."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.model.file import read_model
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.loaded import Model


class _Served:
    def __init__(self, path: str) -> None:
        chosen = ChosenModel(*read_model(Path(path)), Path(path))
        self._model, self._related = Model(chosen), chosen.contract.related

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        asked = {name: value for name, value in (params or {}).items() if value}
        if self._related:
            asked["related"] = self._tables(asked.get("related", "{}"))
        scores = self._model.predict(rows, **asked)
        # JSON has null, and no NaN.
        gaps = {
            name: one.astype(object).where(one.notna(), None) for name, one in scores.items() if one.hasnans
        }
        return pd.DataFrame(dict(scores.items()) | gaps)

    def _tables(self, text: str) -> dict[str, pd.DataFrame]:
        """The request brings the rows themselves, so that no caller can make the server open a file."""
        try:
            given = json.loads(text)
            tables = {name: given[name] for name, table in self._related.items() if table.features}
            return {
                name: pd.DataFrame(
                    [{**row} for row in rows], columns=None if rows else [*self._related[name].columns]
                )
                for name, rows in tables.items()
            }
        except (ValueError, TypeError, KeyError):
            form = json.dumps({name: [{"column": "value"}] for name in self._related})
            raise InputError(
                "The model reads related tables. "
                f'Give their rows as JSON text in the parameter "related": {form}.'
            ) from None


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)

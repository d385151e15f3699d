"""The real tables that the benchmarks share, as a folder's `datasets.json` describes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class RealTable:
    name: str
    file: Path
    separator: str
    target: str
    task: Literal["classification", "regression"]
    ignore: tuple[str, ...]
    """Identifiers and known leaks."""
    missing: tuple[str, ...]
    """Further spellings of a missing value."""
    dates: dict[str, str]
    """The strptime format of each date column."""
    rows: int

    def read(self) -> pd.DataFrame:
        """Every row and column in the file's order, as pandas reads them."""
        return pd.read_csv(self.file, sep=self.separator, na_values=list(self.missing))

    def parts(self) -> NDArray[np.str_]:
        """Each row's part, "train", "validation" or "test": the fixed 60/20/20 split that every peer gets."""
        shuffled = np.random.default_rng(0).permutation(self.rows)
        parts = np.full(self.rows, "validation")
        parts[shuffled[: int(0.6 * self.rows)]] = "train"
        parts[shuffled[int(0.8 * self.rows) :]] = "test"
        return parts


def real_tables(folder: Path) -> list[RealTable]:
    described = json.loads((folder / "datasets.json").read_text(encoding="utf-8"))["datasets"]
    return [
        RealTable(
            name=table["name"],
            file=(folder / table["file"]).resolve(),
            separator=table["separator"],
            target=table["target"],
            task="regression" if table["task"] == "regression" else "classification",
            ignore=tuple(table["ignore"]),
            missing=tuple(table["missing_markers"]),
            dates=table["date_columns"],
            rows=table["rows"],
        )
        for table in described
    ]

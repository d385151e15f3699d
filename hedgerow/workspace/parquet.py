"""Parquet artifacts, checked against their schemas as they are written."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hedgerow.schemas.handles import AllRows, Artifact


def write_frames(folder: Path, **frames: pd.DataFrame) -> None:
    """A related table's are named after it, as in payments.snapshot."""
    from hedgerow.schemas.frames import FRAMES  # Commands that only read need no pandera.

    for name, frame in frames.items():
        # Arrow writes on one core. Its defaults take twice as long, for a file only a little smaller.
        FRAMES[name.rpartition(".")[2]].validate(frame, inplace=True).to_parquet(
            folder / f"{name}.parquet",
            index=False,
            compression="lz4",
            use_dictionary=[column for column, kind in frame.dtypes.items() if kind == "category"],
            write_statistics=False,
            write_batch_size=2**16,
        )


def read_frame(artifact: Artifact | AllRows, columns: Sequence[str] | None = None) -> pd.DataFrame:
    return pd.read_parquet(artifact.path, columns=None if columns is None else list(columns))

"""Where scores go: a file, or a table of a database."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hedgerow.errors import InputError
from hedgerow.holdout.hashing import row_digests
from hedgerow.learners.interface import Floats
from hedgerow.schemas.data_spec import AS_OF
from hedgerow.schemas.fields import spell_time
from hedgerow.schemas.job import Job
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.score_file import write_scores
from hedgerow.scoring.scorer import Scorer
from hedgerow.text import counted

if TYPE_CHECKING:
    from datetime import datetime

    from hedgerow.sql.score_table import ScoreTable


def score_table(name: str, url_env: str | None, job: Job | None, folder: Path) -> "ScoreTable":
    """In the database of `url_env`, whose path starts from `folder`, or else in the spec's."""
    from hedgerow.sql.score_table import ScoreTable  # SQLAlchemy loads slowly.

    if url_env is not None:
        return ScoreTable(name, url_env, folder)
    if job is None or job.spec.data.url_env is None:
        raise InputError(
            "The spec names no database to write to. Name the environment variable that holds its URL, with "
            "--url-env or serve.predict.url_env."
        )
    return ScoreTable(name, job.spec.data.url_env, job.folder)


def deliver(
    chunks: Iterator[pd.DataFrame],
    scorer: Scorer,
    chosen: ChosenModel,
    place: "Path | ScoreTable",
    as_of: "datetime | None" = None,
) -> str:
    """Writes all of the scorer's chunks, which must not have begun, or none. Says what was done."""
    if as_of and as_of.date().isoformat() == spell_time(as_of) and not _is_parquet(place):
        chunks = (chunk.astype({AS_OF: pd.ArrowDtype(pa.date32())}) for chunk in chunks)
    if isinstance(place, Path):
        write_scores(chunks, place)
        return f"Wrote {counted(scorer.rows, 'row')} to {place}, scored by {chosen.title}."
    content = None if as_of else _Content(scorer)
    # Scoring ends before the transaction begins, so that a query's own database is free by then.
    with TemporaryDirectory() as folder:
        write_scores(chunks, staged := Path(folder, "scores.parquet"))
        which = spell_time(as_of) if as_of else content and content.digest
        run = chosen.record.run if chosen.record else chosen.model.digest[:12]
        with pyarrow.parquet.ParquetFile(staged) as file:
            replaced = place.replace(f"{_owner(chosen)} {which}", run, file.schema_arrow, file.iter_batches())
    said = f"Wrote {counted(scorer.rows, 'row')} to {place}, scored by {chosen.title}."
    return said + (f" They replace the {replaced:,} of the same batch." if replaced else "")


class _Content:
    """Knows a batch by its rows, whatever their order or file: by ids and dates, or else by their inputs."""

    def __init__(self, scorer: Scorer) -> None:
        contract, self._total, self._next = scorer.contract, 0, scorer.watch
        self._naming = [*(contract.row_key or [contract.id or ""]), contract.moment or ""]
        self._inputs = [name for name in (*self._naming, *contract.raw_columns(contract.inputs)) if name]
        self._kept = scorer.kept_columns
        scorer.also, scorer.watch = [*scorer.also, *self._inputs], self._see

    @property
    def digest(self) -> str:
        return f"{self._total % 2**64:016x}"

    def _see(self, rows: pd.DataFrame, outputs: Floats) -> None:
        names = self._naming if all(name in rows for name in self._naming) else [*self._inputs, *self._kept]
        held = [name for name in dict.fromkeys(names) if name in rows]
        self._total += int(row_digests(rows, held).sum(dtype=np.uint64))
        if self._next:
            self._next(rows, outputs)


def _owner(chosen: ChosenModel) -> str:
    """Two specs may share a table, and never share a batch."""
    name = chosen.name
    return name if len(name) <= 100 else hashlib.sha256(name.encode()).hexdigest()


def _is_parquet(place: "Path | ScoreTable") -> bool:
    return isinstance(place, Path) and place.suffix.lower() == ".parquet"

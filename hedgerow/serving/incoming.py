"""Scores the files of `serve.predict` that the champion has not yet scored."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow.parquet

from hedgerow.disk import file_digest
from hedgerow.errors import HedgerowError, InputError
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.model.outputs import id_name
from hedgerow.monitoring.guard import Guard
from hedgerow.monitoring.watch import Watch
from hedgerow.schemas.base import Record
from hedgerow.schemas.job import Job
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.score_file import write_scores
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.destination import deliver
from hedgerow.tables.reading.fingerprint import local_files
from hedgerow.text import counted
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

if TYPE_CHECKING:
    from hedgerow.sql.score_table import ScoreTable

_SCORED = "scored.json"


class ScoredFiles(Record):
    """The workspace's scored.json. Without it, every file is new."""

    model: str
    """The digest of the model's file: a run that fits the same model again is the same champion."""
    output: str
    files: dict[str, str]
    """Their digests, by name."""


def score_incoming(
    job: Job, workspace: Workspace, chosen: ChosenModel, related: RelatedTables, place: "Path | ScoreTable"
) -> Iterator[str | InputError]:
    """Gives lines for the log, and the error of each file that is left for the next run to try again."""
    asked, record = job.spec.serve.predict, chosen.record
    assert asked and asked.source and record
    if not (files := local_files(asked.source, job.folder)):
        yield f"Nothing was scored: no file matches {asked.source}."
        return
    model, named = workspace.artifact(record, "model").digest, asked.output or str(place)
    # Taken before reading, so that a file that changes meanwhile is new next time.
    digests = {name: _digest(path) for name, path in files.items()}
    known = _remembered(workspace, model, named)
    done = {name: digest for name, digest in digests.items() if known.get(name) == digest}
    if done == digests:
        yield f"Nothing was scored: the champion has seen all of {asked.source}."
        return
    if asked.output and "{run}" not in asked.output:
        done = {}  # The one output is replaced, so it must hold every file's scores.

    with workspace.store.drafting() as scratch:
        # Each file is scored apart, so that one that fails half way adds no rows and stops no other.
        parts, guard = [], Guard(chosen)
        for number, name in enumerate([name for name in files if name not in done]):
            scorer = Scorer(chosen.model, chosen.contract, related=related, keep=asked.keep)
            watch = Watch(guard, scorer, name, logs=True)
            part, chunks = Path(scratch, f"{number}.parquet"), watch.over(_placed(scorer, name, files[name]))
            try:
                deliver(chunks, scorer, chosen, part if asked.output else place)
            except InputError as error:
                yield error
                continue
            parts.append(part)
            done[name] = digests[name]
            scored = f"Run {record.run} scored {counted(scorer.rows, 'row')} of {name}."
            yield " ".join([scored, *scorer.notes()])
            yield from watch.doubts()
        if parts:
            if isinstance(place, Path):
                write_scores((chunk for part in parts for chunk in _chunks(part)), place)
            # After the scores are safe: a crash in between scores a file twice, but never skips one.
            workspace.store.put_record(_SCORED, ScoredFiles(model=model, output=named, files=done))
            yield f"Wrote {place}."


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return ""  # Reading the file explains the fault.


def _remembered(workspace: Workspace, model: str, output: str) -> dict[str, str]:
    try:
        before = load(path, ScoredFiles) if (path := workspace.files.get(_SCORED)) else None
    except HedgerowError:
        return {}
    return before.files if before and (before.model, before.output) == (model, output) else {}


def _placed(scorer: Scorer, name: str, path: Path) -> Iterator[pd.DataFrame]:
    """The scores with each row's file and position, and the same columns whether or not a file has ids."""
    ids = id_name(scorer.model, scorer.contract)
    for chunk in scorer.chunks(path, path.parent):
        if ids and ids not in chunk and not scorer.contract.row_key:
            chunk.insert(0, ids, pd.Series(None, chunk.index, dtype="str"))
        yield chunk.assign(_source=pd.Series(name, chunk.index, dtype="str"), _row=chunk.index.to_numpy() + 1)


def _chunks(part: Path) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(part) as file:
        yield from (file.read_row_group(group).to_pandas() for group in range(file.num_row_groups))

"""Scores the files of `serve.predict` that the champion has not yet scored."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import pandas as pd
import pyarrow.parquet

from hedgerow.errors import HedgerowError, InputError
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.model.file import read_model
from hedgerow.model.outputs import id_name
from hedgerow.schemas.base import Record
from hedgerow.schemas.job import Job
from hedgerow.schemas.run import RunRecord
from hedgerow.scoring.score_file import check_output, write_scores
from hedgerow.scoring.scorer import Scorer, reading_as
from hedgerow.tables.reading.fingerprint import is_url, local_files
from hedgerow.text import counted
from hedgerow.workspace.files import file_digest, read_record, write_record
from hedgerow.workspace.workspace import Workspace


class ScoredFiles(Record):
    """The workspace's scored.json. Without it, every file is new."""

    model: str
    """The digest of the model's file: a run that fits the same model again is the same champion."""
    output: str
    files: dict[str, str]
    """Their digests, by name."""


class Watcher(Protocol):
    """Looks on while one file is scored."""

    def over(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]: ...

    def warnings(self) -> Iterator[str]: ...


def score_incoming(
    job: Job,
    workspace: Workspace,
    run: str,
    watcher: Callable[[RunRecord, Scorer, str], Watcher] | None = None,
) -> Iterator[str | InputError]:
    """Gives lines for the log, and the error of each file that is left for the next run to try again."""
    asked = job.spec.serve.predict
    assert asked
    if is_url(asked.source) or is_url(asked.output):
        raise InputError("serve.predict takes paths on this machine, not URLs. Copy the files to a folder.")
    output = job.folder / Path(asked.output.replace("{run}", run)).expanduser()
    check_output(output, job, asked.source, job.folder)
    files, champion = local_files(asked.source, job.folder), workspace.ledger.champion()
    if champion is None or not files:
        why = "there is no champion yet" if files else f"no file matches {asked.source}"
        yield f"Nothing was scored: {why}."
        return
    record = workspace.record(champion)
    stored = workspace.artifact(record, "model")
    memory = workspace.root / "scored.json"
    # Taken before reading, so that a file that changes meanwhile is new next time.
    digests = {name: _digest(path) for name, path in files.items()}
    known = _remembered(memory, stored.digest, asked.output)
    done = {name: digest for name, digest in digests.items() if known.get(name) == digest}
    if done == digests:
        yield f"Nothing was scored: the champion has seen all of {asked.source}."
        return
    if "{run}" not in asked.output:
        done = {}  # The one output is replaced, so it must hold every file's scores.

    model, contract = read_model(stored.path)
    contract = reading_as(contract, job.spec.data.read)
    related = RelatedTables.of(contract, job)
    workspace.scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as scratch:
        # Each file is scored apart, so that one that fails half way adds no rows and stops no other.
        parts = []
        for number, name in enumerate([name for name in files if name not in done]):
            scorer, part = Scorer(model, contract, related=related), Path(scratch, f"{number}.parquet")
            watch, chunks = (
                watcher(record, scorer, name) if watcher else None,
                _placed(scorer, name, files[name]),
            )
            try:
                write_scores(watch.over(chunks) if watch else chunks, part)
            except InputError as error:
                yield error
                continue
            parts.append(part)
            done[name] = digests[name]
            yield " ".join(
                [
                    f"Run {champion} scored {counted(scorer.rows, 'row')} of {name}.",
                    *scorer.notes(),
                    *(watch.warnings() if watch else ()),
                ]
            )
        if parts:
            write_scores((chunk for part in parts for chunk in _chunks(part)), output)
            # After the scores are safe: a crash in between scores a file twice, but never skips one.
            write_record(memory, ScoredFiles(model=stored.digest, output=asked.output, files=done))
            yield f"Wrote {output}."


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return ""  # Reading the file explains the fault.


def _remembered(memory: Path, model: str, output: str) -> dict[str, str]:
    try:
        before = read_record(memory, ScoredFiles)
    except HedgerowError:
        return {}
    return before.files if (before.model, before.output) == (model, output) else {}


def _placed(scorer: Scorer, name: str, path: Path) -> Iterator[pd.DataFrame]:
    """The scores with each row's file and position, and the same columns whether or not a file has ids."""
    ids = id_name(scorer.model, scorer.contract)
    for chunk in scorer.chunks(path, path.parent):
        if ids and ids not in chunk:
            chunk.insert(0, ids, pd.Series(None, chunk.index, dtype="str"))
        yield chunk.assign(_source=pd.Series(name, chunk.index, dtype="str"), _row=chunk.index.to_numpy() + 1)


def _chunks(part: Path) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(part) as file:
        yield from (file.read_row_group(group).to_pandas() for group in range(file.num_row_groups))

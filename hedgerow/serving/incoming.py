"""Scores the files of `serve.predict` that the champion has not yet scored."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from hedgerow.disk import file_digest
from hedgerow.errors import HedgerowError, InputError
from hedgerow.features.scoring_rows import RelatedTables
from hedgerow.model.file import read_model
from hedgerow.model.outputs import id_name
from hedgerow.monitoring.watch import Watch
from hedgerow.schemas.base import Record
from hedgerow.schemas.job import Job
from hedgerow.scoring.score_file import check_output, write_scores
from hedgerow.scoring.scorer import Scorer, reading_as
from hedgerow.tables.reading.fingerprint import is_url, local_files
from hedgerow.text import counted
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

_SCORED = "scored.json"


class ScoredFiles(Record):
    """The workspace's scored.json. Without it, every file is new."""

    model: str
    """The digest of the model's file: a run that fits the same model again is the same champion."""
    output: str
    files: dict[str, str]
    """Their digests, by name."""


def score_incoming(job: Job, workspace: Workspace, run: str) -> Iterator[str | InputError]:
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
    # Taken before reading, so that a file that changes meanwhile is new next time.
    digests = {name: _digest(path) for name, path in files.items()}
    known = _remembered(workspace, stored.digest, asked.output)
    done = {name: digest for name, digest in digests.items() if known.get(name) == digest}
    if done == digests:
        yield f"Nothing was scored: the champion has seen all of {asked.source}."
        return
    if "{run}" not in asked.output:
        done = {}  # The one output is replaced, so it must hold every file's scores.

    model, contract = read_model(stored.path)
    contract = reading_as(contract, job.spec.data.read)
    related = RelatedTables.of(contract, job)
    with workspace.store.drafting() as scratch:
        # Each file is scored apart, so that one that fails half way adds no rows and stops no other.
        parts = []
        for number, name in enumerate([name for name in files if name not in done]):
            scorer, part = Scorer(model, contract, related=related), Path(scratch, f"{number}.parquet")
            watch = Watch(workspace, record, scorer, name, logs=True)
            try:
                write_scores(watch.over(_placed(scorer, name, files[name])), part)
            except InputError as error:
                yield error
                continue
            parts.append(part)
            done[name] = digests[name]
            yield " ".join(
                [
                    f"Run {champion} scored {counted(scorer.rows, 'row')} of {name}.",
                    *scorer.notes(),
                    *watch.warnings(),
                ]
            )
        if parts:
            write_scores((chunk for part in parts for chunk in _chunks(part)), output)
            # After the scores are safe: a crash in between scores a file twice, but never skips one.
            workspace.store.put_record(
                _SCORED, ScoredFiles(model=stored.digest, output=asked.output, files=done)
            )
            yield f"Wrote {output}."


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
        if ids and ids not in chunk:
            chunk.insert(0, ids, pd.Series(None, chunk.index, dtype="str"))
        yield chunk.assign(_source=pd.Series(name, chunk.index, dtype="str"), _row=chunk.index.to_numpy() + 1)


def _chunks(part: Path) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(part) as file:
        yield from (file.read_row_group(group).to_pandas() for group in range(file.num_row_groups))

"""What `serve.predict` asks of the champion: to score new files, a query's rows, or all who are active."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.features.scoring_rows import RelatedTables, query_on
from hedgerow.monitoring.watch import Watch
from hedgerow.schemas.data_spec import Query
from hedgerow.schemas.job import Job
from hedgerow.scoring.score_file import check_output
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.active import active_on, date_of
from hedgerow.serving.choice import model_of
from hedgerow.serving.destination import deliver, score_table
from hedgerow.serving.incoming import score_incoming
from hedgerow.tables.reading.fingerprint import is_url
from hedgerow.workspace.workspace import Workspace


def score_as_asked(job: Job, workspace: Workspace, run: str) -> Iterator[str | InputError]:
    """Gives lines for the log, and the errors that leave other rows scored. `run` names the output."""
    asked = job.spec.serve.predict
    assert asked
    if is_url(asked.source or "") or is_url(asked.output or ""):
        raise InputError("serve.predict takes paths on this machine, not URLs. Copy the files to a folder.")
    path = job.folder / Path((asked.output or "").replace("{run}", run)).expanduser()
    place = score_table(asked.table, asked.url_env, job, job.folder) if asked.table else path
    if asked.output:
        check_output(path, job, asked.source, job.folder)
    if (champion := workspace.ledger.champion()) is None:
        yield "Nothing was scored: there is no champion yet."
        return
    chosen = model_of(job, workspace, workspace.record(champion))
    tables = RelatedTables.of(chosen.contract, job)
    if asked.source:
        yield from score_incoming(job, workspace, chosen, tables, place)
        return
    rows: Query | pd.DataFrame
    as_of, warnings = None, tuple[str, ...]()
    if asked.query:
        has_own = asked.url_env and not job.spec.data.url_env
        rows = (
            Query(url_env=asked.url_env or "", query=asked.query)
            if has_own
            else query_on(job, asked.query)[0]
        )
    else:
        rows, warnings = active_on(as_of := date_of("today", job), chosen, tables)
    if warnings:  # Nobody is there to read it before the scores are used.
        raise InputError(f"Nothing was scored. {warnings[0]}")
    scorer = Scorer(chosen.model, chosen.contract, related=tables, keep=asked.keep)
    watch = Watch.of(chosen, scorer, "a query" if asked.query else "the events", logs=True)
    assert watch
    done = deliver(watch.over(scorer.chunks(rows, job.folder)), scorer, chosen, place, as_of)
    yield " ".join([done, *scorer.notes()])
    yield from watch.doubts()

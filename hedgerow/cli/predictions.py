"""The command that scores a table."""

from pathlib import Path

import typer

from hedgerow.cli.terminal import printable
from hedgerow.errors import InputError
from hedgerow.features.scoring_rows import RelatedTables, query_on
from hedgerow.monitoring.watch import Watch
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.score_file import check_output
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.active import active_on, date_of
from hedgerow.serving.choice import choose_model
from hedgerow.serving.destination import deliver, score_table


def predict(
    spec: Path,
    output: Path | None,
    source: str | None,
    reasons: int,
    adverse: bool,
    interval: float | None,
    run: str | None,
    record: bool,
    query: str | None,
    related: list[str] | None,
    as_of: str | None = None,
    to_table: str | None = None,
    url_env: str | None = None,
    keep: list[str] | None = None,
    force: bool = False,
) -> None:
    if sum(way is not None for way in (source, query, as_of)) != 1:
        raise InputError("Give the rows to score in one way: as INPUT, with --query or with --as-of.")
    if (output is None) == (to_table is None) or (url_env and output):
        raise InputError(
            "Give the scores one place: a file with -o, or a table with --to-table and --url-env."
        )
    chosen, given = model_to_use(spec, run), _named_sources(related or [])
    place = output or score_table(to_table or "", url_env, chosen.job, Path.cwd())
    if output:
        for read in (source, *given.values()):
            check_output(output, chosen.job, read, Path.cwd())
    tables = RelatedTables.of(chosen.contract, chosen.job, given)
    scorer = Scorer(
        chosen.model, chosen.contract, reasons, adverse, interval, related=tables, keep=keep or ()
    )
    watch = Watch.of(chosen, scorer, source or ("a query" if query else "the events"), record, force)
    date = None if as_of is None else date_of(as_of, chosen.job)
    if date:
        active = active_on(date, chosen, tables)
        for warning in active.warnings:
            typer.echo(printable(f"Warning: {warning}"), err=True)
        chunks = scorer.chunks(active.rows, Path.cwd())
    else:
        chunks = scorer.chunks(
            *(query_on(chosen.job, query) if query is not None else (source or "", Path.cwd()))
        )
    done = deliver(watch.over(chunks) if watch else chunks, scorer, chosen, place, date)
    typer.echo(printable("\n".join([done, *scorer.notes(), *(watch.notes() if watch else ())])))
    for warning in watch.warnings() if watch else ():
        typer.echo(printable(f"Warning: {warning}"), err=True)


def _named_sources(written: list[str]) -> dict[str, str]:
    pairs = [one.partition("=") for one in written]
    if not all(name and source for name, _, source in pairs):
        raise InputError("--related takes a table's name and its source, as in payments=payments.csv.")
    return {name: source for name, _, source in pairs}


def model_to_use(spec: Path, run: str | None) -> ChosenModel:

    chosen = choose_model(spec, run)
    if chosen.warning:
        typer.echo(printable(f"Warning: {chosen.warning}"), err=True)
    return chosen

"""The command that scores a table."""

from pathlib import Path

import typer

from hedgerow.cli.terminal import printable
from hedgerow.errors import InputError
from hedgerow.features.scoring_rows import RelatedTables, query_on
from hedgerow.monitoring.watch import Watch
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.score_file import check_output, write_scores
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.choice import choose_model
from hedgerow.text import counted


def predict(
    spec: Path,
    output: Path,
    source: str | None,
    reasons: int,
    adverse: bool,
    interval: float | None,
    run: str | None,
    record: bool,
    query: str | None,
    related: list[str] | None,
) -> None:
    if (source is None) == (query is None):
        raise InputError("Give the rows to score in one way: as INPUT, or with --query.")
    chosen, given = model_to_use(spec, run), _named_sources(related or [])
    for read in (source, *given.values()):
        check_output(output, chosen.job, read, Path.cwd())
    tables = RelatedTables.of(chosen.contract, chosen.job, given)
    scorer = Scorer(chosen.model, chosen.contract, reasons, adverse, interval, related=tables)
    watch = Watch.of(chosen, scorer, source or "a query", record)
    chunks = scorer.chunks(
        *(query_on(chosen.job, query) if query is not None else (source or "", Path.cwd()))
    )
    write_scores(watch.over(chunks) if watch else chunks, output)
    done = f"Wrote {counted(scorer.rows, 'row')} to {output}, scored by {chosen.title}."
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

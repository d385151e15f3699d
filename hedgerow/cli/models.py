"""The commands that use a run's model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.cli.options import LatestRun, SpecPath, workspace_of
from hedgerow.registries import EXPORTERS
from hedgerow.text import counted

if TYPE_CHECKING:
    from hedgerow.model.fitted import FittedModel
    from hedgerow.schemas.contract import Contract
    from hedgerow.schemas.run import RunRecord

ChampionRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Default: the champion, or else the latest run.")
]


def explain(
    spec: SpecPath,
    run: LatestRun = None,
    depth: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Levels of a tree to show. Default: what is readable."),
    ] = None,
) -> None:
    """Print the model with its working."""
    from hedgerow.cli.terminal import printable
    from hedgerow.model.explain import explain_model
    from hedgerow.model.file import read_model
    from hedgerow.schemas.search_result import SearchSummary
    from hedgerow.workspace.files import read_record

    workspace = workspace_of(spec)
    record = workspace.finished_run(run)
    assert record.model
    model, _ = read_model(workspace.artifact(record, "model").path)
    search = read_record(workspace.artifact(record, "search_summary").path, SearchSummary)
    standing = "the champion" if record.run == workspace.ledger.champion() else record.status
    heading = f"Run {record.run} ({standing}). {record.model.description}"
    typer.echo(printable(f"{heading}\n{explain_model(model, search, depth)}"))


def predict(
    spec: SpecPath,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="The table to score: a path, glob or URL.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUTPUT", help="A .parquet or .csv file.")
    ],
    reasons: Annotated[
        int, typer.Option(min=0, metavar="N", help="Add each row's N main contributions.")
    ] = 0,
    run: ChampionRun = None,
) -> None:
    """Score a table: one output row for each input row, in order."""
    from hedgerow.cli.terminal import printable
    from hedgerow.schemas.loading import load_job
    from hedgerow.scoring.score_file import check_output, write_scores
    from hedgerow.scoring.scorer import Scorer, reading_as

    job = load_job(spec)
    check_output(output, job, source, Path.cwd())
    record, model, contract = _model_to_use(spec, run)
    scorer = Scorer(model, reading_as(contract, job.spec.data.read), reasons)
    write_scores(scorer.chunks(source, Path.cwd()), output)
    done = f"Wrote {counted(scorer.rows, 'row')} to {output}, scored by run {record.run}."
    typer.echo(printable("\n".join([done, *scorer.notes()])))


def export(
    spec: SpecPath,
    form: Annotated[str, typer.Option("--format", metavar="|".join(EXPORTERS), help="What to write.")],
    dialect: Annotated[str, typer.Option(metavar="D", help="postgres, duckdb or sqlite.")] = "postgres",
    table: Annotated[
        str | None, typer.Option(metavar="T", help="The table that the SQL reads. Default: the spec's name.")
    ] = None,
    run: ChampionRun = None,
) -> None:
    """Print the model with its preprocessing, for use elsewhere."""
    from hedgerow.cli.terminal import printable
    from hedgerow.export.exporter import ExportRequest, exporter_for

    record, model, contract = _model_to_use(spec, run)
    exporter, origin = exporter_for(form, model), f"hedgerow run {record.run}, model {model.digest[:12]}"
    text = exporter.write(ExportRequest(model, contract, origin, table or record.name, dialect))
    typer.echo(text.encode() if exporter.is_code and not sys.stdout.isatty() else printable(text))


def _model_to_use(spec: Path, run: str | None) -> tuple["RunRecord", "FittedModel", "Contract"]:
    from hedgerow.cli.terminal import printable
    from hedgerow.model.file import read_model

    workspace = workspace_of(spec)
    record = workspace.finished_run(run, prefer_champion=True)
    if record.status == "rejected" and record.run != workspace.ledger.champion():
        typer.echo(printable(f"Warning: run {record.run} was rejected. {' '.join(record.reasons)}"), err=True)
    return record, *read_model(workspace.artifact(record, "model").path)

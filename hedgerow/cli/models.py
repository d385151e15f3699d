"""The commands that use a run's model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.cli.options import LatestRun, SpecOrModel
from hedgerow.errors import InputError
from hedgerow.registries import EXPORTERS
from hedgerow.text import counted

if TYPE_CHECKING:
    from hedgerow.scoring.chosen import ChosenModel

ChampionRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Default: the champion, or else the latest run.")
]


def explain(
    spec: SpecOrModel,
    run: LatestRun = None,
    depth: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Levels of a tree to show. Default: what is readable."),
    ] = None,
) -> None:
    """Print the model with its working."""
    from hedgerow.cli.terminal import printable
    from hedgerow.features.descriptions import made_columns_text
    from hedgerow.model.describe_calibration import describe_calibration
    from hedgerow.model.describe_effects import effect_lines
    from hedgerow.model.explain import explain_model
    from hedgerow.model.strongest_words import words_text
    from hedgerow.schemas.diagnosis import Diagnosis, Effect
    from hedgerow.schemas.search_result import SearchSummary
    from hedgerow.scoring.chosen import choose_model
    from hedgerow.workspace.files import read_record
    from hedgerow.workspace.workspace import Workspace

    chosen = choose_model(spec, run, prefer_champion=False)
    heading, search = f"Model {chosen.model.digest[:12]}, from {spec}.", None
    effects: tuple[Effect, ...] = ()
    if chosen.job and (record := chosen.record) and record.model:
        workspace = Workspace(chosen.job.workspace)
        search = read_record(workspace.artifact(record, "search_summary").path, SearchSummary)
        if "diagnosis" in record.artifacts:
            effects = read_record(workspace.artifact(record, "diagnosis").path, Diagnosis).effects
        standing = "the champion" if chosen.is_champion else record.status
        heading = f"Run {record.run} ({standing}). {record.model.description}"
    lines = [heading, explain_model(chosen.model, search, depth), *describe_calibration(chosen.model)]
    text = "\n".join([*lines, *([""] if effects else []), *effect_lines(effects)])
    made = made_columns_text(chosen.contract, [name for name in chosen.model.sources if name in text])
    typer.echo(printable("\n\n".join(filter(None, [text, words_text(chosen.model), made]))))


def predict(
    spec: SpecOrModel,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUTPUT", help="A .parquet or .csv file.")
    ],
    source: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="The table to score: a path, glob or URL.")
    ] = None,
    reasons: Annotated[
        int, typer.Option(min=0, metavar="N", help="Add each row's N main contributions.")
    ] = 0,
    adverse: Annotated[
        bool, typer.Option("--adverse", help="Give only the reasons that count against a row.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Add a range that holds this share of outcomes.")
    ] = None,
    run: ChampionRun = None,
    record: Annotated[bool, typer.Option("--record", help="Log the scores for `hedgerow monitor`.")] = False,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="In place of INPUT, a SELECT on the spec's database.")
    ] = None,
    related: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SOURCE", help="Read a related table from here instead.")
    ] = None,
) -> None:
    """Score a table: one output row for each input row, in order."""
    from hedgerow.cli.terminal import printable
    from hedgerow.features.scoring_rows import RelatedTables, query_on
    from hedgerow.monitoring.watch import Watch
    from hedgerow.scoring.score_file import check_output, write_scores
    from hedgerow.scoring.scorer import Scorer

    if (source is None) == (query is None):
        raise InputError("Give the rows to score in one way: as INPUT, or with --query.")
    chosen, given = _model_to_use(spec, run), _named_sources(related or [])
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


def export(
    spec: SpecOrModel,
    form: Annotated[str, typer.Option("--format", metavar="|".join(EXPORTERS), help="What to write.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Where to write it. Default: print it."),
    ] = None,
    dialect: Annotated[str, typer.Option(metavar="D", help="postgres, duckdb or sqlite.")] = "postgres",
    table: Annotated[
        str | None, typer.Option(metavar="T", help="The table that the SQL reads. Default: the spec's name.")
    ] = None,
    adverse: Annotated[bool, typer.Option("--adverse", help="Add adverse reasons to the SQL.")] = False,
    run: ChampionRun = None,
) -> None:
    """Write the model with its preprocessing, for use elsewhere."""
    from hedgerow.cli.terminal import printable
    from hedgerow.export.exporter import ExportRequest, exporter_for
    from hedgerow.export.saving import save_export

    chosen = _model_to_use(spec, run)
    exporter = exporter_for(form, chosen.model)
    if adverse and form != "sql":
        raise InputError("--adverse is for --format sql. Elsewhere, use `hedgerow predict --adverse`.")
    request = ExportRequest(
        chosen.model, chosen.contract, chosen.origin, table or chosen.name, dialect, adverse
    )
    if output:
        if chosen.job and output.resolve().is_relative_to(chosen.job.workspace):
            raise InputError(f"{output} is inside the workspace, which holds runs alone. Write it elsewhere.")
        notes = save_export(exporter, request, form, output)
        typer.echo(printable("\n".join([f"Wrote {output}, from {chosen.title}.", *notes])))
        return
    if exporter.write is None:
        raise InputError(
            f"--format {form} needs a path. Add -o model{'' if exporter.is_folder else f'.{form}'}"
        )
    text = exporter.write(request)
    typer.echo(text.encode() if exporter.is_code and not sys.stdout.isatty() else printable(text))


def _named_sources(written: list[str]) -> dict[str, str]:
    pairs = [one.partition("=") for one in written]
    if not all(name and source for name, _, source in pairs):
        raise InputError("--related takes a table's name and its source, as in payments=payments.csv.")
    return {name: source for name, _, source in pairs}


def _model_to_use(spec: Path, run: str | None) -> "ChosenModel":
    from hedgerow.cli.terminal import printable
    from hedgerow.scoring.chosen import choose_model

    chosen = choose_model(spec, run)
    if chosen.warning:
        typer.echo(printable(f"Warning: {chosen.warning}"), err=True)
    return chosen

"""The commands that show a model, or hand it over."""

import sys
from pathlib import Path

import typer

from hedgerow.cli.predictions import model_to_use
from hedgerow.cli.terminal import printable
from hedgerow.errors import InputError
from hedgerow.export.formats import ExportRequest, exporter_for, save_export
from hedgerow.features.descriptions import made_columns_text
from hedgerow.model.explain import explain_model
from hedgerow.schemas.diagnosis import Diagnosis, Effect
from hedgerow.schemas.search_result import SearchSummary
from hedgerow.serving.choice import choose_model
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace


def explain(spec: Path, run: str | None, depth: int | None) -> None:
    chosen = choose_model(spec, run, prefer_champion=False)
    heading, search = f"Model {chosen.model.digest[:12]}, from {spec}.", None
    effects: tuple[Effect, ...] = ()
    if chosen.job and (record := chosen.record) and record.model:
        workspace = Workspace(chosen.job.workspace)
        search = load(workspace.artifact(record, "search_summary").path, SearchSummary)
        if "diagnosis" in record.artifacts:
            effects = load(workspace.artifact(record, "diagnosis").path, Diagnosis).effects
        standing = "the champion" if chosen.is_champion else record.status
        heading = f"Run {record.run} ({standing}). {record.model.description}"
    text = f"{heading}\n{explain_model(chosen.model, search, effects, depth)}"
    made = made_columns_text(chosen.contract, [name for name in chosen.model.sources if name in text])
    typer.echo(printable("\n\n".join(filter(None, [text, made]))))


def export(
    spec: Path,
    form: str,
    output: Path | None,
    dialect: str,
    table: str | None,
    adverse: bool,
    run: str | None,
) -> None:
    chosen = model_to_use(spec, run)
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
        if form == "sql":
            notes.append(f"It is for --dialect {dialect}. Other databases need their own.")
        typer.echo(printable("\n".join([f"Wrote {output}, from {chosen.title}.", *notes])))
        return
    if exporter.write is None:
        raise InputError(
            f"--format {form} needs a path. Add -o model{'' if exporter.is_folder else f'.{form}'}"
        )
    text = exporter.write(request)
    typer.echo(text.encode() if exporter.is_code and not sys.stdout.isatty() else printable(text))

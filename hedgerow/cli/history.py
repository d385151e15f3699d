"""The commands that look after a workspace's runs."""

from pathlib import Path

import typer
from pydantic_core import to_json

from hedgerow.cli.terminal import print_labelled, print_table
from hedgerow.errors import InputError
from hedgerow.schemas.run import RunRecord
from hedgerow.summaries import is_doubted
from hedgerow.text import counted, redact, spell_number
from hedgerow.workspace.named import workspace_named
from hedgerow.workspace.workspace import Workspace


def runs(spec: Path, as_json: bool) -> None:
    workspace = workspace_named(spec)
    records, champion = list(workspace.records())[::-1], workspace.ledger.champion()
    if as_json:
        typer.echo(to_json(records, indent=1))
        return
    header = [
        "Run",
        "Started (UTC)",
        "Status",
        "Rows",
        "Model",
        "Metric",
        "Validation",
        "Test",
        "95% interval",
        "Look",
        "Specs",
    ]
    print_table(header, (_line(record, champion, is_doubted(record, records)) for record in records))


def _line(record: RunRecord, champion: str | None, in_doubt: bool) -> list[object]:
    metric = record.resolved.metric if record.resolved else "-"
    validation = shown.metrics.get(metric) if (shown := record.validation_shown) else None
    line: list[object] = [
        record.run,
        f"{record.started:%Y-%m-%d %H:%M}",
        record.status
        + (", champion" if record.run == champion else ", awaits sign-off" * record.awaits_sign_off),
        f"{record.rows.read:,}" if record.rows else "-",
        record.model.family if record.model else "-",
        metric,
        spell_number(validation.value if validation else None),
    ]
    if record.test is None:
        return [*line, "-", "-", "-", "-"]
    test = record.test.metrics[metric]
    interval = "-" if test.low is None else f"{spell_number(test.low)} to {spell_number(test.high)}"
    score = spell_number(test.value) + (", in doubt" if in_doubt else "")
    return [*line, score, interval, record.test.look, record.test.specs]


def report(spec: Path, run: str | None, show: bool) -> None:
    workspace = workspace_named(spec)
    record = workspace.finished_run(run)
    path = workspace.artifact(record, "report").path
    typer.echo(path)
    if show:
        typer.launch(path.as_uri())


def promote(spec: Path, run: str, by: str | None, note: str | None) -> None:
    from hedgerow.flows.launch import show_promotion
    from hedgerow.flows.page import sign_off

    with Workspace.locked(workspace_named(spec).root) as workspace:
        record = workspace.finished_run(run)
        if record.refusals:
            raise InputError(
                f"Run {record.run} was refused, and cannot be champion. {record.refusals[0].message}"
            )
        workspace.artifact(record, "model")
        before = workspace.ledger.champion()
        obstacle = sign_off(workspace, record, by, note)
        typer.echo(f"Run {record.run} is the champion" + (f", in place of run {before}." if before else "."))
        if obstacle:
            typer.echo(f"Warning: its report does not show this. {obstacle}", err=True)
    if record.test is None and record.rows and record.rows.test:
        typer.echo("It has no test score yet. `hedgerow run` on the same spec and table gives one.")
    try:
        show_promotion(record, workspace.root)
    except Exception as error:  # The promotion stands, whatever Prefect says.
        typer.echo(f"Warning: the Prefect UI does not show this. {redact(str(error))}", err=True)


def prune(spec: Path, keep: int) -> None:
    with Workspace.locked(workspace_named(spec).root) as workspace:
        removed, freed = workspace.prune(keep)
    typer.echo(f"Deleted {counted(len(removed), 'run')} and freed {freed / 1e6:,.1f} MB.")


def compare(spec: Path, a: str, b: str, as_json: bool) -> None:
    from hedgerow.review.two_runs import compare_runs
    from hedgerow.summaries import comparison_lines

    comparison = compare_runs(workspace_named(spec), a, b)
    if as_json:
        typer.echo(comparison.model_dump_json(indent=1))
    else:
        print_labelled((label, "bold", text) for label, text in comparison_lines(comparison))

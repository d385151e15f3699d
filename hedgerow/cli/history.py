"""The commands that look after a workspace's runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.cli.options import AsJson, LatestRun, SpecPath, workspace_of
from hedgerow.text import counted

if TYPE_CHECKING:
    from hedgerow.schemas.run import RunRecord


def runs(spec: SpecPath, as_json: AsJson = False) -> None:
    """List the runs, with their looks and scores."""
    from pydantic_core import to_json

    from hedgerow.cli.terminal import print_table

    workspace = workspace_of(spec)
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
    print_table(header, (_line(record, champion) for record in records))


def _line(record: "RunRecord", champion: str | None) -> list[object]:
    from hedgerow.text import spell_number

    metric = record.resolved.metric if record.resolved else "-"
    validation = record.validation.metrics.get(metric) if record.validation else None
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
    score = spell_number(test.value) + (", in doubt" if record.doubts else "")
    return [*line, score, interval, record.test.look, record.test.specs]


def report(
    spec: SpecPath,
    run: LatestRun = None,
    show: Annotated[bool, typer.Option("--open", help="Also open it in the browser.")] = False,
) -> None:
    """Print the path of a run's report."""
    workspace = workspace_of(spec)
    record = workspace.finished_run(run)
    path = workspace.artifact(record, "report").path
    typer.echo(path)
    if show:
        typer.launch(path.as_uri())


def promote(
    spec: SpecPath,
    run: Annotated[str, typer.Option("--run", metavar="ID", help="A finished run.")],
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who signs it off.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
) -> None:
    """Make a run the champion by hand. The ledger and the run's report record it."""
    from hedgerow.errors import HedgerowError
    from hedgerow.report.sign_off import show_sign_offs
    from hedgerow.workspace.workspace import Workspace

    with Workspace.locked(workspace_of(spec).root) as workspace:
        record = workspace.finished_run(run)
        workspace.artifact(record, "model")
        before = workspace.ledger.champion()
        workspace.ledger.promote(record.run, "hand", by, note)
        typer.echo(f"Run {record.run} is the champion" + (f", in place of run {before}." if before else "."))
        try:
            show_sign_offs(workspace, record.run)
        except HedgerowError as error:
            typer.echo(f"Warning: its report does not show this. {error}", err=True)
    if record.test is None and record.rows and record.rows.test:
        typer.echo("It has no test score yet. `hedgerow run` on the same spec and table gives one.")


def prune(
    spec: SpecPath,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the latest to keep.")],
) -> None:
    """Delete old runs to free disk. The champion, the ledger and the split stay."""
    from hedgerow.workspace.workspace import Workspace

    with Workspace.locked(workspace_of(spec).root) as workspace:
        removed, freed = workspace.prune(keep)
    typer.echo(f"Deleted {counted(len(removed), 'run')} and freed {freed / 1e6:,.1f} MB.")

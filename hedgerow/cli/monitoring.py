"""The command that measures the live score."""

from typing import Annotated

import typer

from hedgerow.cli.options import AsJson, SpecPath

ALERTED = 3


def monitor(
    spec: SpecPath,
    outcomes: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of ids and outcomes. Default: data.source.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set recorded scores against their outcomes and the training rows. Exits 3 on an alert."""
    from hedgerow.cli.terminal import print_labelled, print_table, showing_progress
    from hedgerow.flows.launch import monitor_here
    from hedgerow.schemas.monitoring import PERIOD_HEADER
    from hedgerow.workspace.named import job_named

    with showing_progress():
        found = monitor_here(job_named(spec), outcomes)
    if as_json:
        typer.echo(found.model_dump_json(indent=1))
    else:
        print_table(PERIOD_HEADER, (period.cells() for period in found.periods))
        typer.echo()
        print_labelled(
            (label, "bold red" if label == "Alert" else "bold", text) for label, text in found.lines()
        )
    if found.alerts:
        raise typer.Exit(ALERTED)

"""The commands that keep a Prefect server up."""

from pathlib import Path
from typing import Annotated

import typer

Port = Annotated[
    int | None, typer.Option(min=0, max=65_535, metavar="N", help="The UI's port. Default: 4200.")
]
Host = Annotated[str, typer.Option(help="Any but loopback needs PREFECT_SERVER_API_AUTH_STRING.")]


def serve(
    specs: Annotated[
        list[Path], typer.Argument(metavar="SPEC...", help="Specs with serve.cron or serve.interval.")
    ],
    port: Port = None,
    host: Host = "127.0.0.1",
) -> None:
    """Run specs on their schedules, with the Prefect UI."""
    from hedgerow.cli.terminal import showing_progress
    from hedgerow.flows.runtime import serving
    from hedgerow.schemas.loading import load_job

    with showing_progress(spinning=False):
        serving.serve([(spec.absolute(), load_job(spec)) for spec in specs], port, host)


def ui(port: Port = None, host: Host = "127.0.0.1") -> None:
    """Serve the Prefect UI alone. While it is up, runs start faster."""
    from hedgerow.flows.runtime import serving

    serving.ui(port, host)

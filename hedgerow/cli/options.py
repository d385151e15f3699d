"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hedgerow.workspace.workspace import Workspace

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
SpecOrModel = Annotated[
    Path, typer.Argument(metavar="SPEC", help="The YAML spec, its workspace folder, or a model.json.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
LatestRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Default: the latest finished run.")
]


def workspace_of(spec: Path) -> "Workspace":
    from hedgerow.workspace.named import workspace_named

    return workspace_named(spec)

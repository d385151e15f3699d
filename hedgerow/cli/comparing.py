"""The command that sets two runs side by side."""

from typing import Annotated

import typer

from hedgerow.cli.options import AsJson, SpecPath, workspace_of


def compare(
    spec: SpecPath,
    a: Annotated[str, typer.Argument(metavar="RUN", help="A finished run.")],
    b: Annotated[str, typer.Argument(metavar="RUN", help="The run to set against it.")],
    as_json: AsJson = False,
) -> None:
    """Compare two runs on the same validation rows. It spends no look."""
    from hedgerow.cli.terminal import print_labelled
    from hedgerow.review.two_runs import compare_runs

    comparison = compare_runs(workspace_of(spec), a, b)
    if as_json:
        typer.echo(comparison.model_dump_json(indent=1))
    else:
        print_labelled((label, "bold", text) for label, text in comparison.lines())

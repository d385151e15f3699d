"""The `hedgerow` command. Each command imports what it needs as it runs, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from hedgerow.cli import comparing, history, models, running, serving, tables
from hedgerow.errors import HedgerowError, explained

app = typer.Typer(
    help="Train a model on a table from a short YAML spec, and get a test score that you can defend.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    running.demo, tables.init, tables.check, running.run, history.runs, comparing.compare,
    history.report, models.explain,
    models.predict, models.export, running.reproduce, history.promote, history.prune,
    serving.serve, serving.ui,
):  # fmt: skip
    app.command()(command)


def main() -> None:
    atexit.register(gc.freeze)  # Spares the interpreter a last walk over every imported object.
    try:
        with explained():
            app()
    except HedgerowError as error:
        from hedgerow.cli.terminal import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)

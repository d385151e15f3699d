"""The `hedgerow` command. Each command imports what it needs as it runs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from hedgerow.cli import comparing, history, models, monitoring, running, serving, tables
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
    models.predict, monitoring.monitor, models.export, running.reproduce, history.promote, history.prune,
    serving.serve, serving.ui,
):  # fmt: skip
    app.command()(command)


class _Terminated(BaseException):
    pass


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """SIGTERM unwinds the command as Ctrl-C does, so that drafts are deleted, and then ends the process."""
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)


def main() -> None:
    atexit.register(gc.freeze)  # Spares the interpreter a last walk over every imported object.
    try:
        with _tidy_when_terminated(), explained():
            app()
    except HedgerowError as error:
        from hedgerow.cli.terminal import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)

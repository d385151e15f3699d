"""The terminal: results on standard output, progress on standard error, and users' text as plain text."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hedgerow.errors import HedgerowError
from hedgerow.progress import Progress, listener

_DOING = {
    "start": "Starting Prefect",
    "ingest": "Reading the source",
    "validate": "Checking the rows",
    "ingest_related": "Reading the related tables",
    "label": "Labelling the rows",
    "features": "Computing features",
    "champion_features": "Computing the champion's features",
    "without_undated": "Scoring without the tables that have no time",
    "find_copies": "Finding copies",
    "survey": "Finding the split that the table needs",
    "read_scoring_rows": "Reading the rows to score",
    "split": "Splitting",
    "check_feed": "Checking the new rows",
    "audit": "Auditing the training rows",
    "follow_time": "Looking for a trend and seasons",
    "search": "Searching",
    "fit": "Fitting the winner",
    "review": "Reviewing",
    "evaluate": "Scoring the test rows",
    "backtest": "Backtesting",
    "last_fit": "Fitting on the newest rows",
    "segments": "Scoring each segment",
    "apply_rules": "Applying the rules",
    "decisions": "Comparing the decisions",
    "stability": "Measuring stability",
    "monitor": "Measuring the live score",
    "report": "Writing the report",
}


def printable(text: str) -> str:
    r"""Without the control characters by which a table's text could drive the terminal.

    >>> printable("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def output() -> Console:
    # Piped output is not wrapped, so that it can be searched.
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=None, pad_edge=False, header_style="bold")
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    output().print(table)


def print_labelled(lines: Iterable[tuple[str, str, str]]) -> None:
    """Each line is a label, a style and a text, which wraps beside the label."""
    console = output()
    for label, style, text in lines:
        wrapped = (
            Text(printable(text)).wrap(console, max(console.width - 12, 20))
            if label != "Report"
            else [Text(printable(text))]
        )
        for number, line in enumerate(wrapped):
            line.rstrip()
            console.print(Text.assemble((f"{'' if number else label:<12}", style), line), soft_wrap=True)


class _Spinner(Progress):
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.status = self.console.status("")
        self.doing = ""
        self.quarter = 0

    def step(self, name: str) -> None:
        self.doing, self.quarter = _DOING[name], 0
        self._show(self.doing)

    def advance(self, done: int, total: int) -> None:
        # A log gets a few lines, not one a batch.
        if self.console.is_terminal or 4 * done // total != self.quarter:
            self._show(f"{self.doing}: {done} of {total} batches")
        self.quarter = 4 * done // total

    def say(self, message: str) -> None:
        self.console.print(printable(message), soft_wrap=True)

    def give_up(self, error: HedgerowError) -> None:
        self.status.stop()
        self.say(f"Error: {error}")
        os._exit(error.exit_code)

    def _show(self, text: str) -> None:
        if self.console.is_terminal:
            self.status.update(text)
        else:
            self.say(text)


@contextmanager
def showing_progress(spinning: bool = True) -> Iterator[None]:
    spinner = _Spinner()
    token = listener.set(spinner)
    if spinning and spinner.console.is_terminal:
        spinner.status.start()
    try:
        yield
    finally:
        spinner.status.stop()
        listener.reset(token)

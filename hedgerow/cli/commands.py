"""Each command's arguments and help. Its work is imported only as it runs, so that `--help` is quick."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
SpecOrModel = Annotated[
    Path, typer.Argument(metavar="SPEC", help="The YAML spec, its workspace folder, or a model.json.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
LatestRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Default: the latest finished run.")
]
ChampionRun = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="Default: the champion, or else the latest run.")
]
Port = Annotated[
    int | None, typer.Option(min=0, max=65_535, metavar="N", help="The UI's port. Default: 4200.")
]
Host = Annotated[str, typer.Option(help="Any but loopback needs PREFECT_SERVER_API_AUTH_STRING.")]

app = typer.Typer(
    help="Train a model on a table from a short YAML spec, and get a test score that you can defend.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"hedgerow {version('hedgerow')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Declares the options that come before any command."""


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="credit, wine, loans, flights or churn.")] = "credit",
) -> None:
    """Copy a shipped example into a new folder here, and run it."""
    from hedgerow.cli import running

    running.demo(name)


@app.command()
def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The table.")],
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column to predict. A log of events needs none.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="SPEC", help="Default: the table's name, here.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="If not UTF-8, as in cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")] = None,
    separator: Annotated[
        str | None, typer.Option(metavar="CHARACTER", help='Between fields, as in ";", tab or space.')
    ] = None,
    header_row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The line that holds the column names.")
    ] = None,
    names: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The column names, if the file has no header.")
    ] = None,
) -> None:
    """Write a commented spec for a table."""
    from hedgerow.cli import tables

    tables.init(file, target, output, encoding, sheet, separator, header_row, names)


@app.command()
def check(spec: SpecPath, as_json: AsJson = False) -> None:
    """Read and validate the table: its types, its counts and what would be quarantined."""
    from hedgerow.cli import tables

    tables.check(spec, as_json)


@app.command()
def run(
    spec: SpecPath,
    as_json: AsJson = False,
    no_test: Annotated[
        bool, typer.Option("--no-test", help="Leave the test rows sealed: spend no look.")
    ] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Compute every step again.")] = False,
    resplit: Annotated[bool, typer.Option("--resplit", help="Start a new generation of the split.")] = False,
    dask: Annotated[
        str | None, typer.Option(metavar="local|ADDRESS", help="Spread the search and long logs with Dask.")
    ] = None,
) -> None:
    """Train, review and score a model, and write its report."""
    from hedgerow.cli import running

    running.run(spec, as_json, no_test, no_cache, resplit, dask)


@app.command()
def runs(spec: SpecPath, as_json: AsJson = False) -> None:
    """List the runs, with their looks and scores."""
    from hedgerow.cli import history

    history.runs(spec, as_json)


@app.command()
def compare(
    spec: SpecPath,
    a: Annotated[str, typer.Argument(metavar="RUN", help="A finished run.")],
    b: Annotated[str, typer.Argument(metavar="RUN", help="The run to set against it.")],
    as_json: AsJson = False,
) -> None:
    """Compare two runs on the same validation rows. It spends no look."""
    from hedgerow.cli import history

    history.compare(spec, a, b, as_json)


@app.command()
def report(
    spec: SpecPath,
    run: LatestRun = None,
    show: Annotated[bool, typer.Option("--open", help="Also open it in the browser.")] = False,
) -> None:
    """Print the path of a run's report."""
    from hedgerow.cli import history

    history.report(spec, run, show)


@app.command()
def explain(
    spec: SpecOrModel,
    run: LatestRun = None,
    depth: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Levels of a tree to show. Default: what is readable."),
    ] = None,
) -> None:
    """Print the model with its working."""
    from hedgerow.cli import models

    models.explain(spec, run, depth)


@app.command()
def predict(
    spec: SpecOrModel,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUTPUT", help="A .parquet or .csv file.")
    ] = None,
    source: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="The table to score: a path, glob or URL.")
    ] = None,
    reasons: Annotated[
        int, typer.Option(min=0, metavar="N", help="Add each row's N main contributions.")
    ] = 0,
    adverse: Annotated[
        bool, typer.Option("--adverse", help="Give only the reasons that count against a row.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Add a range that holds this share of outcomes.")
    ] = None,
    run: ChampionRun = None,
    record: Annotated[bool, typer.Option("--record", help="Log the scores for `hedgerow monitor`.")] = False,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="In place of INPUT, a SELECT on the spec's database.")
    ] = None,
    related: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SOURCE", help="Read a related table from here instead.")
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE|today", help="In place of INPUT, all who are active then.")
    ] = None,
    to_table: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of -o, a table that hedgerow makes.")
    ] = None,
    url_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Holds its database's URL. Default: the spec's.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy an input column to the output.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Score a batch that is refused as broken.")] = False,
) -> None:
    """Score a table: one output row for each input row, in order."""
    from hedgerow.cli import predictions

    predictions.predict(
        spec,
        output,
        source,
        reasons,
        adverse,
        interval,
        run,
        record,
        query,
        related,
        as_of,
        to_table,
        url_env,
        keep,
        force,
    )


@app.command()
def monitor(
    spec: SpecPath,
    outcomes: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of ids and outcomes. Default: the spec's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set recorded scores against their outcomes and the training rows. Exits 3 on an alert."""
    from hedgerow.cli import running

    running.monitor(spec, outcomes, as_json)


@app.command()
def export(
    spec: SpecOrModel,
    form: Annotated[str, typer.Option("--format", metavar="sql|rules|onnx|mlflow", help="What to write.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Where to write it. Default: print it."),
    ] = None,
    dialect: Annotated[str, typer.Option(metavar="D", help="postgres, duckdb or sqlite.")] = "postgres",
    table: Annotated[
        str | None, typer.Option(metavar="T", help="The table that the SQL reads. Default: the spec's name.")
    ] = None,
    adverse: Annotated[bool, typer.Option("--adverse", help="Add adverse reasons to the SQL.")] = False,
    run: ChampionRun = None,
) -> None:
    """Write the model with its preprocessing, for use elsewhere."""
    from hedgerow.cli import models

    models.export(spec, form, output, dialect, table, adverse, run)


@app.command()
def reproduce(spec: SpecPath, run: LatestRun = None) -> None:
    """Replay a run from its own snapshot, and check that it gives the same."""
    from hedgerow.cli import running

    running.reproduce(spec, run)


@app.command()
def promote(
    spec: SpecPath,
    run: Annotated[str, typer.Option("--run", metavar="ID", help="A finished run.")],
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who signs it off.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
) -> None:
    """Make a run the champion by hand. The ledger and the run's report record it."""
    from hedgerow.cli import history

    history.promote(spec, run, by, note)


@app.command()
def prune(
    spec: SpecPath,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the latest to keep.")],
) -> None:
    """Delete old runs to free disk. The champion, the ledger and the split stay."""
    from hedgerow.cli import history

    history.prune(spec, keep)


@app.command()
def serve(
    specs: Annotated[
        list[Path], typer.Argument(metavar="SPEC...", help="Specs with serve.cron or serve.interval.")
    ],
    port: Port = None,
    host: Host = "127.0.0.1",
) -> None:
    """Run specs on their schedules, with the Prefect UI."""
    from hedgerow.cli import running

    running.serve(specs, port, host)


@app.command()
def ui(port: Port = None, host: Host = "127.0.0.1") -> None:
    """Serve the Prefect UI alone. While it is up, runs start faster."""
    from hedgerow.cli import running

    running.ui(port, host)

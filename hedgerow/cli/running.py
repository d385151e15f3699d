"""The commands that run a flow."""

import json
import shutil
from importlib.resources import as_file, files
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from hedgerow.cli.options import AsJson, LatestRun, SpecPath, workspace_of
from hedgerow.errors import InputError
from hedgerow.text import did_you_mean

REJECTED = 3


def demo(name: Annotated[str, typer.Argument(help="credit, wine, loans or flights.")] = "credit") -> None:
    """Copy a shipped example into a new folder here, and run it."""
    shipped = {
        item.name: item
        for item in files("hedgerow.examples").iterdir()
        if (item / f"{item.name}.yaml").is_file()
    }
    if name not in shipped:
        raise InputError(f'There is no example "{name}". {did_you_mean(name, sorted(shipped))}')
    names = (f"hedgerow-{name}" + (f"-{number}" if number > 1 else "") for number in count(1))
    folder = next(Path(free) for free in names if not Path(free).exists())
    with as_file(shipped[name]) as example:
        shutil.copytree(
            example, folder, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("*.hedgerow")
        )
    spec = folder / f"{name}.yaml"
    typer.echo(f"Copied the example to {folder}/", err=True)
    run(spec)
    typer.echo(f"{'Next':<12}hedgerow explain {spec}")


def run(
    spec: SpecPath,
    as_json: AsJson = False,
    no_test: Annotated[
        bool, typer.Option("--no-test", help="Leave the test rows sealed: spend no look.")
    ] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Compute every step again.")] = False,
    resplit: Annotated[bool, typer.Option("--resplit", help="Start a new generation of the split.")] = False,
    dask: Annotated[
        str | None, typer.Option(metavar="local|ADDRESS", help="Spread the search with Dask.")
    ] = None,
) -> None:
    """Train, review and score a model, and write its report."""
    from hedgerow.cli.terminal import print_labelled, showing_progress
    from hedgerow.flows.handover import Launch
    from hedgerow.flows.launch import run_here
    from hedgerow.schemas.loading import load_job
    from hedgerow.schemas.run_summary import summary_lines

    launch = None
    try:
        job = load_job(spec)
        launch = Launch(job.model_copy(update={"spec": job.spec.on_dask(dask)}) if dask else job)
        with showing_progress():
            record = run_here(launch, no_test, no_cache, resplit)
    except Exception as error:
        if as_json and launch and launch.record:
            typer.echo(launch.record.model_dump_json(indent=1))
        elif as_json:
            typer.echo(json.dumps({"format": 1, "run": None, "status": "failed", "reasons": [str(error)]}))
        raise
    if as_json:
        typer.echo(record.model_dump_json(indent=1))
    else:
        print_labelled(summary_lines(record))
    if record.status == "rejected":
        raise typer.Exit(REJECTED)


def reproduce(spec: SpecPath, run: LatestRun = None) -> None:
    """Replay a run from its own snapshot, and check that it gives the same."""
    from hedgerow.cli.terminal import printable, showing_progress
    from hedgerow.flows.launch import replay_here

    workspace = workspace_of(spec)
    with showing_progress():
        replayed = replay_here(workspace.root, workspace.finished_run(run).run)
    changed = [f"{name} {was} is now {now}" for name, (was, now) in replayed.changed_versions.items()]
    versions = f"Since the run, {', '.join(changed)}." if changed else "The library versions are the same."
    if replayed.differing is None:
        typer.echo(f"Run {replayed.run} is reproduced: {', '.join(replayed.matching)} all match. {versions}")
        return
    typer.echo(
        printable(
            f"Run {replayed.run} first differs at {replayed.differing}: {replayed.difference}. {versions}"
        )
    )
    raise typer.Exit(1)

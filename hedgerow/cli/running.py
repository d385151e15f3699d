"""The commands that run a flow, or keep a Prefect server up."""

import json
import shutil
from datetime import date
from importlib.resources import as_file, files
from itertools import count
from pathlib import Path

import typer

from hedgerow.cli.terminal import print_labelled, print_table, printable, showing_progress
from hedgerow.errors import InputError
from hedgerow.flows.launch import Launch, monitor_here, replay_here, run_here
from hedgerow.flows.runtime import serving
from hedgerow.spec_file import load_job
from hedgerow.summaries import monitored_lines, period_table, summary_lines
from hedgerow.text import did_you_mean
from hedgerow.workspace.named import job_named, workspace_named

REJECTED = ALERTED = 3


def demo(name: str) -> None:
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
    is_a_log = load_job(spec).spec.data.snapshots is not None
    if is_a_log:
        from hedgerow.events.example_log import order_log

        order_log(date.today()).to_csv(folder / "orders.csv", index=False)
    run(spec, as_json=False, no_test=False, no_cache=False, resplit=False, dask=None)
    if is_a_log:
        from hedgerow.cli.predictions import predict

        predict(spec, folder / "scores.csv", None, 2, False, None, None, True, None, None, as_of="today")
    typer.echo(f"{'Next':<12}hedgerow explain {spec}")


def run(spec: Path, as_json: bool, no_test: bool, no_cache: bool, resplit: bool, dask: str | None) -> None:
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


def reproduce(spec: Path, run: str | None) -> None:
    workspace = workspace_named(spec)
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


def monitor(spec: Path, outcomes: str | None, as_json: bool) -> None:
    with showing_progress():
        found = monitor_here(job_named(spec), outcomes)
    if as_json:
        typer.echo(found.model_dump_json(indent=1))
    else:
        print_table(*period_table(found.periods))
        typer.echo()
        print_labelled(
            (label, "bold red" if label == "Alert" else "bold", text)
            for label, text in monitored_lines(found)
        )
    if found.alerts:
        raise typer.Exit(ALERTED)


def serve(specs: list[Path], port: int | None, host: str) -> None:
    with showing_progress(spinning=False):
        serving.serve([(spec.absolute(), load_job(spec)) for spec in specs], port, host)


def ui(port: int | None, host: str) -> None:
    serving.ui(port, host)

"""The commands that read a table and fit nothing."""

import csv
import json
import shlex
from pathlib import Path
from typing import Any

import typer

from hedgerow.audit.proposals import identifiers, propose
from hedgerow.cli.terminal import print_labelled, print_table
from hedgerow.errors import InputError
from hedgerow.events.starter import starter_for_log
from hedgerow.events.table import by_date, made_table
from hedgerow.features.preparation import prepare, with_related
from hedgerow.features.related import read_related, related_overview
from hedgerow.holdout.compatibility import refuse_new_settings
from hedgerow.holdout.keys import admit
from hedgerow.holdout.memory import empty_memory
from hedgerow.holdout.periods import fine_durations
from hedgerow.holdout.split import rehearse
from hedgerow.review.past import relied_on
from hedgerow.review.resolve import resolve
from hedgerow.schemas.features import as_read
from hedgerow.schemas.job import Job
from hedgerow.spec_file import load_job
from hedgerow.tables.overview import overview
from hedgerow.tables.raw_pieces import RawPieces
from hedgerow.tables.reading.sources import Snapshot, read_source
from hedgerow.tables.starter import starter_spec
from hedgerow.text import percent, spell_number, yaml_text
from hedgerow.workspace.parquet import read_frame
from hedgerow.workspace.workspace import Workspace


def init(
    file: str,
    target: str | None,
    output: Path | None,
    encoding: str | None,
    sheet: str | None,
    separator: str | None,
    header_row: int | None,
    names: str | None,
) -> None:
    stem = Path(file.partition("?")[0]).name.partition(".")[0]
    output = output or Path(f"{stem.strip('*-_ ') or 'model'}.yaml")
    if output.exists():
        raise InputError(f"{output} is already there. Delete it, or choose another name with -o.")
    listed = names and [name.strip() for name in next(csv.reader([names], skipinitialspace=True))]
    given = {"encoding": encoding, "sheet": sheet, "separator": separator, "header_row": header_row}
    read = {key: value for key, value in {**given, "names": listed}.items() if value}
    if target is None:
        text = starter_for_log(file, output.absolute(), **read)
    else:
        text = starter_spec(file, target, output.absolute(), propose, **read)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    typer.echo(f"Wrote {output}. Read it, then: hedgerow check {shlex.quote(str(output))}")


def check(spec: Path, as_json: bool) -> None:
    job = load_job(spec)
    state = Workspace.open(job.workspace).split_state() if Workspace(job.workspace).exists else None
    data = job.spec.data
    events = {name: read_related(name, asked, job.folder) for name, asked in data.related.items()}
    snapshot = _main_table(job, events)
    if state is not None:
        refuse_new_settings(job.spec.table, state, snapshot.frame.columns)
    remembered, relied = (state.contract, relied_on(Workspace(job.workspace))) if state else (None, None)
    table, others = prepare(snapshot.frame, job.spec.table, remembered, relied), {}
    for name, asked in data.related.items():
        table, related = with_related(table, name, events[name], job.spec.data, remembered, relied)
        others[name] = related_overview(name, len(events[name]), related, table, asked)
    facts = overview(snapshot, table, identifiers(table.rows, table.contract))
    facts["findings"] += [found for theirs in others.values() for found in theirs.pop("findings")]
    facts |= {"related": others} if others else {}
    facts |= {"dates": by_date(table, data)} if data.outcome else {}
    facts["findings"] += [
        found.model_dump(mode="json") for found in fine_durations(table.rows, table.contract, job.spec.table)
    ]
    facts["proposals"] = [one.model_dump() for one in propose(table.rows, table.contract)]
    if as_json:
        typer.echo(json.dumps(facts, indent=1))
    else:
        _print_check(facts)
    memory = read_frame(Workspace(job.workspace).split_memory(state)) if state else empty_memory()
    # These refuse whatever a run would.
    rows, summary, _ = admit(table, job.spec.data.max_quarantined, state, memory)
    resolve(job.spec, rehearse(rows, summary, job.spec.table, state, memory))


def _main_table(job: Job, events: dict[str, RawPieces]) -> Snapshot:
    data = job.spec.data
    if data.outcome is None:
        return read_source(data, job.folder)
    source = None if data.snapshots else read_source(as_read(data), job.folder).frame
    return made_table(source, events, job.spec.table)


def _print_dates(dates: list[dict[str, Any]]) -> None:
    label = dates[0]["class"]

    def cells(date: dict[str, Any]) -> list[str]:
        outcome = "immature" if date["immature"] == date["rows"] else "-"
        if date["outcome"] is not None:
            outcome = percent(date["outcome"]) if label else spell_number(date["outcome"])
        return [date["date"], f"{date['rows']:,}", f"{date['labelled']:,}", outcome]

    print_table(
        ["Date", "Rows", "Labelled", f'Share "{label}"' if label else "Mean outcome"], map(cells, dates)
    )
    typer.echo()


def _print_columns(facts: dict[str, Any], heading: str) -> None:

    columns = (
        [name, f"{c['type']} {c['format'] or ''}".strip(), c["role"], f"{c['missing']:,}"]
        for name, c in facts["columns"].items()
    )
    print_table([heading, "Type", "Role", "Missing"], columns)
    if facts["quarantine"]:
        typer.echo()
        reasons = ([f"{r['rows']:,}", r["column"], r["rule"], r["example"]] for r in facts["quarantine"])
        print_table(["Quarantined", "Column", "Rule", "Example"], reasons)
    typer.echo()


def _counts(facts: dict[str, Any]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in facts["rows"].items())


def _print_check(facts: dict[str, Any]) -> None:

    _print_columns(facts, "Column")
    related = []
    for name, theirs in facts.get("related", {}).items():
        _print_columns(theirs, f"Column of {name}")
        matched = f"{theirs['matched']:,} of the main table's rows found a match"
        related.append(("Related", "bold", f"{name}: {_counts(theirs)}; {matched}"))
    if "dates" in facts:
        _print_dates(facts["dates"])
    notes = [
        ("Warning" if f["severity"] == "warning" else "Note", "bold", f["message"]) for f in facts["findings"]
    ]
    proposals = [
        ("Proposed", "bold", f"{one['key']}: {yaml_text(one['column'])}. It {one['why']}.")
        for one in facts["proposals"]
    ]
    print_labelled(
        [("Rows", "bold", _counts(facts)), *related, ("Task", "bold", facts["task"]), *notes, *proposals]
    )

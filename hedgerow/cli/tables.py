"""The commands that read a table and fit nothing."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from hedgerow.cli.options import AsJson, SpecPath
from hedgerow.errors import InputError


def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The table.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="SPEC", help="Default: the table's name, here.")
    ] = None,
) -> None:
    """Write a commented spec for a table."""
    from hedgerow.tables.starter import starter_spec

    stem = Path(file.partition("?")[0]).name.partition(".")[0]
    output = output or Path(f"{stem.strip('*-_ ') or 'model'}.yaml")
    if output.exists():
        raise InputError(f"{output} is already there. Delete it, or choose another name with -o.")
    text = starter_spec(file, target, output.absolute())
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    typer.echo(f"Wrote {output}. Read it, then: hedgerow check {shlex.quote(str(output))}")


def check(spec: SpecPath, as_json: AsJson = False) -> None:
    """Read and validate the table: its types, its counts and what would be quarantined."""
    import pandas as pd

    from hedgerow.holdout.admission import admit
    from hedgerow.holdout.memory import empty_memory
    from hedgerow.schemas.loading import load_job
    from hedgerow.tables.quarantine import commonest_reasons
    from hedgerow.tables.sources import read_source
    from hedgerow.tables.validate import validate
    from hedgerow.workspace.workspace import Workspace

    job = load_job(spec)
    state = Workspace.open(job.workspace).split.state() if Workspace(job.workspace).exists else None
    snapshot = read_source(job.spec.data, job.folder)
    table = validate(snapshot.frame, job.spec, state.contract if state else None)
    contract, rows = table.contract, table.rows
    roles = {
        name: "feature" if column.type != "text" else "unused" for name, column in contract.inputs.items()
    }
    roles |= dict.fromkeys(contract.ignored, "ignored")
    roles |= {getattr(contract, role): role for role in ("part", "time", "group", "weight", "id", "target")}
    facts = {
        "task": contract.task,
        "rows": {
            "read": len(snapshot.frame),
            "quarantined": len(snapshot.frame) - len(rows),
            "unlabelled": int(rows[contract.target].isna().sum()),
            "labelled": int(rows[contract.target].notna().sum()),
        },
        "columns": {
            name: {"type": column.type, "role": roles[name], "missing": int(rows[name].isna().sum())}
            for name, column in contract.columns.items()
        },
        "quarantine": [
            dict(zip(("column", "rule", "rows", "example"), reason, strict=True))
            for reason in commonest_reasons(table.quarantine)
        ],
        "findings": [finding.model_dump(mode="json") for finding in (*snapshot.findings, *table.findings)],
    }
    if as_json:
        typer.echo(json.dumps(facts, indent=1))
    else:
        _print_check(facts)
    memory = pd.read_parquet(Workspace(job.workspace).split.memory(state)) if state else empty_memory()
    admit(table, job.spec.data.max_quarantined, state, memory)  # Refuses whatever a run would.


def _print_check(facts: dict[str, Any]) -> None:
    from hedgerow.cli.terminal import print_labelled, print_table

    columns = ([name, c["type"], c["role"], f"{c['missing']:,}"] for name, c in facts["columns"].items())
    print_table(["Column", "Type", "Role", "Missing"], columns)
    if facts["quarantine"]:
        typer.echo()
        reasons = ([f"{r['rows']:,}", r["column"], r["rule"], r["example"]] for r in facts["quarantine"])
        print_table(["Quarantined", "Column", "Rule", "Example"], reasons)
    typer.echo()
    counts = ", ".join(f"{count:,} {name}" for name, count in facts["rows"].items())
    notes = [
        ("Warning" if f["severity"] == "warning" else "Note", "bold", f["message"]) for f in facts["findings"]
    ]
    print_labelled([("Rows", "bold", counts), ("Task", "bold", facts["task"]), *notes])

"""What a run shows in the Prefect UI: its name, its tags, its artifacts and its events."""

import base64
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any
from uuid import UUID

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.events import emit_event
from prefect.runtime import flow_run

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import spell_figure
from hedgerow.schemas.run import RunRecord
from hedgerow.text import spell_number

LEADERS = 15


def name_flow_run(record: RunRecord) -> None:
    with get_client(sync_client=True) as client:
        tags = {*flow_run.get_tags(), "hedgerow", record.name}
        client.update_flow_run(UUID(record.flow_run), name=f"{record.name} {record.run}", tags=sorted(tags))


def announce(status: str, name: str, reason: str, flow: str = "run") -> None:
    """Emits `hedgerow.<flow>.<status>`, on which an automation can raise an alert."""
    resource = {"prefect.resource.id": f"hedgerow.spec.{slug(name)}", "prefect.resource.name": name}
    emit_event(f"hedgerow.{flow}.{status}", resource=resource, payload={"name": name, "reason": reason})


def publish(record: RunRecord) -> None:
    pages = {
        "rows": markdown_table(
            ["Rows", "Count"], [(name, f"{count:,}") for name, count in record.rows or ()]
        ),
        "findings": _findings(record),
        "leaderboard": _leaderboard(record),
        "depth": _depth_chart(record),
        "score": _score(record),
    }

    def create(title: str) -> None:
        key = f"{slug(record.name)}-{title}"
        create_markdown_artifact(pages[title], key=key, description=title.capitalize())

    # Together, since each waits its turn behind the server's recording of the task runs.
    with ThreadPoolExecutor() as pool:
        for created in [pool.submit(copy_context().run, create, title) for title in pages if pages[title]]:
            created.result()


def as_text(value: object) -> str:
    """Markdown that shows the value as it is written.

    >>> as_text("<b>a|b</b>")
    '&#60;b&#62;a&#124;b&#60;/b&#62;'
    """
    return re.sub(
        r"[^\w ,.;'\"/%=+-]|_|(?<=www)\.", lambda found: f"&#{ord(found[0])};", " ".join(str(value).split())
    )


def _score(record: RunRecord) -> str:
    assert record.resolved and record.model and record.validation
    metric = record.resolved.metric
    lines = [
        f"## Run {record.run}: {record.status}",
        *map(as_text, record.reasons),
        as_text(record.model.description),
    ]
    if record.test:
        figure = as_text(spell_figure(record.test.metrics[metric]))
        lines.append(f"**Test {METRICS[metric].label}: {figure}**, look {record.test.look}.")
    else:
        lines.append("The test rows were not scored.")
    if metric in record.validation.metrics:
        lines.append(
            f"Validation, which is optimistic: {spell_number(record.validation.metrics[metric].value)}."
        )
    return "\n\n".join([*lines, f"Report: {as_text(record.artifacts['report'])}"])


def _findings(record: RunRecord) -> str:
    rows = [(finding.severity, finding.kind, finding.message) for finding in record.findings]
    return markdown_table(["Severity", "Kind", "Finding"], rows) if rows else "Nothing was found."


def _leaderboard(record: RunRecord) -> str:
    import pyarrow.parquet as pq

    assert record.resolved
    metric = METRICS[record.resolved.metric]
    trials: list[dict[str, Any]] = pq.ParquetFile(record.artifacts["trials"]).read().to_pylist()
    scored = [trial for trial in trials if trial["status"] == "ok" and trial["validation_score"] is not None]
    scored.sort(key=lambda trial: trial["validation_score"], reverse=metric.higher_is_better)
    rows = [
        (t["trial"], t["family"], spell_number(t["validation_score"]), t["settings"])
        for t in scored[:LEADERS]
    ]
    return markdown_table(["Trial", "Family", metric.label, "Settings"], rows) if rows else ""


def _depth_chart(record: RunRecord) -> str:
    if "depth_chart" not in record.artifacts:
        return ""
    picture = base64.b64encode(record.artifacts["depth_chart"].read_bytes()).decode()
    return f"![Training and validation score against tree depth](data:image/png;base64,{picture})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([as_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "hedgerow"

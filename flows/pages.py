"""What a run shows in the Prefect UI: how it ended, and its pages. Importing this does not import Prefect."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from hedgerow.report.blocks import Chart, Drawn, Table
from hedgerow.report.markdown import as_text, markdown_chart, markdown_table
from hedgerow.report.sections.history import history_blocks, runs_up_to
from hedgerow.schemas.run import RunRecord
from hedgerow.summaries import (
    asking_for_sign_off,
    not_checked,
    score_on_test,
    score_on_validation,
    spell_cure,
)
from hedgerow.text import counted, listed, sentences
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

ALERTED, AWAITING_SIGN_OFF, REJECTED, SIGNED_OFF = "Alerted", "AwaitingSignOff", "Rejected", "SignedOff"
_LEADERS = 15
_MOST_FINDINGS = 100


class Ending(NamedTuple):
    type: Literal["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]
    """Prefect's, by which alone the UI colours a state."""
    name: str
    message: str


KILLED = Ending("CRASHED", "Crashed", "The process was killed. The next run resumes from the cache.")


class Page(NamedTuple):
    title: str
    description: str
    """All that the UI's lists show of it."""
    markdown: str

    def as_artifact(self, name: str) -> dict[str, str]:
        """For the spec of this name. The UI reads a description as Markdown too."""
        key = f"{slug(name)}-{self.title}"
        return {"markdown": self.markdown, "key": key, "description": as_text(self.description)}


def ending_of_run(record: RunRecord, troubles: Mapping[str, str] | None = None) -> Ending:
    """`troubles` holds what went wrong after the training, by the name of its state."""
    told = (troubles or {}).values()
    if record.status == "rejected":
        return Ending("FAILED", REJECTED, sentences(*record.reasons, score_line(record), *told))
    waiting = asking_for_sign_off(record) if record.awaits_sign_off else None
    message = sentences(f"Run {record.run} completed.", *told, waiting, score_line(record))
    if troubles:
        return Ending("FAILED", next(iter(troubles)), message)
    # Cancelled is the one type that is grey and final. A paused run would offer to resume with no process.
    return (
        Ending("CANCELLED", AWAITING_SIGN_OFF, message)
        if waiting
        else Ending("COMPLETED", "Completed", message)
    )


def slug(name: str) -> str:
    """In the letters that Prefect allows in a key. A digest stands in for any that had to go.

    >>> slug("Credit_risk 2"), slug("churn {eu}"), slug("отток"), slug("кредит")
    ('credit-risk-2', 'churn-eu-156893be', 'df57909d', '08f25cee')
    """
    pieces = re.findall(r"[a-z0-9]+", name.lower())
    if not (pieces and re.fullmatch(r"[\w .-]+", name, re.ASCII)):
        pieces.append(hashlib.sha256(name.encode()).hexdigest()[:8])
    return "-".join(pieces)


def score_line(record: RunRecord) -> str:
    untested = None if record.test else score_on_validation(record)
    cured = record.cures and f"Cured: {listed(dict.fromkeys(cure.kind for cure in record.cures))}."
    return sentences(score_on_test(record), untested, cured or None)


def pages_of(record: RunRecord, workspace: Workspace, report_url: str | None) -> Iterator[Page]:
    assert record.rows
    yield champion_page(workspace)
    counts = [(name, f"{count:,}") for name, count in record.rows]
    yield Page("rows", f"{counted(record.rows.read, 'row')} read.", markdown_table(["Rows", "Count"], counts))
    yield _findings(record)
    search = load(record.artifacts["report_sections"], Drawn).sections.get("search")
    for block in search.blocks if search else ():
        if isinstance(block, Table) and block.title == "Leaderboard":
            yield _leaderboard(record, block)
        elif isinstance(block, Chart) and block.title == "Tree depth":
            yield Page("depth", "The score against tree depth.", markdown_chart(block))
    yield _history(runs_up_to(record, workspace.history()))
    yield _score(record, report_url)


def champion_page(workspace: Workspace) -> Page:
    promotions = workspace.ledger.promotions[::-1][:_LEADERS]
    if not promotions:
        return Page("champion", "There is no champion yet.", "There is no champion yet.")
    told = f"Run {promotions[0].run} is the champion. {promotions[0].sentence}"
    table = markdown_table(["Run", "Made champion"], [(one.run, one.sentence) for one in promotions])
    return Page("champion", told, f"**{as_text(told)}**\n\n{table}")


def _score(record: RunRecord, report_url: str | None) -> Page:
    path = as_text(record.artifacts["report"])
    lines = [
        f"## Run {record.run}: {record.status}",
        *map(as_text, record.reasons),
        as_text(asking_for_sign_off(record)) if record.awaits_sign_off else "",
        f"**{as_text(score_on_test(record))}**",
        *(as_text(spell_cure(cure)) for cure in record.cures),
        as_text(score_on_validation(record)),
        as_text(not_checked(record)),
        as_text(record.model.description) if record.model else "",
        f"[Open the report]({report_url}), which is kept at {path}" if report_url else f"Report: {path}",
    ]
    return Page("score", score_line(record), "\n\n".join(filter(None, lines)))


def _history(runs: list[RunRecord]) -> Page:
    parts = [
        markdown_chart(block) if isinstance(block, Chart) else markdown_table(block.header, block.rows)
        for block in history_blocks(runs)
    ]
    return Page("history", f"The score over {counted(len(runs), 'run')}.", "\n\n".join(parts))


def _findings(record: RunRecord) -> Page:
    # No table, since the V1 UI does not wrap its cells.
    told = [f"**{one.severity}**, {one.kind}: {as_text(one.message)}" for one in record.findings]
    warnings = sum(finding.severity == "warning" for finding in record.findings)
    rest = f"run.json lists all {len(told):,}." if len(told) > _MOST_FINDINGS else ""
    parts = [*(told[:_MOST_FINDINGS] or ["Nothing was found."]), rest, as_text(not_checked(record))]
    return Page(
        "findings",
        f"{counted(warnings, 'warning')} and {counted(len(told) - warnings, 'note')}.",
        "\n\n".join(filter(None, parts)),
    )


def _leaderboard(record: RunRecord, table: Table) -> Page:
    assert record.model
    rows = [row for at, row in enumerate(table.rows) if at < _LEADERS or at in table.marked]
    parts = [
        f"**Winner.** {as_text(record.model.description)}",
        markdown_table(table.header, rows),
        as_text(table.caption),
    ]
    return Page("leaderboard", f"The winner's family: {record.model.family}.", "\n\n".join(parts))

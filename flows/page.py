"""A run's report page, which shows its record: written when it finishes, and again when it is signed off."""

from collections.abc import Mapping
from datetime import UTC, datetime

from hedgerow.errors import HedgerowError
from hedgerow.report.blocks import Drawn
from hedgerow.report.evidence import READABLE, Evidence
from hedgerow.report.page import render_page
from hedgerow.schemas.handles import Artifact, Handle
from hedgerow.schemas.ledger import Promotion
from hedgerow.schemas.run import RunRecord
from hedgerow.tasks.report import report
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Change, Workspace


def page_of(
    workspace: Workspace, record: RunRecord, files: Mapping[str, Handle], drawn: Artifact
) -> Artifact:
    evidence = Evidence({name: file.path for name, file in files.items()})
    page = render_page(record.without_files(), evidence, load(drawn, Drawn), workspace.history())
    return workspace.store.add("report.html", lambda path: path.write_bytes(page.encode()))


def sign_off(workspace: Workspace, record: RunRecord, name: str | None, note: str | None) -> str | None:
    """Makes a run the champion by hand: the ledger, its record and its report change in one commit.

    Gives the reason if the report cannot be written again, which does not stop the rest.
    """
    promotion = Promotion(run=record.run, at=datetime.now(UTC), by="hand", name=name, note=note)
    earlier = (one for one in workspace.ledger.promotions if (one.run, one.by) == (record.run, "hand"))
    record = record.model_copy(update={"sign_offs": (*earlier, promotion), "awaits_sign_off": False})
    obstacle = None
    if record.resolved and "report" in record.digests:
        try:
            files = {file: workspace.artifact(record, file) for file in record.digests if file in READABLE}
            drawn, _ = report.perform(workspace.store, True, files, record.resolved)
            page = page_of(workspace, record, files, drawn.sections)
            record = record.model_copy(update={"digests": record.digests | {"report": page.digest}})
        except HedgerowError as error:
            obstacle = str(error)
    workspace.commit(lambda _: Change(record=record, promotion=promotion))
    return obstacle

"""Making a run the champion by hand: in the ledger first, and then in the run's record and report."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hedgerow.report.blocks import Drawn
from hedgerow.report.draw import draw
from hedgerow.report.evidence import READABLE, Evidence
from hedgerow.report.page import render_page
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.files import read_record, write_record
from hedgerow.workspace.workspace import Workspace


def show_sign_offs(workspace: Workspace, run: str) -> None:
    """Writes the run's report again with the ledger's sign-offs. The workspace must be locked."""
    folder = workspace.folder(run)
    signed = tuple(one for one in workspace.ledger.read().promotions if (one.run, one.by) == (run, "hand"))
    stored = read_record(folder / "run.json", RunRecord)
    stored = stored.model_copy(update={"sign_offs": signed, "awaits_sign_off": False})
    record = stored.under(folder)
    if record.resolved is None or "report" not in record.digests:
        write_record(folder / "run.json", stored)
        return
    evidence = Evidence(
        {name: workspace.artifact(record, name).path for name in READABLE if name in record.digests}
    )
    workspace.scratch.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=workspace.scratch) as scratch:
        draw(evidence, record.resolved, Path(scratch))
        drawn = read_record(Path(scratch, "report_sections.json"), Drawn)
        page = Path(scratch, "report.html")
        page.write_bytes(render_page(record.without_files(), evidence, drawn, workspace.facts()).encode())
        digest = workspace.store.add(page)
    # The store holds both pages, so a crash between these two leaves a report that can be found.
    write_record(
        folder / "run.json", stored.model_copy(update={"digests": stored.digests | {"report": digest}})
    )
    workspace.store.link(digest, record.artifacts["report"])

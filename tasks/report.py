from pathlib import Path

from hedgerow.report.blocks import Drawn
from hedgerow.report.evidence import Evidence
from hedgerow.report.page import render_page
from hedgerow.schemas.handles import Artifact
from hedgerow.tasks.step import step
from hedgerow.workspace.run import Run, load


@step
def report(run: Run) -> Artifact:
    """Renders the run as one HTML file. Of the test rows it sees aggregates only."""
    record, resolved = run.record, run.record.resolved
    assert resolved is not None
    evidence = Evidence(record.artifacts)

    def write_sections(folder: Path) -> None:
        from hedgerow.report.draw import draw

        draw(evidence, resolved, folder)

    inputs = [{name: record.digests[name] for name in evidence.paths}, resolved]
    drawn = load(run.produce("report", inputs, write_sections)["report_sections"], Drawn)

    def write_page(folder: Path) -> None:
        page = render_page(record, evidence, drawn, run.workspace.records())
        (folder / "report.html").write_bytes(page.encode())

    return run.produce("report", None, write_page)["report"]

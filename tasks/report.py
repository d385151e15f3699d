from collections.abc import Callable, Iterable
from pathlib import Path

from hedgerow.report.blocks import Drawn
from hedgerow.report.evidence import Evidence
from hedgerow.report.page import render_page
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord
from hedgerow.tasks.step import step
from hedgerow.workspace.run import load
from hedgerow.workspace.step_scope import StepScope


@step()
def report(scope: StepScope, evidence: Evidence, history: Callable[[], Iterable[RunRecord]]) -> Artifact:
    """Renders the run as one HTML file. Of the test rows it sees aggregates only."""
    record, resolved = scope.facts, scope.facts.resolved
    assert resolved is not None

    def write_sections(folder: Path) -> None:
        from hedgerow.report.draw import draw

        draw(evidence, resolved, folder)

    inputs = [{name: record.digests[name] for name in evidence.paths}, resolved]
    drawn = load(scope.produce(inputs, write_sections)["report_sections"], Drawn)

    def write_page(folder: Path) -> None:
        page = render_page(record, evidence, drawn, history())
        (folder / "report.html").write_bytes(page.encode())

    return scope.produce(None, write_page)["report"]

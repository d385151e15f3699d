from pathlib import Path

from hedgerow.schemas.handles import Artifact
from hedgerow.tasks.step import step
from hedgerow.workspace.run import Run


@step
def report(run: Run) -> Artifact:
    """Renders the run as one HTML file, from summaries alone."""

    def write(folder: Path) -> None:
        from hedgerow.report.page import render_page

        (folder / "report.html").write_bytes(render_page(run.record).encode())

    return run.produce("report", None, write)["report"]

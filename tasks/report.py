"""The report's sections. The page around them shows the run's record, so the flow renders it."""

from collections.abc import Mapping

from hedgerow.report.evidence import Evidence
from hedgerow.schemas.handles import Artifact, Handle
from hedgerow.schemas.run import Resolved
from hedgerow.tasks.step import Result, step
from hedgerow.workspace.store import Out


class Reported(Result):
    sections: Artifact

    def told(self) -> str:
        return "Drew the report."


@step(sees_test_rows=True)
def report(out: Out, files: Mapping[str, Handle], resolved: Resolved) -> Reported:
    """Draws the run's tables and charts. Of the test rows it sees aggregates, and the last fit's model."""
    from hedgerow.report.draw import draw

    evidence = Evidence({name: file.path for name, file in files.items()})
    return Reported(sections=out.record("report_sections", draw(evidence, resolved)))

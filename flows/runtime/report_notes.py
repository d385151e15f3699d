"""A run leaves a note in HEDGEROW_HOME that names its workspace, so that no address holds a path."""

import os
from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.home import home_path

ROUTE = "/hedgerow/reports/{flow_run}/{run}"
"""Under the API, where any other Prefect server answers 404."""
LIVE = "live"
"""In place of a run, the monitoring page."""


def leave_note(workspace: Path, flow_run: str, run: str) -> str | None:
    """Gives the report's address on hedgerow's own server."""
    try:
        note = note_of(flow_run, run)
        note.parent.mkdir(exist_ok=True)
        note.write_bytes(os.fsencode(workspace))
    except (OSError, HedgerowError):  # There is no HEDGEROW_HOME, so the server is not hedgerow's.
        return None
    return "/api" + ROUTE.format(flow_run=flow_run, run=run)


def note_of(flow_run: str, run: str) -> Path:
    return home_path() / "reports" / f"{flow_run}-{run}"

"""Opens runs' reports from the UI of hedgerow's own server."""

import base64
import hmac
import os
from pathlib import Path

import httpx
from prefect.client.orchestration import get_client
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime.report_notes import LIVE, ROUTE, leave_note, note_of
from hedgerow.schemas.monitoring import MONITORING_PAGE
from hedgerow.workspace.workspace import Workspace

_HEADERS = {
    # The page shares its origin with an API that runs code, so it may run none.
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def report_link(workspace: Workspace, flow_run: str, run: str) -> str | None:
    """The report's address on the server that this run reports to, if that server can open it."""
    if link := leave_note(workspace.root, flow_run, run):
        try:
            with get_client(sync_client=True) as client:
                client.request("HEAD", link.removeprefix("/api"))  # type: ignore[arg-type]
        except httpx.HTTPError:
            note_of(flow_run, run).unlink()
            return None
    return link


def with_reports(prefect: ASGIApp, password: str | None) -> ASGIApp:
    """The reports' route, and Prefect's app for all else."""

    def report(request: Request) -> Response:
        if password and not _knows(request, password):
            asking = {"www-authenticate": 'Basic realm="hedgerow", charset="UTF-8"'}
            return PlainTextResponse("This needs the server's user and password.", 401, asking)
        run = f"{request.path_params['run']:04d}" if "run" in request.path_params else LIVE
        response = _report(str(request.path_params["flow_run"]), run)
        response.headers.update(_HEADERS)
        return response

    routes = [
        Route("/api" + ROUTE.format(flow_run="{flow_run:uuid}", run=run), report)
        for run in ("{run:int}", LIVE)
    ]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        ours = (route for route in routes if route.matches(scope)[0] == Match.FULL)
        await next(ours, prefect)(scope, receive, send)

    return app


def _knows(request: Request, password: str) -> bool:
    expected = b"Basic " + base64.b64encode(password.encode())
    return hmac.compare_digest(request.headers.get("authorization", "").encode("latin-1"), expected)


def _report(flow_run: str, run: str) -> Response:
    try:
        root = Path(os.fsdecode(note_of(flow_run, run).read_bytes()))
    except OSError:
        return PlainTextResponse("This server knows no such report.", 404)
    try:
        workspace = Workspace(root)
        if run == LIVE:
            page = workspace.files.get(MONITORING_PAGE)
            gone = f"The monitoring page is no longer in {root}."
            return HTMLResponse(page.read_bytes()) if page else PlainTextResponse(gone, 410)
        if workspace.exists and run not in workspace.run_ids():
            return PlainTextResponse(f"Run {run} has been pruned, and its report with it.", 410)
        # A new workspace in the same place has other runs of the same numbers.
        if not workspace.exists or (record := workspace.record(run)).flow_run != flow_run:
            return PlainTextResponse(f"The workspace of run {run} is no longer at {root}.", 410)
        return HTMLResponse(
            workspace.artifact(workspace.finished_run(record.run), "report").path.read_bytes()
        )
    except (HedgerowError, OSError) as error:
        return PlainTextResponse(str(error), 410)

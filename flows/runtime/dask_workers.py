"""Checks that each Dask worker can do what a trial batch will ask of it."""

import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from distributed import Client

from hedgerow.errors import HedgerowError
from hedgerow.flows.runtime import settings
from hedgerow.flows.runtime.connection import API_URL, api_problem, send_pending, without_secrets

# Another version of any of these could change a trial's score, or fail to read its task.
MUST_MATCH = ("hedgerow", "lightgbm", "numba", "numpy", "pandas", "prefect", "scikit-learn")


def check_workers(client: Client, workspace: Path) -> None:
    versions = _versions()
    no_tracking = os.environ.get("DO_NOT_TRACK", "1")

    def installation_problem() -> str | None:
        # Nested, so that it is sent whole and runs where hedgerow is missing.
        os.environ.setdefault("DO_NOT_TRACK", no_tracking)
        for package, wanted in versions.items():
            try:
                found = version(package)
            except ModuleNotFoundError:
                found = "no version"
            if found != wanted:
                return f"has {found} of {package}, not {wanted}. Install that for {sys.executable}."
        return None

    _refuse(client.run(installation_problem))
    api = {name: value for name, value in settings.user_settings().items() if name.startswith("PREFECT_API_")}
    workspace.mkdir(parents=True, exist_ok=True)
    # A folder of the same name is not enough: the worker must see a file that was made just now.
    with tempfile.NamedTemporaryFile(dir=workspace, prefix=".dask-") as marker:
        _refuse(client.run(_access_problem, workspace.absolute() / Path(marker.name).name, api))


def _versions() -> dict[str, str]:
    return {package: version(package) for package in MUST_MATCH}


def _access_problem(marker: Path, api: dict[str, str]) -> str | None:
    if not (os.path.exists(marker) and os.access(marker.parent, os.W_OK)):
        return f"cannot see or write to the workspace {marker.parent}. Share it at the same path."
    send_pending()  # Its event stream may still lead to an earlier run's server.
    with settings.overridden(api):
        if problem := api_problem():
            return (
                f"finds that the Prefect API at {without_secrets(api[API_URL])} {problem}. "
                f"Set {API_URL} to a server that every worker can reach."
            )
    return None


def _refuse(problems: dict[str, str | None]) -> None:
    for worker, problem in sorted(problems.items()):
        if problem:
            raise HedgerowError(f"The Dask worker at {worker} {problem}")

"""What a run starts from: its spec and the remembered split, stored so that it can be replayed."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.errors import HedgerowError
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.handles import AllRows
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import SplitState
from hedgerow.text import redact
from hedgerow.workspace.restored import catch_up_split
from hedgerow.workspace.run import Run, load, save
from hedgerow.workspace.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


class Start(NamedTuple):
    state: SplitState | None
    """None for the first run of a generation."""
    memory: AllRows | None
    generation: int
    relied_on: Contract | None = None
    """Of the last run that was no mere trial. The source may lose the columns that it lacks."""

    @property
    def identity(self) -> object:
        return [self.state, self.generation]

    def read_memory(self) -> "pd.DataFrame":
        from hedgerow.holdout.memory import empty_memory
        from hedgerow.workspace.parquet import read_frame

        return empty_memory() if self.memory is None else read_frame(self.memory)


def record_start(run: Run, resplit: bool) -> Start:
    if not resplit:
        run.add_findings(catch_up_split(run.workspace))
    remembered = run.workspace.split.state()
    state = None if resplit else remembered
    generation = remembered.generation + resplit if remembered else 1
    if resplit and (latest := next((one.split for one in run.workspace.records() if one.split), None)):
        generation = max(generation, latest.generation + 1)  # The remembered split may be an older backup.

    def write(folder: Path) -> None:
        save(folder, spec=_without_secrets(run.spec))
        if state is not None:
            save(folder, start_state=state)
            shutil.copyfile(run.workspace.split.memory(state), folder / "start_memory.parquet")

    memory = run.produce("start", None, write).get("start_memory")
    return Start(state, AllRows.of(memory) if memory else None, generation, relied_on(run.workspace))


def relied_on(workspace: Workspace) -> Contract | None:
    for record in workspace.records():
        if record.test or record.awaits_sign_off or record.champion == record.run:
            with suppress(HedgerowError):  # The review tells of a damaged run.
                return load(workspace.artifact(record, "contract"), Contract)
    return None


def _without_secrets(spec: Spec) -> Spec:
    written = spec.model_dump()
    for section, key in (("data", "source"), ("search", "dask")):
        if isinstance(written[section][key], str):
            written[section][key] = redact(written[section][key])
    for table in written["data"]["related"].values():
        if isinstance(table["source"], str):
            table["source"] = redact(table["source"])
    if scoring := written["serve"]["predict"]:
        written["serve"]["predict"] = {key: redact(place) for key, place in scoring.items()}
    return Spec.model_validate(written)

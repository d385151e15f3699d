"""What a run starts from: its spec and the remembered split, stored so that it can be replayed."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.schemas.handles import AllRows
from hedgerow.schemas.spec import Spec
from hedgerow.schemas.split import SplitState
from hedgerow.tables.redact import redact
from hedgerow.workspace.run import Run, save

if TYPE_CHECKING:
    import pandas as pd


class Start(NamedTuple):
    state: SplitState | None
    """None for the first run of a generation."""
    memory: AllRows | None
    generation: int

    @property
    def identity(self) -> object:
        return [self.state, self.generation]

    def read_memory(self) -> "pd.DataFrame":
        from hedgerow.holdout.memory import empty_memory
        from hedgerow.workspace.parquet import read_frame

        return empty_memory() if self.memory is None else read_frame(self.memory)


def record_start(run: Run, resplit: bool) -> Start:
    remembered = run.workspace.split.state()
    state = None if resplit else remembered
    generation = remembered.generation + resplit if remembered else 1

    def write(folder: Path) -> None:
        save(folder, spec=_without_secrets(run.spec))
        if state is not None:
            save(folder, start_state=state)
            shutil.copyfile(run.workspace.split.memory(state), folder / "start_memory.parquet")

    memory = run.produce("start", None, write).get("start_memory")
    return Start(state, AllRows.of(memory) if memory else None, generation)


def _without_secrets(spec: Spec) -> Spec:
    written = spec.model_dump()
    for section, key in (("data", "source"), ("search", "dask")):
        if isinstance(written[section][key], str):
            written[section][key] = redact(written[section][key])
    if scoring := written["serve"]["predict"]:
        written["serve"]["predict"] = {key: redact(place) for key, place in scoring.items()}
    return Spec.model_validate(written)

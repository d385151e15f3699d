"""What a step may do with its run: write files and record facts. It leads to no other step's files."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hedgerow.schemas.findings import Finding
from hedgerow.schemas.handles import Artifact
from hedgerow.schemas.run import RunRecord
from hedgerow.workspace.run import Files, Run


class StepScope:
    def __init__(self, run: Run, step: str, sees_test_rows: bool) -> None:
        self._run, self._step, self._sees_test_rows = run, step, sees_test_rows

    @property
    def facts(self) -> RunRecord:
        """The record so far, without its files."""
        return self._run.record.without_files()

    def produce(self, inputs: object, write: Callable[[Path], None]) -> Files:
        """The files that `write` puts in a folder. Equal `inputs` give equal files; None promises nothing.

        The keys of the spec that this step reads count as inputs without being listed.
        """
        return self._guarded(self._run.produce(self._step, inputs, write))

    def produce_from_state(self, inputs: object, state: object, write: Callable[[Path], None]) -> Files:
        """For a step that also reads the remembered split, and gives the same again once that is updated."""
        return self._guarded(self._run.produce_from_state(self._step, inputs, state, write))

    def carry_over(self, state: object) -> None:
        self._run.carry_over(state)

    def release(self, files: Iterable[Artifact]) -> None:
        """Lets the steps that learn take these tables, which hold no value of a test row."""
        self._run.restricted -= {file.digest for file in files}

    def update(self, **fields: Any) -> None:
        self._run.update(**fields)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        self._run.add_findings(findings)

    def skip(self) -> None:
        self._run.states[self._step] = "skipped"

    def _guarded(self, files: Files) -> Files:
        if self._sees_test_rows:
            self._run.restricted |= {file.digest for file in files.values() if file.path.suffix == ".parquet"}
        return files

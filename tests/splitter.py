"""The steps up to the split, week after week, with the state kept in memory and no Prefect."""

from pathlib import Path

import numpy as np
import pandas as pd

from hedgerow.holdout.compatibility import refuse_new_settings
from hedgerow.holdout.copies import find_copies
from hedgerow.holdout.keys import admit
from hedgerow.holdout.memory import empty_memory
from hedgerow.holdout.split import Admitted, divide
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.validate import validate


def yes_no(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.choice(["yes", "no"], rows) for name in ("a", "b", "c", "outcome")})


class Splitter:
    def __init__(self, split=None, **data):
        self.written = {"data": {"target": "outcome", **data}, "split": split or {}}
        self.state, self.memory, self.runs = None, empty_memory(), 0

    def __call__(self, table):
        """The table's valid rows, with their `_key`, `part` and `group`."""
        spec, before = Spec.model_validate(self.written), self.state
        if before:
            refuse_new_settings(spec, before)
        typed = validate(read_source(spec.data, Path(), table).frame, spec, before and before.contract)
        rows, summary, events = admit(typed, spec.data.max_quarantined, before, self.memory)
        copies, found = find_copies(
            rows, typed.contract, spec.split.copies, before and before.copies, self.memory
        )
        admitted = Admitted(rows, summary, typed.quarantine["_key"], copies, found.rule)
        self.runs += 1
        self.made = made = divide(admitted, spec, before, self.memory, 1, f"{self.runs:04d}")
        self.state, self.memory = made.state, made.memory
        said = (
            *summary.findings,
            *events.findings,
            *found.findings,
            *made.summary.findings,
            *made.events.findings,
        )
        self.findings = {finding.kind: finding.message for finding in said}
        self.crossing = {protection.name: protection.crossing for protection in made.summary.protections}
        assigned = made.assignments[["_key", "part", "group", "first_run"]]
        return table.iloc[rows["_row"] - 1].reset_index(drop=True).join(assigned)

"""The ledger: every run, every look at the test rows, and every change of split or champion."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from hedgerow.schemas.base import Record


class Look(Record):
    number: int
    run: str
    at: datetime
    model: str
    spec: str
    """A digest of the parts of the spec that shape the model."""
    inputs: str | None = None
    """A digest of the input columns' names. The first ledgers lack it."""
    rows: str
    """A digest of the test rows' values."""
    keys: str
    """The digest of the file that lists their keys."""


class Promotion(Record):
    run: str
    at: datetime
    by: Literal["review", "hand"]
    name: str | None = None
    """Who signed it off, as given to `promote --by`."""
    note: str | None = None

    @property
    def sentence(self) -> str:
        who = self.name or ("the review" if self.by == "review" else "hand")
        return f"By {who}, on {self.at:%Y-%m-%d}" + (f': "{self.note}".' if self.note else ".")


class Commit(Record):
    """One entry of a workspace's log. All that it says happens together, or not at all."""

    runs: dict[str, str] = Field(default_factory=dict)
    """The digest of each new or changed record, by its run's id."""
    split: str | None = None
    """The digest of the split's state from now on."""
    looks: tuple[Look, ...] = ()
    promotions: tuple[Promotion, ...] = ()
    pruned: tuple[str, ...] = ()
    token: str = ""
    """Random, so that a writer can tell its own entry from an equal one."""

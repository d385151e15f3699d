"""The ledger: every look at the test rows, and every change of champion."""

from datetime import datetime
from typing import Literal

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


class LedgerBook(Record):
    looks: tuple[Look, ...] = ()
    promotions: tuple[Promotion, ...] = ()
    """The last one names the champion."""

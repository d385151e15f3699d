"""A column that `init` and `check` offer for a key of the spec."""

from hedgerow.schemas.base import Record


class Proposal(Record):
    key: str
    column: str
    why: str
    """Follows the column's name, as in "differs in every row"."""

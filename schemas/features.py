"""What a run says about the columns that its spec makes."""

from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding


class FeaturesSummary(Record):
    test_content: str
    """A digest of the test rows' related features. With other history they are other rows to the ledger."""
    findings: tuple[Finding, ...]

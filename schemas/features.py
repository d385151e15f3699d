"""Records of the columns that a spec makes."""

from hedgerow.schemas.base import Record
from hedgerow.schemas.data_spec import DataSpec, RelatedSpec
from hedgerow.schemas.findings import Finding


def as_data(table: RelatedSpec) -> DataSpec:
    """For the readers, which find the header by a column that must be there."""
    return DataSpec(source=table.source, target=next(iter(table.key.values())), read=table.read)


class FeaturesSummary(Record):
    test_content: str
    """A digest of the test rows' related features. With other history they are other rows to the ledger."""
    findings: tuple[Finding, ...]

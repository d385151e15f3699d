"""Records of the columns that a spec makes."""

from hedgerow.schemas.data_spec import DataSpec, RelatedSpec


def as_data(table: RelatedSpec) -> DataSpec:
    """For the readers, which find the header by a column that must be there."""
    return DataSpec(source=table.source, target=next(iter(table.key.values())), read=table.read)


def as_read(data: DataSpec) -> DataSpec:
    """The same for the main table, whose source lacks a target that is made from events."""
    return DataSpec(source=data.source, target=(data.outcome and data.as_of) or data.target, read=data.read)

"""The shapes of the spec, the table contract and the artifacts."""

"""From a source to a snapshot of its cells, as they are written."""

"""One module for each section of the report: summaries in, blocks out."""

"""Which rows are held out, and the memory that keeps them so."""

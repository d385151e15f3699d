"""From cells to typed columns, and each column's contract."""

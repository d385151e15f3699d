"""Reading sources, typing their columns and applying the contract."""

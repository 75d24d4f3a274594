"""Low-rank models of finitely many states, with tabular or linear values."""

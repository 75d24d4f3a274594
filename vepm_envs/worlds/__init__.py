"""One module per world, holding its rules."""

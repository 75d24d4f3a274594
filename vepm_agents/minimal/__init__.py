"""`MinimalAgent`: keep the features that matter, model them, and explore and plan in the model."""

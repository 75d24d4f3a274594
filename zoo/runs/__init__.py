"""Runs: their folders, training, scoring and workers. They return data and print no tables."""

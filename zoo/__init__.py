"""Recipes, runs, sweeps and experiments, and the commands that drive them."""

lazy from zoo.runs.folder import load_run  # --help need not wait for Gymnasium

__all__ = ["load_run"]

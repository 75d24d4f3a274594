"""Recipes, runs, sweeps and experiments, and the commands that drive them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.run import load_run

__all__ = ["load_run"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command's --help need not wait for Gymnasium.
    if name != "load_run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from zoo.run import load_run

    return load_run

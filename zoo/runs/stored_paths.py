"""Keeping an env away from the paths in a run's config, such as a Monitor's `filename`."""

from collections.abc import Collection
from typing import Any

import gymnasium as gym

from vepm_agents.storage.paths import diverted, is_path
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import is_library


def without_stored_paths(
    config: RunConfig, in_env_kwargs: bool = True, given: Collection[str] = ()
) -> RunConfig:
    """Replace the wrappers' paths, and those of the env's arguments that are not `given` anew.

    The libraries' own envs only read theirs, and keep them.
    """
    wrappers = [{name: diverted(own) for name, own in each.items()} for each in config.env_wrapper]
    changes: dict[str, Any] = {"env_wrapper": wrappers}
    entry = getattr(gym.registry.get(config.env), "entry_point", None)
    if in_env_kwargs and not (isinstance(entry, str) and is_library(entry.partition(":")[0])):
        kept = {name: value for name, value in config.env_kwargs.items() if name not in given}
        changes["env_kwargs"] = diverted(kept)
    return config.model_copy(update=changes)


def agents_paths(config: RunConfig) -> dict[str, Any]:
    """Replacements for those hyperparameters that hold paths."""
    return diverted({name: x for name, x in config.hyperparams.items() if is_path(x, name)})

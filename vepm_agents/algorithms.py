"""The algorithms that saved files and recipes may name, and `load`.

A name is one of `ALGORITHMS`, or `module:Class` for any subclass of Stable-Baselines3's
`BaseAlgorithm`. Such a module must have been imported: a file never chooses what is.
"""

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

lazy import torch
lazy from stable_baselines3.common.base_class import BaseAlgorithm

from vepm_agents.class_names import imported_class, module_of
from vepm_agents.settings import Settings
from vepm_agents.storage.archive import File, blaming, read_saved
from vepm_envs.choices import unknown_choice
from vepm_envs.errors import InputError
lazy from vepm_agents.base.storable import StorableAgent
lazy from vepm_agents.baselines.data_arguments import classes_named
lazy from vepm_agents.baselines.subclasses import storable_subclass
lazy from vepm_agents.offline.plan import Plan

# Name: (its settings, its class). Settings live apart so that checking them needs no torch.
ALGORITHMS = {
    "minimal": ("minimal.settings:MinimalSettings", "minimal.agent:MinimalAgent"),
    "tree_search": ("tree_search.settings:TreeSearchSettings", "tree_search.agent:TreeSearchAgent"),
    "qvi": ("qvi.settings:QValueIterationSettings", "qvi.agent:QValueIteration"),
    "ve": ("model_learning.settings:ModelLearnerSettings", "model_learning.agent:VEModelLearner"),
    "mle": ("model_learning.settings:MLESettings", "model_learning.agent:MLEModelLearner"),
    "a2c": ("baselines.settings:A2CSettings", "baselines.agents:A2C"),
    "ddpg": ("baselines.settings:DDPGSettings", "baselines.agents:DDPG"),
    "dqn": ("baselines.settings:DQNSettings", "baselines.agents:DQN"),
    "ppo": ("baselines.settings:PPOSettings", "baselines.agents:PPO"),
    "sac": ("baselines.settings:SACSettings", "baselines.agents:SAC"),
    "td3": ("baselines.settings:TD3Settings", "baselines.agents:TD3"),
}


def settings_class(algorithm: str) -> type[Settings]:
    """The hyperparameters that `algorithm` takes."""
    if algorithm in ALGORITHMS:
        return pkgutil.resolve_name(f"vepm_agents.{ALGORITHMS[algorithm][0]}")
    return agent_class(algorithm).settings_type


def agent_class(algorithm: str) -> type[StorableAgent]:
    """The class to build. For `module:Class` it is a subclass with our settings and files."""
    if algorithm in ALGORITHMS:
        return pkgutil.resolve_name(f"vepm_agents.{ALGORITHMS[algorithm][1]}")
    if ":" not in str(algorithm):
        raise InputError(f"{unknown_choice('algorithm', algorithm, ALGORITHMS)}; or module:Class")
    base: Any = BaseAlgorithm  # this imports Stable-Baselines3, whose classes may be named too
    kind: Any = imported_class(algorithm, base)
    return _storable(kind, algorithm)


@functools.cache
def _storable(kind: type, name: str) -> type[StorableAgent]:
    return storable_subclass(kind, name)


def modules_named(algorithm: object, hyperparams: Mapping[str, Any]) -> list[str]:
    """What must be imported to build this agent. Import them only where a user named them."""
    own = [algorithm] if isinstance(algorithm, str) and ":" in algorithm else []
    return list(dict.fromkeys(filter(None, map(module_of, own + classes_named(hyperparams)))))


def load(path: File, env: Any = None, device: torch.device | str = "auto", **options: Any) -> Any:
    """Open any saved agent or plan. Nothing in the file is run, and it imports nothing.

    Args:
        path: A file that `save` wrote; the `.zip` may be left out. Import the module of any class
            of your own first.
        env: Needed only to go on learning: an id, an env, a vector env or a `VecEnv`.
        device: `"auto"` is the CPU.
        **options: Hyperparameters that replace the saved ones; `policy`, where the agent had a
            custom policy class; and Stable-Baselines3's `custom_objects`, `print_system_info` and
            `force_reset=True`. In place of a stored path that is not passed again here, the agent
            gets a temporary copy.
    """
    saved = read_saved(path)
    with blaming(path):
        if saved["algorithm"] == "plan":
            return Plan.from_saved(saved, **options)
        return agent_class(saved["algorithm"]).from_saved(saved, env, device, **options)

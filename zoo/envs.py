"""Building the envs that a config names. A config never chooses what is imported."""

import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from vepm_agents.same_step import make_same_step_envs
from vepm_envs import wrappers
from vepm_envs.choices import check_choice
from zoo.config import RunConfig

_WRAPPERS = [name for name in wrappers.__all__ if name != "vector"]


def import_gym_packages(modules: Iterable[str]) -> None:
    for module in modules:
        if "" not in sys.path:  # `python -m` looks in the current folder, and `vepm` must too
            sys.path.append("")
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise ValueError(f"cannot import the gym package {module!r}: {error}") from error


def check_env_id(env_id: str) -> None:
    try:
        check_choice("env", env_id, gym.registry)
    except ValueError as error:
        raise ValueError(f"{error}; an env of your own needs --gym-packages") from None


def make_env(config: RunConfig, env_id: str | None = None, **env_kwargs: Any) -> gym.Env:
    """With the run's wrappers. Only the run's own env, `env_id=None`, gets its env arguments."""
    return _build(config, env_id, env_kwargs, gym.make, wrappers)


def make_vector_env(
    config: RunConfig, n_envs: int, env_id: str | None = None, **env_kwargs: Any
) -> VectorEnv:
    """`make_env`, for a vector env that resets in the same step."""

    def make(env_id: str, **arguments: Any) -> VectorEnv:
        return make_same_step_envs(env_id, n_envs, **arguments)

    return _build(config, env_id, env_kwargs, make, wrappers.vector)


def _build(
    config: RunConfig,
    env_id: str | None,
    env_kwargs: dict[str, Any],
    make: Callable[..., Any],
    wrapper_module: Any,
) -> Any:
    steps = [item for wrapper in config.env_wrapper for item in wrapper.items()]
    for name, _ in steps:
        check_choice("wrapper", name, _WRAPPERS)
    if env_id is None:
        env_id, env_kwargs = config.env, config.env_kwargs | env_kwargs
    else:  # tasks are env arguments, and would make the world other than its id says
        steps = [(name, arguments) for name, arguments in steps if name != "TaskSequence"]
    check_env_id(env_id)
    try:
        env = make(env_id, **env_kwargs)
        for name, arguments in steps:
            env = getattr(wrapper_module, name)(env, **arguments)
    except Exception as error:  # envs refuse bad arguments with every kind of exception
        raise ValueError(f"cannot make {env_id}: {type(error).__name__}: {error}") from error
    return env

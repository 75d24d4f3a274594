"""Building the envs that a config names. A config never chooses what is imported."""

import bisect
import functools
import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import VectorEnv

from vepm_agents.same_step import make_same_step_envs
from vepm_envs.arguments import check_flag
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
lazy from vepm_envs import wrappers

_Layers = list[tuple[str, dict[str, Any]]]


def import_gym_packages(modules: Iterable[str]) -> None:
    for module in modules:
        if "" not in sys.path:  # `python -m` looks in the current folder, and `vepm` must too
            sys.path.append("")
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise InputError(f"cannot import the gym package {module!r}: {error}") from error


def check_env_id(env_id: str) -> None:
    try:
        check_choice("env", env_id, gym.registry)
    except ValueError as error:
        raise InputError(f"{error}; an env of your own needs --gym-packages") from None


def make_env(config: RunConfig, env_id: str | None = None, **env_kwargs: Any) -> gym.Env:
    """With the run's wrappers. Only the run's own env, `env_id=None`, gets its env arguments."""
    return _build(gym.make, *_resolve(config, env_id, env_kwargs))


def make_vector_env(
    config: RunConfig, n_envs: int, env_id: str | None = None, **env_kwargs: Any
) -> VectorEnv:
    """`make_env`, for a vector env that resets in the same step."""
    make = functools.partial(make_same_step_envs, num_envs=n_envs)
    return _build(make, *_resolve(config, env_id, env_kwargs))


def make_bare_vector_env(env_id: str, n_envs: int, env_kwargs: dict[str, Any]) -> VectorEnv:
    """`make_vector_env` where there is no run, and so no wrappers."""
    return _build(functools.partial(make_same_step_envs, num_envs=n_envs), env_id, env_kwargs, [])


def at_step(config: RunConfig, step: int, given: Iterable[str] = ()) -> RunConfig:
    """`config` with any `TaskSequence` held at the task that is due after `step` env steps.

    The task does not set the env arguments that the caller has `given`.
    """

    def held(tasks: Any, steps_per_task: Any, cycle: bool = False) -> dict[str, Any]:
        lengths = (
            steps_per_task if isinstance(steps_per_task, list) else [steps_per_task] * len(tasks)
        )
        ends, calls = list(itertools.accumulate(lengths)), step // config.n_envs
        due = bisect.bisect(ends[:-1], calls % ends[-1] if cycle else calls)
        task = {name: value for name, value in tasks[due].items() if name not in given}
        return {"tasks": [task], "steps_per_task": 1}

    wrappers = [
        {name: held(**own) if name == "TaskSequence" else own for name, own in each.items()}  # type: ignore[arg-type]
        for each in config.env_wrapper
    ]
    return config.replace(env_wrapper=wrappers)


def _resolve(
    config: RunConfig, env_id: str | None, env_kwargs: dict[str, Any]
) -> tuple[str, dict[str, Any], _Layers]:
    layers = [item for wrapper in config.env_wrapper for item in wrapper.items()]
    if env_id is None:
        return config.env, config.env_kwargs | env_kwargs, layers
    # Tasks are env arguments, and would make the world other than its id says.
    return env_id, env_kwargs, [layer for layer in layers if layer[0] != "TaskSequence"]


def _build(
    make: Callable[..., Any], env_id: str, env_kwargs: dict[str, Any], layers: _Layers
) -> Any:
    check_env_id(env_id)
    for name, _ in layers:
        check_choice("wrapper", name, wrappers.vector.__all__)
    try:
        _check_switches(env_id, env_kwargs)
        env = make(env_id, **env_kwargs)
        forms = wrappers.vector if isinstance(env, VectorEnv) else wrappers
        for name, arguments in layers:
            env = getattr(forms, name)(env, **arguments)
    except Exception as error:  # envs refuse bad arguments with every kind of exception
        raise InputError(f"cannot make {env_id}: {type(error).__name__}: {error}") from error
    return env


def _check_switches(env_id: str, env_kwargs: dict[str, Any]) -> None:
    """In YAML 1.2 `no` and `off` are text, and most envs take any text for true."""
    creator: Any = gym.spec(env_id).entry_point
    words = {name: value for name, value in env_kwargs.items() if isinstance(value, str)}
    if not (words and creator):
        return
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    for name, parameter in inspect.signature(creator).parameters.items():
        if name in words and isinstance(parameter.default, bool):
            check_flag(name, words[name])

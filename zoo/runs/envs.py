"""Building the envs that a config names. A config never chooses what is imported."""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import VectorEnv

from vepm_agents.class_names import module_of
from vepm_agents.env_checks import checked
from vepm_agents.same_step import make_same_step_envs
from vepm_envs.arguments import check_flag, parameters_of
from vepm_envs.choices import check_choice, unknown_choice
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import find_class, raised_in_users_code
from zoo.recipes.imports import import_gym_packages as import_gym_packages
from zoo.runs.observations import stack_frames, without_text
from zoo.runs.stored_paths import without_stored_paths
lazy from vepm_envs import wrappers
lazy from vepm_envs.wrappers.schedule import task_at

type _Layers = list[tuple[str, dict[str, Any]]]


def check_env_id(env_id: str) -> None:
    if env_id.lower().startswith(("minigrid", "babyai")):
        importlib.import_module("minigrid")  # which registers its ids
    if env_id.startswith("MinAtar/") and env_id not in gym.registry and find_spec("minatar"):
        importlib.import_module("minatar.gym").register_envs()
    if env_id not in gym.registry:
        message = unknown_choice("env", env_id, gym.registry)
        raise InputError(f"{message}; an env of your own needs --gym-packages")


def make_env(config: RunConfig, env_id: str | None = None, **env_kwargs: Any) -> gym.Env:
    """With the run's wrappers. Only the run's own env, `env_id=None`, gets its env arguments."""
    return _make_env(*_resolve(config, env_id, env_kwargs), config.frame_stack)


def make_bare_env(env_id: str, env_kwargs: dict[str, Any]) -> gym.Env:
    """`make_env` where there is no run, and so no wrappers."""
    return _make_env(env_id, env_kwargs, [], 1)


def make_vector_env(
    config: RunConfig, n_envs: int, env_id: str | None = None, **env_kwargs: Any
) -> VectorEnv:
    """`make_env`, for a vector env that resets in the same step."""
    return _make_vector_env(n_envs, *_resolve(config, env_id, env_kwargs), config.frame_stack)


def make_bare_vector_env(env_id: str, n_envs: int, env_kwargs: dict[str, Any]) -> VectorEnv:
    """`make_vector_env` where there is no run, and so no wrappers."""
    return _make_vector_env(n_envs, env_id, env_kwargs, [], 1)


def for_evaluation(
    config: RunConfig, step: int, given: Iterable[str] = (), reopened: bool = True
) -> RunConfig:
    """`config` as its agent is scored after `step` env steps: with `eval_env_kwargs`, with any
    `TaskSequence` held at the task that is due, and writing over nothing that training wrote.

    The task does not set the env arguments that the caller has `given`.
    """
    given, fixed = {*given}, {*given, *config.eval_env_kwargs}

    def held(arguments: Any) -> dict[str, Any]:
        due = task_at(step // config.n_envs, **arguments)
        return {"tasks": [{k: v for k, v in due.items() if k not in fixed}], "steps_per_task": 1}

    layers = [
        {name: held(own) if name == "TaskSequence" else own for name, own in each.items()}
        for each in config.env_wrapper
    ]
    env_kwargs = config.env_kwargs | config.eval_env_kwargs
    config = config.replace(env_wrapper=layers, env_kwargs=env_kwargs)
    return without_stored_paths(config, reopened, given)


def _resolve(
    config: RunConfig, env_id: str | None, env_kwargs: dict[str, Any]
) -> tuple[str, dict[str, Any], _Layers]:
    layers = [item for wrapper in config.env_wrapper for item in wrapper.items()]
    if env_id is None:
        return config.env, config.env_kwargs | env_kwargs, layers
    # Tasks are env arguments, and would make the world other than its id says.
    return env_id, env_kwargs, [layer for layer in layers if layer[0] != "TaskSequence"]


def _make_env(
    env_id: str, env_kwargs: dict[str, Any], layers: _Layers, frame_stack: int
) -> gym.Env:
    with _making(env_id, env_kwargs, layers):
        env = gym.make(env_id, **env_kwargs)
        for wrap in _single_wrappers(layers, frame_stack):
            env = wrap(env)
    return checked(env)


def _make_vector_env(
    n_envs: int, env_id: str, env_kwargs: dict[str, Any], layers: _Layers, frame_stack: int
) -> VectorEnv:
    """vepm's wrappers go round the whole vector env, unless one for single envs comes after."""
    others = [place for place, (name, _) in enumerate(layers, 1) if module_of(name)]
    n_single = len(layers) if frame_stack > 1 else max(others, default=0)
    is_native = env_id.startswith("vepm/") and not n_single and frame_stack == 1
    with _making(env_id, env_kwargs, layers):
        each = [] if is_native else _single_wrappers(layers[:n_single], frame_stack)
        envs = make_same_step_envs(env_id, n_envs, wrappers=each, **env_kwargs)
        for name, arguments in layers[n_single:]:
            envs = _ours(wrappers.vector, name)(envs, **arguments)
    return checked(envs)


def _single_wrappers(layers: _Layers, frame_stack: int) -> list[Callable[[gym.Env], gym.Env]]:
    """Minigrid's wrappers need its mission, so that goes as late as it can."""
    chain: list[Callable[[gym.Env], gym.Env]] = []
    for name, arguments in layers:
        if module_of(name):
            chain.append(functools.partial(find_class(name, gym.Wrapper), **arguments))
        else:
            chain += [without_text, functools.partial(_ours(wrappers, name), **arguments)]
    stacking = [functools.partial(stack_frames, n=frame_stack)] if frame_stack > 1 else []
    return [*chain, without_text, *stacking]


def _ours(forms: Any, name: str) -> Any:
    if name not in wrappers.vector.__all__ and name in gym.wrappers.__all__:
        raise InputError(f"write the wrapper {name} with its module: gymnasium.wrappers.{name}")
    check_choice("wrapper", name, wrappers.vector.__all__)
    return getattr(forms, name)


@contextmanager
def _making(env_id: str, env_kwargs: dict[str, Any], layers: _Layers) -> Iterator[None]:
    """Libraries refuse bad arguments with every kind of exception; the user's code has bugs."""
    check_env_id(env_id)
    try:
        _check_switches(env_id, env_kwargs)
        yield
    except InputError as error:
        raise InputError(f"cannot make {env_id}: {error}") from error
    except Exception as error:
        is_refusal = env_kwargs or layers or isinstance(error, gym.error.Error | TypeError)
        if raised_in_users_code(error) or not is_refusal:
            raise
        raise InputError(f"cannot make {env_id}: {type(error).__name__}: {error}") from error


def _check_switches(env_id: str, env_kwargs: dict[str, Any]) -> None:
    """In YAML 1.2 `no` and `off` are text, and most envs take any text for true."""
    creator: Any = gym.spec(env_id).entry_point
    words = {name: value for name, value in env_kwargs.items() if isinstance(value, str)}
    if not (words and creator):
        return
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    for name, parameter in parameters_of(creator).items():
        if name in words and isinstance(parameter.default, bool):
            check_flag(name, words[name])

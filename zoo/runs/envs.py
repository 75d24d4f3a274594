"""Building the envs that a config names. A config never chooses what is imported."""

import functools
import importlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import VectorEnv

from vepm_agents.class_names import module_of
from vepm_agents.env_checks import checked
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.paths import diverted
from vepm_envs.arguments import check_flag, parameters_of
from vepm_envs.choices import check_choice, unknown_choice
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import find_class, raised_in_users_code
from zoo.runs.observations import stack_frames, without_text
from zoo.runs.stored_paths import guarded_env, texts_in, texts_of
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


def make_env(
    config: RunConfig, env_id: str | None = None, stored: Collection[str] = (), /, **env_kwargs: Any
) -> gym.Env:
    """With the run's wrappers. Only the run's own env, `env_id=None`, gets its env arguments.

    `stored` are the texts in `config` that came from a run's folder, and must not be written to.
    """
    return _built(_make_env, config, env_id, stored, env_kwargs)


def make_bare_env(env_id: str, env_kwargs: dict[str, Any]) -> gym.Env:
    """`make_env` where there is no run, and so no wrappers."""
    return _make_env(env_id, env_kwargs, [], 1)


def make_vector_env(
    config: RunConfig,
    n_envs: int,
    env_id: str | None = None,
    stored: Collection[str] = (),
    /,
    **env_kwargs: Any,
) -> VectorEnv:
    """`make_env`, for a vector env that resets in the same step."""
    return _built(functools.partial(_make_vector_env, n_envs), config, env_id, stored, env_kwargs)


def make_bare_vector_env(env_id: str, n_envs: int, env_kwargs: dict[str, Any]) -> VectorEnv:
    """`make_vector_env` where there is no run, and so no wrappers."""
    return _make_vector_env(n_envs, env_id, env_kwargs, [], 1)


def for_evaluation(config: RunConfig, step: int, given: Iterable[str] = ()) -> RunConfig:
    """`config` as its agent is scored after `step` env steps: with `eval_env_kwargs`, with any
    `TaskSequence` held at the task that is due, and with wrappers that spare what training wrote.

    The task does not set the env arguments that the caller has `given`.
    """
    fixed = {*given, *config.eval_env_kwargs}

    def held(arguments: Any) -> dict[str, Any]:
        due = task_at(step // config.n_envs, **arguments)
        return {"tasks": [{k: v for k, v in due.items() if k not in fixed}], "steps_per_task": 1}

    layers = [
        {name: held(own) if name == "TaskSequence" else own}
        for name, own in _layers(diverted(config.env_wrapper, texts_of(config)))
        # Its scale starts anew in each env, so such returns would mean nothing.
        if not _is_a(name, gym.wrappers.NormalizeReward)
    ]
    return config.replace(env_wrapper=layers, env_kwargs=config.env_kwargs | config.eval_env_kwargs)


def _layers(env_wrapper: list[dict[str, Any]]) -> _Layers:
    return [item for wrapper in env_wrapper for item in wrapper.items()]


def _is_a(name: str, kind: type) -> bool:
    return bool(module_of(name)) and issubclass(find_class(name, gym.Wrapper), kind)


def _built[Env](
    make: Callable[..., Env],
    config: RunConfig,
    env_id: str | None,
    stored: Collection[str],
    env_kwargs: dict[str, Any],
) -> Env:
    stored = set(stored).difference(texts_in(env_kwargs))
    layers = _layers(diverted(config.env_wrapper, stored))
    if env_id is None:
        env_kwargs = diverted(config.env_kwargs | env_kwargs, stored)
    else:  # Tasks are env arguments, and would make the world other than its id says.
        layers = [layer for layer in layers if layer[0] != "TaskSequence"]
    return guarded_env(
        stored, lambda: make(env_id or config.env, env_kwargs, layers, config.frame_stack)
    )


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
        if _is_a(name, gym.wrappers.NormalizeObservation):
            raise InputError(
                f"{name} learns statistics that no evaluation or saved model would have. Set "
                "normalize: true, or give fixed bounds to gymnasium.wrappers.RescaleObservation"
            )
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

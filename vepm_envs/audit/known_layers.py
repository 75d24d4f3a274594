"""The wrappers and envs whose code is known to follow the model of the env inside.

They go by name, so that none has to be imported.
"""

import functools
from collections.abc import Callable
from typing import Any

_COMMON = "gymnasium.wrappers.common."
_RENDERING, _VECTOR = "gymnasium.wrappers.rendering.", "gymnasium.wrappers.vector."

# A copy is played without these: they write files, open windows, or reset or change the world.
_LEFT_OUT = (
    "stable_baselines3.common.monitor.Monitor.",
    f"{_COMMON}Autoreset.",
    *(f"{_RENDERING}{name}." for name in ("HumanRendering", "RecordVideo", "RenderCollection")),
    *(f"{_VECTOR}rendering.{name}." for name in ("HumanRendering", "RecordVideo")),
    *(f"vepm_envs.wrappers.{form}.TaskSequence." for form in ("single", "vector")),
)
_KNOWN = (
    *_LEFT_OUT,
    "vepm_envs.",
    "gymnasium.envs.toy_text.",
    *(f"gymnasium.core.{name}." for name in ("Env", "Wrapper", "ObservationWrapper")),
    *(f"{_COMMON}{name}." for name in ("OrderEnforcing", "PassiveEnvChecker", "TimeLimit")),
    f"{_COMMON}RecordEpisodeStatistics.",
    f"{_VECTOR}common.RecordEpisodeStatistics.",
    "gymnasium.vector.async_vector_env.",
    "gymnasium.vector.sync_vector_env.",
    "gymnasium.vector.vector_env.VectorObservationWrapper.",
    "gymnasium.vector.vector_env.VectorWrapper.",
)


class _Watched(functools.partial[Any]):
    """A watcher, with the method that it calls as its first argument."""


def watch(env: Any, name: str, watcher: Callable[..., Any]) -> None:
    """Send calls of a method through `watcher(method, ...)`, which must not change the task."""
    setattr(env, name, _Watched(watcher, getattr(env, name)))


def is_known(layer: Any) -> bool:
    """By the code that it runs, so a subclass that changes neither method is known too."""
    methods = [getattr(layer, name) for name in ("step", "reset") if hasattr(layer, name)]
    return all(_name(method).startswith(_KNOWN) for method in methods)


def is_left_out(layer: Any) -> bool:
    return is_known(layer) and _name(layer.step).startswith(_LEFT_OUT)


def _name(method: Any) -> str:
    """From its code, as `functools.wraps` gives a replacement the name of what it replaces."""
    if isinstance(method, _Watched):
        return _name(method.args[0])
    if not hasattr(method, "__code__"):
        return ""
    return f"{method.__globals__.get('__name__')}.{method.__code__.co_qualname}"

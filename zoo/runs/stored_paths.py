"""Keeping a run's envs and agent from writing to a path in its config, such as a `filename`.

An argument that is plainly a path is replaced by a temporary copy (`storage.paths.diverted`).
Any other text is passed as it is, and a write to a path that holds it is refused.
"""

import functools
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import gymnasium as gym

from vepm_agents.algorithms import modules_named
from vepm_agents.class_names import module_of
from vepm_agents.storage.paths import scratch
from vepm_envs.audit.known_layers import watch
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import is_library

# Python's audit events that change a file, and how many of their first arguments are paths.
_WRITES = dict.fromkeys(["open", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"], 1)
_WRITES |= {"shutil.rmtree": 1, "sqlite3.connect": 1, "os.link": 2, "os.rename": 2, "os.symlink": 2}
_guard: ContextVar[tuple[Collection[str], Path | None]] = ContextVar("guard", default=((), None))


def texts_of(config: RunConfig) -> set[str]:
    """All text among the arguments of code that may write: any but the libraries' envs and ours."""
    layers = [item for each in config.env_wrapper for item in each.items()]
    arguments: list[Any] = [own for name, own in layers if module_of(name)]
    if _has_users_env(config):
        arguments += [config.env_kwargs, config.eval_env_kwargs, dict(layers).get("TaskSequence")]
    if modules_named(config.algorithm, config.hyperparams):
        arguments.append(config.hyperparams)
    return set(texts_in(arguments))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
    elif isinstance(value, str) and value:
        yield value


def guarded[Result](
    stored: Collection[str], call: Callable[..., Result], own_folder: Path | None = None
) -> Callable[..., Result]:
    """`call`, during which a write to a path that holds a `stored` text is refused."""

    def guarding(*args: Any, **kwargs: Any) -> Result:
        with _guard.set((stored, own_folder)):
            return call(*args, **kwargs)

    if stored:
        _listen_for_writes()
    return guarding if stored else call


def guarded_env[Env](stored: Collection[str], make: Callable[[], Env]) -> Env:
    env = guarded(stored, make)()
    for name in ("reset", "step", "render", "close") if stored else ():
        watch(env, name, guarded(stored, lambda method, *args, **kwargs: method(*args, **kwargs)))
    return env


def _has_users_env(config: RunConfig) -> bool:
    entry = getattr(gym.registry.get(config.env), "entry_point", None)
    return not (isinstance(entry, str) and is_library(entry.partition(":")[0]))


@functools.cache
def _listen_for_writes() -> None:
    scratch()  # made now, since making it is a write
    sys.addaudithook(_refuse_a_stored_path)


def _refuse_a_stored_path(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WRITES or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        return
    stored, own_folder = _guard.get()
    for argument in arguments[: _WRITES[event]] if stored else ():
        if isinstance(argument, int):  # a file that is open already
            continue
        given = os.fsdecode(argument)
        path = Path(given).resolve()
        free = [Path(folder).resolve() for folder in (scratch().name, own_folder) if folder]
        if any(map(path.is_relative_to, free)) or "__pycache__" in path.parts:
            continue
        for text in stored:
            if text in given.removeprefix(str(Path.cwd())) or given.startswith(text):
                raise InputError(
                    f"the run's argument {text!r} led to a write to {given}, and a stored path is "
                    f"never written to. Give it again by its flag; or in config.json write it as "
                    f"'./{text}', which gets a temporary copy"
                )

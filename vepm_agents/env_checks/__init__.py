"""The one check of what an env returns, for agents and for whatever else steps an env.

It is put on an env's own `reset` and `step`, for two reasons. A vector env rounds and broadcasts
what its copies return, so they must be checked inside it. And a further layer there would swallow
`set_attr`, and break Stable-Baselines3's pairing of two envs layer by layer.
"""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from vepm_agents.env_checks.infos import Info, add_info, success_in
from vepm_agents.env_checks.values import (
    Fault,
    as_flags,
    as_observation,
    as_reward,
    as_rewards,
    unpacked,
)
from vepm_envs.audit.known_layers import watch
from vepm_envs.errors import InputError, one_line
from vepm_envs.introspection import layers, observation_space_of_one

__all__ = ["borrowed", "checked", "name_of", "success_in"]

_BOOLS = (bool, np.bool_)
_STEP = "obs, reward, terminated, truncated, info"
# The check goes beneath these. They make no bad value, but would trip over one or pickle the check.
_BOOKKEEPERS = {"Monitor", "RecordEpisodeStatistics", "VecMonitor", "VecNormalize"}


def checked[Env](env: Env) -> Env:
    """`env` itself, which from now on raises an InputError in place of returning a bad value.

    It may be a single env, a Gymnasium vector env or a `VecEnv`. Nothing in its `info` matters.
    """
    given: Any = env
    base = given.unwrapped
    while _keeps_books(given):
        given = getattr(given, "env" if isinstance(given, gym.Env | VectorEnv) else "venv")
    if isinstance(given, gym.Env):
        for layer in layers(given):  # a wrapper may have been added since, to mend what it refused
            if check := vars(layer).get("_vepm_check"):
                check.is_on = layer is given
        _install(given, _SingleCheck, "step")
        return env
    copies = _inside(base)
    for copy in copies:
        checked(copy)
    if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
        vars(base)["_add_info"] = functools.partial(add_info, base.num_envs)
    if given is base and copies and getattr(base, "copy", True):
        return env  # it only stacks what has been checked
    if isinstance(given, VectorEnv):
        _install(given, _VectorCheck, "step")
    else:
        _install(given, _VecEnvCheck, "step_wait")
    return env


def borrowed(env: Any) -> Any:
    """`checked`, for an env that a user still holds: a single one is wrapped, and not changed."""
    is_single = isinstance(env, gym.Env) and not _keeps_books(env)
    return checked(gym.Wrapper(env) if is_single else env)


def name_of(env: Any) -> str:
    """The id of any kind of env, or else its class."""
    base = env.unwrapped
    if getattr(base, "spec", None) is not None:
        return base.spec.id
    if copies := _inside(base):
        return name_of(copies[0])
    with suppress(AttributeError, NotImplementedError):  # the copies may be in other processes
        return base.get_attr("spec")[0].id
    return type(base).__name__


def _keeps_books(env: Any) -> bool:
    return any(kind.__name__ in _BOOKKEEPERS for kind in type(env).__mro__)


def _inside(base: Any) -> list[Any]:
    """The envs that `base` steps, where they are in this process."""
    held = getattr(base, "envs", None)
    envs = held if isinstance(held, list | tuple) else [held]
    return [env for env in envs if isinstance(env, gym.Env | VectorEnv)]


class _Check:
    """Each method calls the env's own, and returns fresh arrays of the space's dtypes."""

    def __init__(self, env: Any) -> None:
        self._env, self._steps, self.is_on = env, 0, True
        self._space = observation_space_of_one(env)
        self._batch = () if isinstance(env, gym.Env) else (env.num_envs,)

    def reset(self, reset: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = reset(*args, **kwargs)
        self._space = observation_space_of_one(self._env)
        try:
            return self._after_reset(result) if self.is_on else result
        except Fault as fault:
            self._refuse(f"in its reset after step {self._steps}", fault)

    def step(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = step(*args, **kwargs)
        self._steps += 1
        try:
            return self._after_step(result) if self.is_on else result
        except Fault as fault:
            self._refuse(f"at its step {self._steps}", fault)

    def _after_reset(self, result: Any) -> Any:
        obs, info = unpacked(result, "obs, info")
        return as_observation(obs, self._space, self._batch), self._info(info)

    def _after_step(self, result: Any) -> Any:
        raise NotImplementedError

    def _info(self, info: Any) -> dict:
        return info if isinstance(info, dict) else {}

    def _refuse(self, when: str, fault: Fault) -> NoReturn:
        raise InputError(f"{name_of(self._env)} returned, {when}, {one_line(fault)}") from None


class _SingleCheck(_Check):
    def _after_step(self, result: Any) -> Any:
        obs, reward, terminated, truncated, info = unpacked(result, _STEP)
        reward = as_reward(reward)
        if not (isinstance(terminated, _BOOLS) and isinstance(truncated, _BOOLS)):
            terminated, truncated = (bool(as_flags(flag, ())) for flag in (terminated, truncated))
        return as_observation(obs, self._space, ()), reward, terminated, truncated, self._info(info)

    def _info(self, info: Any) -> dict:
        return Info(info if isinstance(info, Mapping) else {})


class _VectorCheck(_Check):
    def _after_step(self, result: Any) -> Any:
        obs, rewards, terminated, truncated, info = unpacked(result, _STEP)
        batch, info = self._batch, self._info(info)
        terminated, truncated = as_flags(terminated, batch), as_flags(truncated, batch)
        if isinstance(final := info.get("final_obs"), np.ndarray):
            final = final.compress(terminated | truncated, axis=0)
            if final.dtype == object:
                for last in final:
                    as_observation(last, self._space, ())
            else:
                as_observation(final, self._space, final.shape[:1])
        obs = as_observation(obs, self._space, batch)
        return obs, as_rewards(rewards, batch), terminated, truncated, info


class _VecEnvCheck(_Check):
    def _after_reset(self, result: Any) -> Any:
        return as_observation(result, self._space, self._batch)

    def _after_step(self, result: Any) -> Any:
        obs, rewards, dones, infos = unpacked(result, "obs, rewards, dones, infos")
        batch, dones = self._batch, as_flags(dones, self._batch)
        for i in np.flatnonzero(dones):
            if "terminal_observation" in infos[i]:
                last = as_observation(infos[i]["terminal_observation"], self._space, ())
                infos[i]["terminal_observation"] = last
        rewards = as_rewards(rewards, batch).astype(np.float32)
        return as_observation(obs, self._space, batch), rewards, dones, infos


def _install(env: Any, kind: type[_Check], step: str) -> None:
    if "_vepm_check" not in vars(env):
        env._vepm_check = check = kind(env)
        watch(env, "reset", check.reset)
        watch(env, step, check.step)

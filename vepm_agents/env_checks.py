"""The one check of what an env returns, for agents and for whatever else steps an env.

It is put on the env's own `reset` and `step`, and is no wrapper, for two reasons. A vector env
rounds and broadcasts what its copies return, so they must be checked inside it. And a further layer
there would swallow `set_attr`, and break Stable-Baselines3's pairing of two envs layer by layer.
"""

import functools
import numbers
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from vepm_envs.errors import InputError, one_line
from vepm_envs.introspection import layers, observation_space_of_one

_INTEGERS = (int, np.integer)
_LARGEST_REWARD = float(np.finfo(np.float32).max)
# The check goes beneath these. They make no bad values, but would trip over one or pickle the check.
_BOOKKEEPERS = {"Monitor", "RecordEpisodeStatistics", "VecMonitor", "VecNormalize"}


def checked[Env](env: Env) -> Env:
    """`env` itself, which from now on raises an InputError in place of returning a bad value.

    It may be a single env, a Gymnasium vector env or a `VecEnv`. Nothing in its `info` matters.
    """
    given: Any = env
    base = given.unwrapped
    while _BOOKKEEPERS & {kind.__name__ for kind in type(given).__mro__}:
        given = given.env if isinstance(given, gym.Env | VectorEnv) else given.venv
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
        vars(base)["_add_info"] = functools.partial(_add_info, base.num_envs)
    if given is base and copies and getattr(base, "copy", True):
        return env  # it only stacks what has been checked
    if isinstance(given, VectorEnv):
        _install(given, _VectorCheck, "step")
    else:
        _install(given, _VecEnvCheck, "step_wait")
    return env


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


def _inside(base: Any) -> list[Any]:
    """The envs that `base` steps, where they are in this process."""
    held = getattr(base, "envs", None)
    envs = held if isinstance(held, list | tuple) else [held]
    return [env for env in envs if isinstance(env, gym.Env | VectorEnv)]


def success_in(info: Mapping[Any, Any]) -> bool | None:
    """Whether an episode's last `info` reports a success; None where it does not say."""
    told = info.get("is_success")
    if isinstance(told, np.ndarray) and told.size == 1:
        told = told.item()
    return bool(told) if isinstance(told, numbers.Real | np.bool_) and told == told else None


class _Fault(Exception):
    """What was returned, and what is wrong with it."""


class _Info(dict):
    """A single env's info. `DummyVecEnv` copies it deeply, which not every value allows."""

    def __deepcopy__(self, memo: object) -> dict:
        return dict(self)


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
        except _Fault as fault:
            self._refuse(f"in its reset after step {self._steps}", fault)

    def step(self, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = step(*args, **kwargs)
        self._steps += 1
        try:
            return self._after_step(result) if self.is_on else result
        except _Fault as fault:
            self._refuse(f"at its step {self._steps}", fault)

    def _after_reset(self, result: Any) -> Any:
        obs, info = _unpacked(result, "obs, info")
        return _observation(obs, self._space, self._batch), self._info(info)

    def _after_step(self, result: Any) -> Any:
        raise NotImplementedError

    def _info(self, info: Any) -> dict:
        return info if isinstance(info, dict) else {}

    def _refuse(self, when: str, fault: _Fault) -> NoReturn:
        raise InputError(f"{name_of(self._env)} returned, {when}, {one_line(fault)}") from None


class _SingleCheck(_Check):
    def _after_step(self, result: Any) -> Any:
        obs, reward, terminated, truncated, info = _unpacked(result, _STEP)
        if type(reward) is not float or not abs(reward) <= _LARGEST_REWARD:
            reward = float(_rewards(reward, ()))
        if type(terminated) is not bool or type(truncated) is not bool:
            terminated, truncated = (bool(_flags(flag, ())) for flag in (terminated, truncated))
        return _observation(obs, self._space, ()), reward, terminated, truncated, self._info(info)

    def _info(self, info: Any) -> dict:
        return _Info(info if isinstance(info, Mapping) else {})


class _VectorCheck(_Check):
    def _after_step(self, result: Any) -> Any:
        obs, rewards, terminated, truncated, info = _unpacked(result, _STEP)
        batch, info = self._batch, self._info(info)
        terminated, truncated = _flags(terminated, batch), _flags(truncated, batch)
        if isinstance(final := info.get("final_obs"), np.ndarray):
            final = final[terminated | truncated]
            if final.dtype == object:
                for last in final:
                    _observation(last, self._space, ())
            else:
                _observation(final, self._space, final.shape[:1])
        obs = _observation(obs, self._space, batch)
        return obs, _rewards(rewards, batch), terminated, truncated, info


class _VecEnvCheck(_Check):
    def _after_reset(self, result: Any) -> Any:
        return _observation(result, self._space, self._batch)

    def _after_step(self, result: Any) -> Any:
        obs, rewards, dones, infos = _unpacked(result, "obs, rewards, dones, infos")
        batch, dones = self._batch, _flags(dones, self._batch)
        for i in np.flatnonzero(dones):
            if "terminal_observation" in infos[i]:
                last = _observation(infos[i]["terminal_observation"], self._space, ())
                infos[i]["terminal_observation"] = last
        rewards = _rewards(rewards, batch).astype(np.float32)
        return _observation(obs, self._space, batch), rewards, dones, infos


_STEP = "obs, reward, terminated, truncated, info"


def _install(env: Any, kind: type[_Check], step: str) -> None:
    if "_vepm_check" not in vars(env):
        env._vepm_check = check = kind(env)
        env.reset = functools.partial(check.reset, env.reset)
        setattr(env, step, functools.partial(check.step, getattr(env, step)))


def _unpacked(result: Any, names: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != names.count(",") + 1:
        raise _Fault(f"{_shown(result)} in place of ({names})")
    return result


def _numbers(value: Any, what: str, shape: tuple[int, ...] | None) -> np.ndarray:
    try:
        array = np.asarray(value)
    except TypeError, ValueError, RuntimeError:  # ragged lists, tensors that need a gradient
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise _Fault(f"the {what} {_shown(value)}, which is not numeric")
    if array.shape != shape:
        wanted = f"not {shape}" if shape else "not a single number"
        raise _Fault(f"the {what} {_shown(value)}, of shape {array.shape} and {wanted}")
    return array


def _rewards(value: Any, batch: tuple[int, ...]) -> np.ndarray:
    rewards = _numbers(value, "reward", batch).astype(np.float64)
    if not np.abs(rewards).max() <= _LARGEST_REWARD:
        bad = rewards[~(np.abs(rewards) <= _LARGEST_REWARD)][0]
        raise _Fault(f"the reward {bad}: a NaN, an infinity or a number beyond float32")
    return rewards


def _flags(value: Any, batch: tuple[int, ...]) -> np.ndarray:
    return _numbers(value, "end-of-episode flag", batch).astype(bool)


def _observation(value: Any, space: spaces.Space, batch: tuple[int, ...]) -> Any:
    """Bounds are checked only where a value outside them could not be coded. Many envs overstep a
    Box harmlessly."""
    if type(space) is spaces.Discrete and not batch and isinstance(value, _INTEGERS):
        if 0 <= int(value) - int(space.start) < int(space.n):
            return value
    elif type(space) is spaces.Box:
        array = _numbers(value, "observation", batch + space.shape)
        if array.dtype == space.dtype and array.dtype.kind != "f":
            return array.copy()
        if array.dtype == space.dtype:
            cast = array.copy()
        else:
            with np.errstate(all="ignore"):
                cast = array.astype(space.dtype)
        good = np.isfinite(cast) if cast.dtype.kind == "f" else cast == array
        if not good.all():
            raise _Fault(
                f"an observation with {_first(array, ~good)}, which is no finite {cast.dtype}"
            )
        return cast
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return _codes(value, space, batch)
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not value.keys() >= space.keys():
            raise _Fault(f"the observation {_shown(value)}, not a dict with the keys {list(space)}")
        return {key: _observation(value[key], part, batch) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(space):
            raise _Fault(f"the observation {_shown(value)}, not a tuple of {len(space)}")
        return tuple(_observation(*pair, batch) for pair in zip(value, space, strict=True))
    return value  # text and the like, which a wrapper further out may yet drop


def _codes(value: Any, space: Any, batch: tuple[int, ...]) -> Any:
    array = _numbers(value, "observation", batch + space.shape)
    if isinstance(space, spaces.MultiBinary):
        outside = (array != 0) & (array != 1)
    elif array.dtype.kind == "f":
        raise _Fault(f"the observation {_shown(value)}: floats, where {_shown(space)} has integers")
    else:
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        outside = np.subtract(array, space.start, dtype=np.int64).view(np.uint64) >= sizes
    if outside.any():
        raise _Fault(f"an observation with {_first(array, outside)}, outside {_shown(space)}")
    return array.astype(space.dtype)[()]


def _first(array: np.ndarray, bad: np.ndarray) -> str:
    place = np.argwhere(bad)[0].tolist()
    return f"{array[*place]} at {place}" if place else f"the value {array}"


def _shown(value: object) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 80 else f"{text[:77]}..."


def _add_info(n_envs: int, batch: dict[Any, Any], info: dict[Any, Any], i: int) -> dict[Any, Any]:
    """In place of Gymnasium's, which needs each key to keep the type and shape that it first had.

    Values go in arrays of objects, and `_key` marks the envs that have `key`.
    """
    is_ending = type(info) is dict and info.keys() == {"final_obs", "final_info"}
    for key, value in info.items():
        if key == "is_success":
            if (value := success_in(info)) is None:
                continue
        elif not is_ending and (key in ("final_obs", "final_info") or str(key).startswith("_")):
            continue
        if key not in batch:
            batch[key] = {} if key == "final_info" else np.full(n_envs, None)
            batch[f"_{key}"] = np.zeros(n_envs, bool)
        if key == "final_info":
            _add_info(n_envs, batch[key], value, i)
        else:
            batch[key][i] = value
        batch[f"_{key}"][i] = True
    return batch

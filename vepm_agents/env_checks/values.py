"""Checking the values that an env returns. `batch` is () for one env, and (n,) for n."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from gymnasium import spaces

_INTEGERS = (int, np.integer)
_CODED = (spaces.MultiDiscrete, spaces.Discrete, spaces.MultiBinary)
_REALS = (float, *_INTEGERS, np.floating)
_LARGEST_REWARD, _LARGEST_CODE = float(np.finfo(np.float32).max), np.float64(2**63)


class Fault(Exception):
    """What was returned, and what is wrong with it."""


def unpacked(result: Any, names: str) -> Any:
    if not isinstance(result, (tuple, list)) or len(result) != names.count(",") + 1:
        raise Fault(f"{_shown(result)} in place of ({names})")
    return result


def _numbers(value: Any, what: str, shape: tuple[int, ...]) -> np.ndarray:
    """What can be read in only one way is taken: objects that are numbers, and axes of length 1."""
    try:
        array = np.asarray(value)
        if array.dtype.hasobject and all(isinstance(x, Number | np.bool_) for x in array.flat):
            array = array.astype(float)
    except TypeError, ValueError, RuntimeError:  # ragged lists, tensors that need a gradient
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise Fault(f"the {what} {_shown(value)}, which is not numeric")
    if array.shape == shape:
        return array
    if what != "reward" and array.squeeze().shape == tuple(n for n in shape if n != 1):
        return array.reshape(shape)
    wanted = f"not {shape}" if shape else "not a single number"
    raise Fault(f"the {what} {_shown(value)}, of shape {array.shape} and {wanted}")


def as_reward(value: Any) -> float:
    if isinstance(value, _REALS) and abs(number := float(value)) <= _LARGEST_REWARD:
        return number
    return float(as_rewards(value, ()))


def as_rewards(value: Any, batch: tuple[int, ...]) -> np.ndarray:
    rewards = _numbers(value, "reward", batch).astype(np.float64)
    if np.count_nonzero(good := np.abs(rewards) <= _LARGEST_REWARD) < good.size:
        bad = rewards[~good][0]
        raise Fault(f"the reward {bad}: a NaN, an infinity or a number beyond float32")
    return rewards


def as_flags(value: Any, batch: tuple[int, ...]) -> np.ndarray:
    if type(value) is np.ndarray and value.dtype.kind == "b" and value.shape == batch:
        return value
    value = False if value is None else value  # from a function that returns only when it ends
    return _numbers(value, "end-of-episode flag", batch).astype(bool)


def as_observation(value: Any, space: spaces.Space, batch: tuple[int, ...]) -> Any:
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
        if np.count_nonzero(good) < good.size:
            raise Fault(
                f"an observation with {_first(array, ~good)}, which is no finite {cast.dtype}"
            )
        return cast
    if type(space) in _CODED:
        return _codes(value, space, batch)
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not value.keys() >= space.keys():
            raise Fault(f"the observation {_shown(value)}, not a dict with the keys {list(space)}")
        return {key: as_observation(value[key], part, batch) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(space):
            raise Fault(f"the observation {_shown(value)}, not a tuple of {len(space)}")
        return tuple(as_observation(*pair, batch) for pair in zip(value, space, strict=True))
    return value  # text and the like, which a wrapper further out may yet drop


def _codes(value: Any, space: Any, batch: tuple[int, ...]) -> Any:
    array = _numbers(value, "observation", batch + space.shape)
    if type(space) is spaces.MultiBinary:
        outside = (array != 0) & (array != 1)
    elif array.dtype.kind == "f" and not _are_whole(array):
        raise Fault(
            f"the observation {_shown(value)}: floats that are not whole, for {_shown(space)}"
        )
    else:
        sizes = space.n if type(space) is spaces.Discrete else space.nvec
        offsets = array.astype(np.int64, copy=False)
        if np.count_nonzero(space.start):
            offsets = offsets - space.start
        outside = offsets.view(np.uint64) >= sizes  # below the start, they wrap round
    if np.count_nonzero(outside):
        raise Fault(f"an observation with {_first(array, outside)}, outside {_shown(space)}")
    return array.astype(space.dtype)[()]


def _are_whole(array: np.ndarray) -> bool:
    return bool(np.all((abs(array) < _LARGEST_CODE) & (array == array.round())))


def _first(array: np.ndarray, bad: np.ndarray) -> str:
    place = np.argwhere(bad)[0].tolist()
    return f"{array[*place]} at {place}" if place else f"the value {array}"


def _shown(value: object) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 80 else f"{text[:77]}..."

"""Any observation as one row of numbers, its entries, and the names that they go by."""

import functools
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from vepm_envs import introspection
from vepm_envs.errors import InputError

Path = tuple[str | int, ...]
_NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


class Part(NamedTuple):
    """An array in an observation. `path` holds the keys that lead to it in a Dict or a Tuple."""

    path: Path
    shape: tuple[int, ...]

    @property
    def key(self) -> str:
        return ".".join(map(str, self.path))

    def indexed_names(self) -> list[str]:
        if self.path and math.prod(self.shape) == 1:
            return [self.key]
        return [f"{self.key}{list(index)}" for index in np.ndindex(self.shape)]


@dataclass(frozen=True)
class Layout:
    """Where the F entries lie in an observation: part after part, each row-major."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> Self:
        """Parts that hold no numbers, such as a mission in words, are left out."""
        parts = tuple(Part(path, leaf.shape) for path, leaf in numeric_leaves(space))
        if not parts:
            raise InputError(f"a {type(space).__name__} observation holds no array of numbers")
        return cls(parts)

    @classmethod
    def of_array(cls, shape: tuple[int, ...]) -> Self:
        return cls((Part((), shape),))

    @functools.cached_property
    def size(self) -> int:
        return sum(math.prod(part.shape) for part in self.parts)

    @property
    def is_array(self) -> bool:
        return not self.parts[0].path

    def names(self) -> list[str]:
        """`key` or `key[2, 5]` in a Dict, and otherwise `feature_0` and so on."""
        if self.is_array or isinstance(self.parts[0].path[0], int):
            return [f"feature_{index}" for index in range(self.size)]
        return [name for part in self.parts for name in part.indexed_names()]

    def flatten(self, obs: Any) -> tuple[np.ndarray, bool]:
        """One observation or a batch as (B, F), and whether it was a batch. Rows of F pass too."""
        is_records = getattr(getattr(obs, "dtype", None), "names", None)
        if self.is_array:
            return _as_rows(np.asarray(obs), self.parts[0].shape, "an observation")
        if not (is_records or isinstance(obs, Mapping | tuple)):
            return _as_rows(np.asarray(obs), (self.size,), "a flat observation")
        pieces = []
        for part in self.parts:
            try:
                array = np.asarray(functools.reduce(operator.getitem, part.path, obs))
            except LookupError, TypeError, ValueError:
                raise InputError(f"the observation has no part {part.key!r}") from None
            pieces.append(_as_rows(array, part.shape, f"the part {part.key!r}"))
        if len({len(rows) for rows, _ in pieces}) > 1:
            raise InputError("the parts of the observation have different batch sizes")
        return np.concatenate([rows for rows, _ in pieces], axis=1), pieces[0][1]


def leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


def numeric_leaves(space: spaces.Space[Any]) -> list[tuple[Path, Any]]:
    return [(path, leaf) for path, leaf in leaves(space) if isinstance(leaf, _NUMERIC)]


def entry_bounds(space: spaces.Space[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each entry, both (F,) floats."""
    lows, highs = zip(*(_bounds(leaf) for _, leaf in numeric_leaves(space)), strict=True)
    return np.concatenate(lows, None, dtype=float), np.concatenate(highs, None, dtype=float)


def entry_spaces(space: spaces.Space[Any]) -> list[Any]:
    """For each entry, the space of the array that holds it."""
    return [leaf for _, leaf in numeric_leaves(space) for _ in range(math.prod(leaf.shape))]


def observed_names(env: introspection.AnyEnv) -> list[str]:
    """A name for each entry of the observation: the env's own, where it has them.

    Those of a discrete observation come from `own_features()`, and any others from `own_names()`.
    """
    space = introspection.observation_space_of_one(env)
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return given_names(env) or Layout.of(space).names()
    names = list(introspection.features(env))
    return ["state"] if isinstance(space, spaces.Discrete) and len(names) > 1 else names


def given_names(env: introspection.AnyEnv) -> list[str] | None:
    """What `own_names()` lists, unless a wrapper has changed the observation's shape since."""
    space = introspection.observation_space_of_one(env)
    for layer in introspection.layers(env):
        if introspection.observation_space_of_one(layer).shape != space.shape:
            break
        if hasattr(layer, "own_names"):
            names, size = list(layer.own_names()), Layout.of(space).size
            if len(set(names)) != size or len(names) != size:
                raise InputError(f"own_names() of {layer} must list {size} different names")
            return names
    return None


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return space.start, space.start + sizes - 1


def _as_rows(array: np.ndarray, shape: tuple[int, ...], what: str) -> tuple[np.ndarray, bool]:
    size = math.prod(shape)
    if array.shape == shape or (size == 1 and array.ndim == 0):
        return array.reshape(1, size), False
    if array.shape[1:] in (shape, (size,)) or (size == 1 and array.ndim == 1):
        return array.reshape(len(array), size), True
    raise InputError(f"{what} must have shape {shape}, or be a batch of such, not {array.shape}")

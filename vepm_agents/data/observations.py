"""The `obs` and `next_obs` of a log, from arrays, dicts of arrays or tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
lazy import pandas as pd

from vepm_agents.data.coder import Coder
from vepm_agents.data.features import (
    FEW_VALUES,
    Kinds,
    checked_names,
    feature_of_numbers,
    features_of_space,
)
from vepm_agents.data.logged_arrays import as_array, check_log_size, checked_within, require
from vepm_envs.entries import Layout, Part, entry_spaces, leaves, numeric_leaves
from vepm_envs.errors import InputError
lazy from vepm_agents.data.columns import read_columns, with_plain_columns

_MOST_INTEGER_LABELS = 1024  # an array of integers was most likely meant as codes


class Observations:
    """
    Attributes:
        now, following: (N, *shape) numbers for arrays, and (N, F) for tables, Dicts and Tuples.
    """

    def __init__(
        self, obs: Any, next_obs: Any, space: Any, names: Any, kinds: tuple[Any, Any]
    ) -> None:
        """`kinds` holds the arguments `categorical` and `continuous`."""
        self._space = space
        self._coder: Coder | None = None
        obs, next_obs = _stacked("obs", obs, space), _stacked("next_obs", next_obs, space)
        if space is None and _is_table(obs):
            self._read_tables(obs, next_obs, names, kinds)
            return
        if isinstance(obs, Mapping) or (space is not None and space.shape is None):
            self._layout = _layout_of_dict(obs) if space is None else Layout.of(space)
            obs, next_obs = (self._layout.flatten(each)[0] for each in (obs, next_obs))
        else:
            obs, next_obs = np.asarray(obs), np.asarray(next_obs)
            self._layout = Layout.of_array(obs.shape[1:])
        _check_shapes(obs, next_obs)
        for name, array in (("obs", obs), ("next_obs", next_obs)):
            if array.dtype.kind not in "biuf":
                raise InputError(f"{name} must hold numbers, not {array.dtype}")
        require("obs", obs, ~np.isinf(obs), "finite")
        if space is not None and self._layout.is_array:
            obs = checked_within("obs", obs, space)
            next_obs = checked_within("next_obs", next_obs, space)
        self.now, self.following, layout = obs, next_obs, self._layout
        self._names = layout.names() if names is None else checked_names(names, layout.size)
        self._kinds = Kinds.checked(*kinds, self._names)

    def coder(self) -> Coder:
        """A discrete space gives a feature's labels, and otherwise its values do."""
        if self._coder is not None:
            return self._coder
        now, following = (each.reshape(len(each), -1).T for each in (self.now, self.following))
        declared = {}
        if self._space is not None:
            features = features_of_space(self._space, self._names)
            declared = {
                feature.name: feature
                for feature, leaf in zip(features, entry_spaces(self._space), strict=True)
                if not isinstance(leaf, spaces.Box) and feature.name not in self._kinds.continuous
            }
        most = FEW_VALUES if self._space is not None else _most_labels(now.dtype)
        features = [
            declared.get(name) or feature_of_numbers(name, np.concatenate(both), self._kinds, most)
            for name, *both in zip(self._names, now, following, strict=True)
        ]
        return Coder(features, self._layout)

    def _read_tables(self, obs: Any, next_obs: Any, names: Any, kinds: tuple[Any, Any]) -> None:
        first, second = pd.DataFrame(obs), pd.DataFrame(next_obs)
        has_labels = not isinstance(first.columns, pd.RangeIndex)
        by_label = has_labels and not isinstance(second.columns, pd.RangeIndex)
        first, second = with_plain_columns(first), with_plain_columns(second)
        _check_shapes(first, second)
        shared = first.columns.intersection(second.columns)
        if by_label and len(shared) == first.shape[1]:
            second = second[first.columns]
        elif by_label and len(shared):
            odd = first.columns.difference(shared)[0]
            raise InputError(f"obs has a column {odd!r}, and next_obs has none of that name")
        layout = Layout.of_array(first.shape[1:])
        own = list(first.columns) if has_labels else layout.names()
        names = own if names is None else checked_names(names, layout.size)
        labels = own if set(names) == set(own) else names  # the same labels only set the order
        both = pd.concat([each.set_axis(labels, axis=1) for each in (first, second)])[names]
        numbers, features = read_columns(both, Kinds.checked(*kinds, names))
        self.now, self.following = numbers[: len(first)], numbers[len(first) :]
        self._coder = Coder(features, layout)


def smallest_space(*arrays: np.ndarray) -> spaces.Space[Any]:
    """An unbounded Box for floats, or the smallest discrete space that holds them and 0."""
    if any(array.dtype.kind == "f" for array in arrays):
        return spaces.Box(-np.inf, np.inf, arrays[0].shape[1:], np.float32)
    start = np.min([array.min(axis=0) for array in arrays], axis=0, initial=0).astype(np.int64)
    sizes = np.max([array.max(axis=0) for array in arrays], axis=0).astype(np.int64) - start + 1
    kind: Any = spaces.Discrete if arrays[0].ndim == 1 else spaces.MultiDiscrete
    return kind(sizes, start=start)


def unread_parts(space: spaces.Space[Any]) -> list[str]:
    """A doubt for each part of an observation that is no array of numbers, such as a mission."""
    read = {path for path, _ in numeric_leaves(space)}
    return [
        f"the observation's {Part(path, ()).key} is no array of numbers, and was left out; if it "
        "varies, observe it as a code"
        for path, _ in leaves(space)
        if path not in read
    ]


def _most_labels(dtype: np.dtype) -> int:
    return FEW_VALUES if dtype.kind == "f" else _MOST_INTEGER_LABELS


def _stacked(name: str, obs: Any, space: Any) -> Any:
    """A table, a dict of arrays or an array. Rows that are dicts become a dict of arrays."""
    if hasattr(obs, "iloc") or isinstance(obs, Mapping):
        return obs
    if isinstance(obs, Sequence) and obs and isinstance(obs[0], Mapping):
        return {key: _stacked(name, [row[key] for row in obs], None) for key in obs[0]}
    array = as_array(name, obs)
    if array.dtype.names:
        return {key: array[key] for key in array.dtype.names}
    return np.array(obs, object) if array.dtype.kind == "U" and space is None else array


def _is_table(obs: Any) -> bool:
    if isinstance(obs, Mapping):
        return all(np.ndim(part) == 1 for part in obs.values())
    return hasattr(obs, "iloc") or (obs.dtype.kind == "O" and obs.ndim in (1, 2))


def _layout_of_dict(obs: Mapping[str, Any]) -> Layout:
    return Layout(tuple(Part((key,), np.shape(part)[1:]) for key, part in obs.items()))


def _check_shapes(obs: Any, next_obs: Any) -> None:
    if obs.ndim == 0 or obs.size == 0:
        raise InputError(f"obs must hold at least one observation, not have shape {obs.shape}")
    if next_obs.shape != obs.shape:
        raise InputError(f"next_obs must have shape {obs.shape} to match obs, not {next_obs.shape}")
    check_log_size(len(obs), obs.size // len(obs))

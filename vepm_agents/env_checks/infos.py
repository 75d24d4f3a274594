"""Handling an env's `info` so that nothing in it matters."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

ENDING_KEYS = {"final_obs", "_final_obs", "final_info", "_final_info"}
_OBJECTS = (), np.dtype(object)
_DEEPEST = 4  # a dict may hold itself


class Info(dict):
    """A single env's info. `DummyVecEnv` copies it deeply, which not every value allows."""

    def __deepcopy__(self, memo: object) -> dict:
        return dict(self)


def success_in(info: Mapping[Any, Any]) -> bool | None:
    """Whether an episode's last `info` reports a success; None where it does not say."""
    told = info.get("is_success")
    if isinstance(told, np.ndarray) and told.size == 1:
        told = told.item()
    return bool(told) if isinstance(told, numbers.Real | np.bool_) and told == told else None


def add_info(
    n_envs: int, batch: dict[Any, Any], info: dict[Any, Any], i: int, depth: int = 0
) -> dict[Any, Any]:
    """Gymnasium's `_add_info`, except that a key whose values differ in type or shape gets an array
    of objects, where Gymnasium would round them or fail."""
    is_ending = type(info) is dict and info.keys() == {"final_obs", "final_info"}
    for key, value in info.items():
        if key == "is_success":
            if (value := success_in(info)) is None:
                continue
        elif not is_ending and (key in ENDING_KEYS or str(key).startswith("_")):
            continue
        layout = _layout(None if key == "final_obs" or depth > _DEEPEST else value)
        if key not in batch:
            batch[key], batch[f"_{key}"] = _blank(n_envs, layout), np.zeros(n_envs, bool)
        elif _layout(batch[key], skip=1) not in (layout, _OBJECTS):
            batch[key] = np.fromiter((info_of(batch, j).get(key) for j in range(n_envs)), object)
        if isinstance(batch[key], dict):
            add_info(n_envs, batch[key], value, i, depth + 1)
        else:
            batch[key][i] = value
        batch[f"_{key}"][i] = True
    return batch


def info_of(batch: dict[Any, Any], i: int) -> dict[Any, Any]:
    """Env `i`'s part of a Gymnasium vector info, in which `_key` marks the envs that have `key`."""
    return {
        key: info_of(values, i) if isinstance(values, dict) else values[i]
        for key, values in batch.items()
        if f"_{key}" in batch and batch[f"_{key}"][i]
    }


def _layout(value: Any, skip: int = 0) -> tuple[tuple[int, ...], np.dtype] | None:
    """The shape and dtype to batch `value` under; None for a dict, which is batched key by key."""
    if isinstance(value, dict):
        return None
    if isinstance(value, int | float | np.generic | np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array.shape[skip:], array.dtype
    return _OBJECTS


def _blank(n_envs: int, layout: tuple[tuple[int, ...], np.dtype] | None) -> Any:
    if layout is None:
        return {}
    shape, dtype = layout
    return np.full((n_envs, *shape), None if dtype.hasobject else 0, dtype)

"""Handling an env's `info` so that nothing in it matters."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np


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


def add_info(n_envs: int, batch: dict[Any, Any], info: dict[Any, Any], i: int) -> dict[Any, Any]:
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
            add_info(n_envs, batch[key], value, i)
        else:
            batch[key][i] = value
        batch[f"_{key}"][i] = True
    return batch

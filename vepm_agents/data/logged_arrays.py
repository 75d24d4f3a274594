"""Checks on arrays of logged transitions. Each names the first entry that it refuses."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from vepm_envs.errors import InputError

FINITE_SPACES = (spaces.Discrete, spaces.MultiDiscrete)
MAX_ROWS, MAX_FEATURES, MAX_CELLS = 100_000_000, 100_000, 1_000_000_000


def check_log_size(n_rows: int, n_features: int) -> None:
    for count, limit, what in (
        (n_rows, MAX_ROWS, "rows"),
        (n_features, MAX_FEATURES, "features"),
        (n_rows * n_features, MAX_CELLS, "values (rows times features)"),
    ):
        if count > limit:
            raise InputError(f"a log may have at most {limit:,} {what}, not {count:,}")


def as_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths") from error


def checked_numbers(name: str, values: ArrayLike, shape: tuple[int, ...] | None) -> np.ndarray:
    array = as_array(name, values)
    if array.dtype.kind == "O":  # as pandas gives its nullable types
        array = as_array(name, array.tolist())
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    if shape is not None:
        if array.shape not in (shape, (*shape, 1)):
            raise InputError(f"{name} must have shape {shape} to match obs, not {array.shape}")
        array = array.reshape(shape)
    require(name, array, np.isfinite(array), "finite")
    return array


def checked_within(name: str, values: np.ndarray, space: Any) -> np.ndarray:
    """(N, *shape) `values`. A Box's bounds are left unchecked, as many envs overstep theirs."""
    if values.shape[1:] != space.shape:
        raise InputError(f"each of {name} has shape {values.shape[1:]}, so it is not in {space}")
    if not isinstance(space, FINITE_SPACES):
        return values
    values = checked_numbers(name, values, None)
    if values.dtype.kind == "f":
        is_whole = (values == np.rint(values)) & (np.abs(values, dtype=np.float64) < 2.0**63)
        require(name, values, is_whole, "whole numbers")
    values = values if values.dtype.kind == "i" else values.astype(np.int64)
    end = space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec)
    require(name, values, (values >= space.start) & (values < end), f"in {space}")
    return values


def require(name: str, array: np.ndarray, holds: np.ndarray, what: str) -> None:
    if not holds.all():
        index = [int(i) for i in np.unravel_index(np.argmin(holds), array.shape)]
        raise InputError(f"{name}{index} is {array[tuple(index)]}, but {name} must be {what}")

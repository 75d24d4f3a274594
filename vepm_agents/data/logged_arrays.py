"""Checks on arrays of logged transitions. Each names the first entry that it refuses."""

import numpy as np
from numpy.typing import ArrayLike

from vepm_envs.errors import InputError


def checked_numbers(name: str, values: ArrayLike, shape: tuple[int, ...] | None) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must have shape {shape} to match obs, not {array.shape}")
    require(name, array, np.isfinite(array), "finite")
    return array


def checked_integers(
    name: str, values: ArrayLike, shape: tuple[int, ...] | None = None
) -> np.ndarray:
    array = checked_numbers(name, values, shape)
    if array.dtype.kind == "f":
        is_whole = (array == np.rint(array)) & (np.abs(array, dtype=np.float64) < 2.0**63)
        require(name, array, is_whole, "whole numbers; put continuous values into bins first")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def require(name: str, array: np.ndarray, holds: np.ndarray, what: str) -> None:
    if not holds.all():
        index = [int(i) for i in np.unravel_index(np.argmin(holds), array.shape)]
        raise InputError(f"{name}{index} is {array[tuple(index)]}, but {name} must be {what}")

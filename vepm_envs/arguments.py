"""Checks on keyword arguments. Each refuses a bad value by the argument's name."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from vepm_envs.errors import InputError


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations are not evaluated, as they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be an integer {_range(low, high)}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and _is_finite(value)):
        raise InputError(f"{name} must be a number {_range(low, high)}, not {value!r}")
    return float(value)


def check_discount(gamma: float) -> float:
    if check_number("gamma", gamma, 0, 1) == 1:
        raise InputError("gamma must be below 1: undiscounted values have no error bound")
    return float(gamma)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_list(name: str, value: Any, *, allow_empty: bool = False) -> list[Any]:
    if not is_list(value):
        raise InputError(f"{name} must be a list, not {value!r}")
    if len(value) == 0 and not allow_empty:
        raise InputError(f"{name} must not be empty")
    return list(value)


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str)


def check_array(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array, not {value!r}") from error


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # an integer that no float holds
        return False


def _range(low: float, high: float) -> str:
    if high < math.inf:
        return f"from {low} to {high}"
    return f"of at least {low}" if low > -math.inf else "that is finite"

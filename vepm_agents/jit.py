"""numba for functions that call only what is in their own file, which its cache can follow."""

import functools
from collections.abc import Callable
from typing import Any

import numba


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached on disk where possible."""
    if function is None:
        return functools.partial(jit, **options)
    try:
        return numba.njit(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(error_model="numpy", **options)(function)

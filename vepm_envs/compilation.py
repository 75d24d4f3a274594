"""Compiling rules with numba, behind a disk cache that cannot go stale."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

import numba
from numba.extending import _Intrinsic, register_jitable

from vepm_envs.kernel_cache import KernelCache

# Without numba's runtime nothing can allocate, and array views need no atomic reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_RULES: set[Callable[..., Any]] = set()


def rule[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which must not allocate. It stays a plain Python function."""
    _RULES.add(function)
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


def large_rule[Function: Callable[..., Any]](function: Function) -> Function:
    """A rule that is called and not copied into each caller, which would be slow to compile."""
    _RULES.add(function)
    register_jitable(**_OPTIONS)(function)
    return function


def allocating_rule[Function: Callable[..., Any]](function: Function) -> Function:
    """A rule that may make arrays, for allocating kernels in any file to call."""
    _RULES.add(function)
    register_jitable(**_OPTIONS | {"_nrt": True})(function)
    return function


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile `function` when it is first called, and keep the result on disk where possible."""
    compiled = numba.njit(**_OPTIONS | options)(function)
    # A rule from a notebook has no file, and there may be no writable cache folder.
    with contextlib.suppress(OSError, RuntimeError):
        # numba checks only the kernel's own file for changes, so the name stands for the others.
        sources = sorted(path.read_bytes() for path in _source_files(function))
        function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
        compiled._cache = KernelCache(function)
    return compiled


def allocating_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """A kernel that may make arrays. Other kernels that it calls must be in its own file."""
    return kernel(function, _nrt=True, **options)


def _source_files(function: Callable[..., Any]) -> set[Path]:
    """The files of `function` and of every rule that it calls, directly or not."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    names = _names_used(function.__code__)
    named = [function.__globals__.get(name) for name in names]
    modules = [value for value in named if inspect.ismodule(value)]
    named += [vars(module).get(name) for module in modules for name in names]
    callees = [value for value in cells + named if inspect.isfunction(value) and value in _RULES]
    intrinsics = [inspect.unwrap(value) for value in named if isinstance(value, _Intrinsic)]
    files = {Path(inspect.getfile(each)) for each in (function, *intrinsics)}
    return files.union(*map(_source_files, callees))


def _names_used(code: CodeType) -> set[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*map(_names_used, inner))

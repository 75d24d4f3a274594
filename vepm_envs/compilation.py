"""Compiling rules with numba, behind a disk cache that cannot go stale."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import _Intrinsic, register_jitable

from vepm_envs.kernel_cache import KernelCache
from vepm_envs.rule_pipeline import RulePipeline

# Without numba's runtime nothing can allocate, and array views need no atomic reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_RULES: set[Callable[..., Any]] = set()


def rule[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which must not allocate. It stays a plain Python function."""
    return _register(function, forceinline=True)


def large_rule[Function: Callable[..., Any]](function: Function) -> Function:
    """A rule that is called and not copied into each caller, which would be slow to compile."""
    return _register(function)


def allocating_rule[Function: Callable[..., Any]](function: Function) -> Function:
    """A rule that may make arrays, for allocating kernels in any file to call."""
    return _register(function, _nrt=True)


def _register[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    _RULES.add(function)
    register_jitable(pipeline_class=RulePipeline, **_OPTIONS | options)(function)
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
    """The files of `function` and of every rule within its reach, directly or not.

    Not only of those that it names: it may call one that its own file defines further down.
    """
    reached, namespaces = [function], set[int]()
    for each in reached:  # it grows
        values = [cell.cell_contents for cell in each.__closure__ or ()]
        if id(each.__globals__) not in namespaces:
            namespaces.add(id(each.__globals__))
            values += each.__globals__.values()
            values += [
                x for part in values if type(part) is ModuleType for x in vars(part).values()
            ]
        found = {x for x in values if type(x) is FunctionType and x in _RULES}
        found |= {inspect.unwrap(x) for x in values if type(x) is _Intrinsic}
        reached += found.difference(reached)
    return {Path(inspect.getfile(each)) for each in reached}

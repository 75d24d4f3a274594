"""Digests of the user's own code in a run: its envs, wrappers, agent class and what they import.

Comments, docstrings and layout do not count. Nor do vepm and the libraries that it stands on, so
that an upgrade renames no run.
"""

import ast
import dis
import functools
import importlib.machinery
import importlib.util
import inspect
import re
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from vepm_envs.errors import InputError
from vepm_envs.registration import WORLD_IDS
from zoo.recipes.config import RunConfig, digest
from zoo.recipes.imports import is_installed, is_library, modules_named_by, package_of
from zoo.runs.envs import check_env_id

Code = dict[str, str]
"""A digest for each module, and for the registration of each env id."""

SCRIPT = "__main__"
_as_imported: dict[str, tuple[ModuleSpec, bytes]] = {}


def code_of(config: RunConfig) -> Code:
    """The code that this process would run for `config`, whose modules must be imported."""
    code: Code = {}
    script: list[Any] = []
    modules = modules_named_by(config.flat())
    for module in modules:
        if module not in sys.modules and not is_library(module):
            raise InputError(f"a run imports nothing unasked: pass --gym-packages {module}")
    if SCRIPT in modules:
        script += [each for each in vars(sys.modules[SCRIPT]).values() if _is_named(each, config)]

    for env_id in dict.fromkeys([config.env, *config.eval_envs]):
        check_env_id(env_id)
        spec = gym.spec(env_id)
        if not _registered_by_a_library(spec):
            wrappers = [[each.entry_point, each.kwargs] for each in spec.additional_wrappers]
            entries = [spec.entry_point, *(entry for entry, _ in wrappers)]
            modules += [entry.partition(":")[0] for entry in entries if isinstance(entry, str)]
            parts = [spec.entry_point, spec.kwargs, spec.max_episode_steps, wrappers]
            code[env_id] = digest(repr(list(_definitions(parts, modules, set(), script))))
    if script:
        code[SCRIPT] = digest(repr(list(_definitions(script, modules, set()))))
    packages = set(map(package_of, modules))
    while modules:
        name = modules.pop()
        if name not in code and (found := _find(name, packages)):
            code[name], imported = _read(_source(found), found.parent)
            modules += [*imported, name.rpartition(".")[0]]
    return dict(sorted(code.items()))


def changes(before: Code, after: Code) -> list[str]:
    """What was edited. A run stored with no record of its code shows no change."""
    names = sorted(before.keys() | after.keys()) if before else []
    return [name for name in names if before.get(name) != after.get(name)]


def edited_since_import(code: Code) -> list[str]:
    """The modules whose files no longer hold what this process runs."""
    imported = {name: _as_imported[name] for name in code if name in _as_imported}
    return [
        name
        for name, (spec, _) in imported.items()
        if _read(Path(str(spec.origin)).read_bytes(), spec.parent)[0] != code[name]
    ]


def _registered_by_a_library(spec: gym.envs.registration.EnvSpec) -> bool:
    package = package_of(spec.entry_point) if isinstance(spec.entry_point, str) else ""
    if package == "vepm_envs":
        return spec.id in WORLD_IDS
    registrar = sys.modules.get(
        {"gymnasium": "gymnasium.envs", "minigrid": "minigrid"}.get(package, "")
    )
    return registrar is not None and f'"{spec.id}"' in inspect.getsource(registrar)


def _find(name: str, packages: set[str]) -> ModuleSpec | None:
    """A module's source, if it is in one of `packages` or not installed. Nothing is imported."""
    spec = _spec(name) if name and name != SCRIPT and not is_library(name) else None
    if spec is None or not str(spec.origin).endswith(".py"):
        return None
    return spec if package_of(name) in packages or not is_installed(str(spec.origin)) else None


def _spec(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return folders and importlib.machinery.PathFinder.find_spec(name, folders)


def _source(spec: ModuleSpec) -> bytes:
    """As first seen since it was imported: a worker goes on running that after an edit."""
    if _as_imported.get(spec.name, [None])[0] is not spec:
        _as_imported[spec.name] = spec, Path(str(spec.origin)).read_bytes()
    return _as_imported[spec.name][1]


@functools.cache
def _read(source: bytes, package: str | None) -> tuple[str, list[str]]:
    """A module's digest, and the names that it may import."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # it will fail by itself, if it is ever imported
        return digest(repr(source)), []
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                imported += [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif (
            isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
    return digest(ast.unparse(tree)), imported


def _is_in_script(value: Any) -> bool:
    return getattr(value, "__module__", None) in (SCRIPT, "__mp_main__")


def _is_named(value: Any, config: RunConfig) -> bool:
    return isinstance(value, type) and f'{value.__name__}"' in config.model_dump_json()


def _definitions(
    value: Any, modules: list[str], seen: set[int], script: list[Any] | None = None
) -> Iterator[Any]:
    """What `value` is made of. Code that has a file of its own is added to `modules`.

    That of a script or a notebook is followed, or else added to `script` if that is given.
    """
    parts: Any = ()
    if isinstance(value, str | bytes | int | float | None):
        yield value
    elif id(value) in seen:
        return
    elif isinstance(value, np.ndarray | np.generic):
        yield value.tobytes()
    elif isinstance(value, list | tuple):
        parts = value
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, types.CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, property | staticmethod | classmethod):
        parts = [value.fget if isinstance(value, property) else value.__func__]
    elif isinstance(value, types.ModuleType):
        modules.append(value.__name__)
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif not hasattr(value, "__qualname__"):  # an instance
        is_users = _is_in_script(value) or _find(type(value).__module__, set())
        state = getattr(value, "__dict__", None) if is_users else None
        parts = [type(value), state or re.sub(r"0x[0-9a-fA-F]+", "", repr(value))]
    elif not _is_in_script(value):
        modules.append(getattr(value, "__module__", None) or "")
        yield value.__qualname__
    elif script is not None:
        script.append(value)
        yield value.__qualname__
    elif isinstance(value, types.FunctionType):
        used = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        enclosed = inspect.getclosurevars(value).nonlocals
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *enclosed.values()]
        parts += [each for each in used if each is not None]
    elif isinstance(value, type):
        members = vars(value).items()
        parts = [*value.__bases__, *(v for k, v in members if callable(v) or k[:2] != "__")]
    if parts:
        seen.add(id(value))
    for part in parts:
        yield from _definitions(part, modules, seen, script)


def _names_in(code: types.CodeType) -> list[str]:
    """The globals that it loads, also in a lambda or a generator within it."""
    inner = [part for part in code.co_consts if isinstance(part, types.CodeType)]
    own = [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"]
    return own + [name for part in inner for name in _names_in(part)]

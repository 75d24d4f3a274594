"""Importing the user's code. Only what the user names is imported, never what a stored run does."""

import importlib
import site
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

lazy from vepm_agents.algorithms import modules_named
lazy from vepm_agents.class_names import imported_class, module_of
lazy from vepm_envs.errors import InputError

LIBRARIES = (
    "gymnasium",
    "minigrid",
    "stable_baselines3",
    "torch",
    "vepm_agents",
    "vepm_envs",
    "zoo",
)
_named_packages: set[str] = set()


def import_gym_packages(modules: Iterable[str], folder: str = "") -> None:
    """They may be installed, or lie in `folder`: by default the current one, as for `python -m`."""
    for module in modules:
        if folder not in sys.path:
            sys.path.append(folder)
        if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
            raise InputError(f"{module!r} is not a module's name, such as my_envs for my_envs.py")
        _named_packages.add(package_of(module))
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # the module is there, and one of its own imports failed
            raise InputError(
                f"cannot import {module!r}: it is neither installed nor in the current folder"
            ) from None


def modules_named_by(settings: Mapping[str, Any]) -> list[str]:
    """The modules of the classes and the env that a recipe's keys name."""
    wrappers = settings.get("env_wrapper")
    paths = [settings.get("policy")]
    for wrapper in wrappers if isinstance(wrappers, list | tuple) else [wrappers]:
        paths += wrapper if isinstance(wrapper, dict) else [wrapper]
    modules = [module_of(path) for path in paths if isinstance(path, str)]
    modules += [str(settings.get("env")).rpartition(":")[0]]
    return [*modules_named(settings.get("algorithm"), settings), *filter(None, modules)]


def find_class(path: str, base: type) -> Any:
    """The subclass of `base` at `path`. The user's own modules must be imported already."""
    if package_of(module_of(path)) in ("gymnasium", "minigrid", "stable_baselines3", "vepm_envs"):
        import_gym_packages([module_of(path)])
    return imported_class(path, base)


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_installed(file: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(folder) for folder in folders)


def is_library(module: str) -> bool:
    return package_of(module) in LIBRARIES or package_of(module) in sys.stdlib_module_names


def raised_in_users_code(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, passed through the user's own code."""
    if error is None:
        return False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
        is_generated = file.startswith("<") and module != "__main__"
        if not (is_library(module) or is_generated or _runs_a_command(frame.f_globals)) and (
            package_of(module) in _named_packages or not is_installed(file)
        ):
            return True
    return raised_in_users_code(error.__context__)


def _runs_a_command(module: Mapping[str, Any]) -> bool:
    """Under `python -m zoo.train`, that module is called `__main__`."""
    return module.get("__package__") == "zoo"

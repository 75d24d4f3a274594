"""Classes that a recipe or a file names as `module:Class`. Naming one imports nothing."""

import functools
import sys

from vepm_envs.errors import InputError


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def module_of(name: str) -> str:
    """Of `module:Class` or `module.Class`; empty for a bare name."""
    return name.partition(":")[0] if ":" in name else name.rpartition(".")[0]


def imported_class[Base](name: str, base: type[Base]) -> type[Base]:
    """The subclass of `base` called `name`, from a module that has been imported already."""
    module = module_of(name)
    if module not in sys.modules:
        raise InputError(
            f"{name} is in a module that vepm does not import unasked: import {module} first, or "
            f"pass --gym-packages {module}"
        )
    path = name[len(module) + 1 :]
    try:  # not getattr, under which a module may import more
        found = functools.reduce(
            lambda at, part: vars(at)[part], path.split("."), sys.modules[module]
        )
    except KeyError, TypeError:
        raise InputError(f"the module {module} has no class {path!r}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} is not a subclass of {base.__name__}")
    return found

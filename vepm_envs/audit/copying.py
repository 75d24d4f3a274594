"""A copy of an env that can be played without the original, or anyone's randomness, noticing."""

import io
import operator
import pickle
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from vepm_envs.audit.known_layers import is_left_out
from vepm_envs.kernels import Kernels


class UncopyableError(Exception):
    pass


def copy_of(stack: Sequence[Any]) -> Any:
    """A copy of the outermost layer.

    `deepcopy` would share functions, and with them the env or generator that a lambda refers to.
    """
    shared: list[Any] = []
    wrapper_types = {type(layer) for layer in stack[:-1]}

    class Writer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            is_picture = type(part).__module__.startswith("pygame")
            if not (is_picture or isinstance(part, type | ModuleType | Kernels)):
                return None
            shared.append(part)
            return len(shared) - 1

        def reducer_override(self, part: Any) -> Any:
            if type(part) in wrapper_types and is_left_out(part):
                return operator.getitem, ([part.env], 0)
            return super().reducer_override(part)

    class Reader(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return shared[index]

    file = io.BytesIO()
    try:
        Writer(file).dump(stack[0])
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        raise UncopyableError(error) from error
    return Reader(io.BytesIO(file.getvalue())).load()


@contextmanager
def borrowed_global_generators() -> Iterator[None]:
    """Seed the generators that an env may share with its user, and put them back afterwards."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        yield

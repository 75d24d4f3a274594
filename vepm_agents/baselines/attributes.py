"""An object's attributes as a `Tree`, and back into a newly built object of the same kind.

Plain data, arrays and tensors can be made anew. A module, an optimiser, a random generator or any
other object is only filled in where the new object has one of its class, so a file builds nothing.
"""

import enum
import io
import logging
import random
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common import utils
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.storage.archive import Tree
from vepm_agents.storage.paths import is_path

# Code, or tied to this process. The constructor makes them again.
_NOT_STATE = (
    *(type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType),
    *(partial, enum.Enum, np.dtype, np.ufunc, torch.dtype, torch.device, io.IOBase, PurePath),
    *(gym.Space, gym.Env, VecEnv, BaseCallback, Logger, logging.Logger),
    *(utils.FloatSchedule, utils.LinearSchedule, utils.ConstantSchedule),
)
_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_LIBRARIES = ("torch.", "stable_baselines3.", "sb3_contrib.")
_LEAVE = {"kind": "leave"}
ABSENT: Any = object()


class Capture:
    """`elsewhere` are objects that are stored by other means, or not at all."""

    def __init__(self, *elsewhere: object) -> None:
        self._seen, self._weights = {id(x): x for x in elsewhere}, set[int]()

    def weights_elsewhere(self, module: torch.nn.Module) -> None:
        self._weights |= set(map(id, module.modules()))
        self._seen |= {id(x): x for x in (*module.parameters(), *module.buffers())}

    def attributes(self, values: dict[str, Any]) -> Tree:
        nodes = {name: self(value) for name, value in values.items()}
        return {name: node for name, node in nodes.items() if node is not _LEAVE}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, _NOT_STATE) or id(value) in self._seen:
            return _LEAVE
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return {
                "kind": "array" if isinstance(value, np.ndarray) else "scalar",
                "data": np.array(value),
            }
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, torch.Tensor):
            return {"kind": "tensor", "data": value.numpy(force=True).copy()}
        if isinstance(value, np.ndarray):
            return {"kind": "objects", "shape": value.shape, "items": list(map(self, value.flat))}
        if isinstance(value, dict):
            items = [[self(key), self(part)] for key, part in value.items()]
            return {"kind": "mapping", "type": type(value).__name__, "items": items}
        if isinstance(value, list | tuple | set | frozenset | deque):
            node = {
                "kind": "sequence",
                "type": type(value).__name__,
                "items": list(map(self, value)),
            }
            return node | {"maxlen": getattr(value, "maxlen", None)}
        self._seen[id(value)] = value
        return {"kind": "object", "type": type(value).__name__, **self._inside(value)}

    def _inside(self, value: Any) -> Tree:
        if (generator := _generator_state(value)) is not None:
            return {"generator": self(generator)}
        if isinstance(value, torch.optim.Optimizer):
            rates = [group.get("lr") for group in value.param_groups]
            changed = rates != [value.defaults.get("lr")] * len(rates)
            return {
                "moments": self(value.state_dict()["state"]),
                "rates": self(rates) if changed else None,
            }
        if isinstance(value, torch.nn.Module):
            inside = {}
            if id(value) not in self._weights:
                inside["weights"] = self(dict(value.state_dict()))
                self.weights_elsewhere(value)
            return inside | {"attributes": self.attributes(_module_attributes(value))}
        if isinstance(value, Iterator):
            return {"unstorable": True}
        return {"attributes": self.attributes(_attributes(value))}


class Restore:
    """`lost` gathers the paths of whatever had no place to go."""

    def __init__(self, device: torch.device) -> None:
        self._device, self.lost = device, list[str]()

    def attributes(self, owner: Any, nodes: Tree, path: str = "") -> None:
        is_module = isinstance(owner, torch.nn.Module)
        present = _module_attributes(owner) if is_module else _attributes(owner)
        for name, node in nodes.items():
            current = present.get(name, ABSENT)
            if (value := self(current, node, path + name)) is not current:
                if name in getattr(type(owner), "__slots__", ()):
                    object.__setattr__(owner, name, value)
                else:
                    vars(owner)[name] = value

    def __call__(self, current: Any, node: Any, path: str) -> Any:
        """The value for a place that now holds `current`, which is kept wherever it can be."""
        if _is_a_path(current, node, path):
            return current
        if not isinstance(node, dict):
            return current if type(current) is type(node) and current == node else node
        match node["kind"]:
            case "leave":
                return current
            case "scalar":
                return node["data"][()]
            case "array":  # others may hold a view of it
                same = isinstance(current, np.ndarray) and current.dtype == node["data"].dtype
                return (
                    current
                    if same and np.array_equal(current, node["data"])
                    else node["data"].copy()
                )
            case "tensor":
                return self._tensor(current, torch.tensor(node["data"]))
            case "objects":
                array = np.empty(len(node["items"]), object)
                array[:] = self._items(getattr(current, "flat", ()), node, path)
                return array.reshape(node["shape"])
            case "sequence":
                return self._sequence(current, node, path)
            case "mapping":
                return self._mapping(current, node, path)
        fits = type(current).__name__ == node["type"] and not isinstance(current, _NOT_STATE)
        if not fits or node.get("unstorable"):
            self.lost.append(path)
        else:
            self._fill(current, node, path)
        return current

    def _tensor(self, current: Any, tensor: torch.Tensor) -> torch.Tensor:
        if not isinstance(current, torch.Tensor):
            return tensor.to(self._device)
        tensor = tensor.to(current.device)
        if current.is_leaf and current.requires_grad:  # an optimiser knows it by its identity
            current.data = tensor
            return current
        return current if current.dtype == tensor.dtype and torch.equal(current, tensor) else tensor

    def _items(self, current: Any, node: Tree, path: str) -> list[Any]:
        present = iter(current)
        items = [
            self(next(present, ABSENT), x, f"{path}[{i}]") for i, x in enumerate(node["items"])
        ]
        return self._whole(items, path)

    def _whole(self, items: list[Any], path: str) -> list[Any]:
        if any(item is ABSENT for item in items):
            self.lost.append(path)
        return [None if item is ABSENT else item for item in items]

    def _sequence(self, current: Any, node: Tree, path: str) -> Any:
        fits = type(current).__name__ == node["type"]
        if not fits and node["type"] not in _SEQUENCES:
            self.lost.append(path)
            return current
        items = self._items(current if fits else (), node, path)
        if fits and isinstance(current, list | deque):
            current.clear()
            current.extend(items)
            return current
        if node["type"] == "deque":
            return deque(items, node["maxlen"])
        kind = type(current) if fits else _SEQUENCES[node["type"]]
        return getattr(kind, "_make", kind)(items)

    def _mapping(self, current: Any, node: Tree, path: str) -> Any:
        if type(current).__name__ != node["type"]:
            if node["type"] not in _MAPPINGS:
                self.lost.append(path)
                return current
            current = _MAPPINGS[node["type"]]()
        keys = self._whole([self(ABSENT, key, f"{path}[]") for key, _ in node["items"]], path)
        has_default = isinstance(current, defaultdict) and current.default_factory is not None
        values = [
            self(current[key] if has_default else current.get(key, ABSENT), x, f"{path}[{key!r}]")
            for key, (_, x) in zip(keys, node["items"], strict=True)
        ]
        current.clear()
        for key, value in zip(keys, self._whole(values, path), strict=True):
            current[key] = value
        return current

    def _fill(self, target: Any, node: Tree, path: str) -> None:
        if "generator" in node:
            _set_generator_state(target, self(ABSENT, node["generator"], path))
        if "moments" in node:
            target.load_state_dict(
                target.state_dict() | {"state": self(ABSENT, node["moments"], path)}
            )
            for group, rate in zip(
                target.param_groups, self(None, node["rates"], path) or (), strict=False
            ):
                group["lr"] = rate
        if "weights" in node:
            try:
                target.load_state_dict(self(ABSENT, node["weights"], path))
            except RuntimeError:  # it has grown, or other settings build it otherwise
                self.lost.append(path)
        if "attributes" in node:
            self.attributes(target, node["attributes"], f"{path}.")


def changed_since(first: Tree, nodes: Tree) -> Tree:
    """Those of the attributes `nodes` that are not as they were at `first`, at any depth."""
    changed = {name: x for name, x in nodes.items() if not _same(x, first.get(name, ABSENT))}
    for name, node in changed.items():
        if all(isinstance(x, dict) and "attributes" in x for x in (node, first.get(name))):
            inside = changed_since(first[name]["attributes"], node["attributes"])
            changed[name] = node | {"attributes": inside}
    return changed


def _same(one: Any, other: Any) -> bool:
    try:
        np.testing.assert_equal(one, other)
    except AssertionError:
        return False
    return True


def _is_a_path(current: Any, node: Any, place: str) -> bool:
    """A file never says where to write. New items of a container are data, whatever they spell."""
    is_new_item = current is ABSENT and place.endswith("]")
    if not isinstance(node, str) or is_new_item:
        return False
    return is_path(node, place) or (isinstance(current, str) and is_path(current, place))


def _attributes(value: Any) -> dict[str, Any]:
    slots = [name for name in getattr(type(value), "__slots__", ()) if not name.startswith("__")]
    return getattr(value, "__dict__", {}) | {
        n: getattr(value, n) for n in slots if hasattr(value, n)
    }


def _module_attributes(module: torch.nn.Module) -> dict[str, Any]:
    """Its children and optimisers, and what a user's class has added to the libraries' own."""
    is_stock = type(module).__module__.startswith(_LIBRARIES)
    own = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, torch.optim.Optimizer) or not (is_stock or name in _STOCK_ATTRIBUTES)
    }
    return own | dict(module.named_children())


# Those of every module, and what Stable-Baselines3's policies remake at each call or from settings.
_STOCK_ATTRIBUTES = {
    *vars(torch.nn.Module()),
    *("action_dist", "net_args", "actor_kwargs", "critic_kwargs", "optimizer_kwargs"),
}


def _generator_state(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState | torch.Generator):
        return value.get_state()
    return value.getstate() if type(value) is random.Random else None


def _set_generator_state(target: Any, state: Any) -> None:
    if isinstance(target, np.random.Generator):
        target.bit_generator.state = state
    elif isinstance(target, random.Random):
        target.setstate(state)
    else:
        target.set_state(state.cpu() if isinstance(target, torch.Generator) else state)

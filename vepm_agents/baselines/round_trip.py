"""Refusing to store a user's class where a copy made from what is stored would act otherwise."""

import copy
import inspect
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.utils import set_random_seed

from vepm_agents.base.global_random import global_random_state_kept
from vepm_agents.base.storable import StorableAgent
from vepm_agents.baselines.baseline import Baseline
from vepm_agents.storage.archive import Tree
from vepm_agents.storage.paths import TooLargeToCopy
from vepm_envs.errors import InputError, one_line

_N_PROBES, _MOST_PROBED = 64, 2**22
_DATA = (int, float, dict, list, set, deque, np.ndarray, torch.Tensor, torch.nn.Module, type(None))
_LIBRARIES = ("abc", "builtins", "stable_baselines3", "sb3_contrib", "vepm_agents")


class SharedData:
    """The class attributes and globals that a user's class can reach, as they were at first.

    No file holds them, yet a copy in this process would share them and so hide the loss.
    """

    def __init__(self, kind: type) -> None:
        self._first: list[tuple[Any, str, Any]] = []
        for owner in kind.__mro__:
            if owner.__module__.partition(".")[0] not in _LIBRARIES:
                self._remember(owner, set(vars(owner)))
                functions = filter(inspect.isfunction, vars(owner).values())
                used = {name for function in functions for name in _names_in(function.__code__)}
                if module := inspect.getmodule(owner):
                    self._remember(module, used & vars(module).keys())

    def _remember(self, owner: Any, names: set[str]) -> None:
        for name in names:
            if isinstance(value := vars(owner)[name], _DATA) and not name.startswith("__"):
                with suppress(TypeError, RuntimeError):  # it holds what cannot be copied
                    self._first.append((owner, name, copy.deepcopy(value)))

    @contextmanager
    def as_at_first(self) -> Iterator[None]:
        present = [(owner, name, getattr(owner, name)) for owner, name, _ in self._first]
        try:
            for owner, name, value in self._first:
                setattr(owner, name, copy.deepcopy(value))
            yield
        finally:
            for owner, name, value in present:
                setattr(owner, name, value)


def _names_in(code: CodeType) -> set[str]:
    inner = (part for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


class RoundTripped(StorableAgent):
    """Comes first among a class's bases, and tries each `model_state` before it is written."""

    _shared_data: ClassVar[SharedData]
    _loaded_twin: Any = None

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        """The copy is built now and kept, since its constructor may start a log file anew."""
        if self._loaded_twin is None:
            self.model_state()
        return super().learn(*args, **kwargs)  # type: ignore[safe-super]

    def model_state(self) -> Tree:
        state = super().model_state()
        with global_random_state_kept():
            fault = _fault_after_loading(self, state)
        if fault:
            raise InputError(
                f"{self.qualified_name} cannot be stored: after a save and a load its predictions "
                f"{fault}. Keep what it learns in attributes of the agent, as plain data, arrays, "
                "tensors or modules, and not in closures, globals, the class or "
                "_excluded_save_params"
            )
        return state


def _fault_after_loading(agent: RoundTripped, state: Tree) -> str | None:
    obs = _probes(agent._coding.given[0])
    last_obs = agent._last_obs
    with agent._shared_data.as_at_first(), _loaded_copy(agent, state) as twin:
        try:
            theirs = _actions(twin, obs, last_obs)
        except Exception as error:
            theirs = error  # type: ignore[assignment]
    ours = _actions(agent, obs, last_obs)  # a bug in `predict` itself comes out here
    agent.set_model_state(state)  # predicting may have changed it
    if isinstance(theirs, Exception):
        return f"fail ({type(theirs).__name__}: {one_line(theirs)})"
    return None if np.allclose(ours, theirs, equal_nan=True) else "differ"


@contextmanager
def _loaded_copy(agent: RoundTripped, state: Tree) -> Iterator[StorableAgent]:
    twin = agent._loaded_twin
    if twin is None or twin.settings != agent.settings:
        arguments = {"env": None, "device": agent.device, "policy": agent._policy_argument()}
        try:
            twin = agent.from_saved(state, **arguments)
        except TooLargeToCopy:  # then its paths are the user's, or it could not have been loaded
            twin = agent.from_saved(state, **arguments, **state["settings"])
        agent._loaded_twin = twin
    held = dict(vars(twin))
    try:
        twin.set_model_state(state)
        yield twin
    finally:  # what predicting made, a new agent would not have
        vars(twin).clear()
        vars(twin).update(held)


def _probes(space: Any) -> Any:
    """A batch of random observations."""
    one = copy.deepcopy(space).sample()
    parts = one.values() if isinstance(one, dict) else one if isinstance(one, tuple) else [one]
    batch = batch_space(space, np.clip(_MOST_PROBED // sum(map(np.size, parts)), 2, _N_PROBES))
    batch.seed(0)
    return batch.sample()


def _actions(agent: StorableAgent, obs: Any, last_obs: Any) -> np.ndarray:
    """`last_obs` is where training stands, which random observations may never come near."""
    set_random_seed(0)
    actions = [agent.predict(obs, deterministic=True)[0]]
    if last_obs is not None and isinstance(agent, Baseline):
        with agent._as_learner(True):
            actions.append(agent.predict(last_obs, deterministic=True)[0])
    return np.concatenate(list(map(np.ravel, actions)))

"""A policy with no network of its own."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from vepm_agents.storage.archive import Tree


class ArrayLearner(Protocol):
    def q_values(self, obs: np.ndarray, /) -> np.ndarray: ...

    def get_state(self) -> Tree:
        """A flat dict of arrays."""

    def set_state(self, state: Tree) -> None: ...


class ArrayPolicy[Learner: ArrayLearner](BasePolicy):
    """Greedy on a learner's action values. Its `state_dict` is the learner's arrays."""

    action_space: spaces.Discrete
    learner: Learner

    def q_values(self, obs: np.ndarray) -> np.ndarray:
        """(B, A) for observations (B, *shape)."""
        return self.learner.q_values(obs)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        q_values = self.q_values(observation.numpy(force=True))
        return torch.as_tensor(q_values.argmax(axis=1) + self.action_space.start)

    def state_dict(self) -> dict[str, torch.Tensor]:  # type: ignore[override]
        arrays = self.learner.get_state()
        return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:  # type: ignore[override]
        self.learner.set_state({name: x.numpy(force=True) for name, x in state_dict.items()})

"""A `Learner` behind Stable-Baselines3's policy interface."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from vepm_agents.base.array_policy import ArrayPolicy
from vepm_agents.data.spaces import as_array
from vepm_agents.minimal.learner import Learner
from vepm_agents.minimal.settings import MinimalSettings
from vepm_agents.storage.archive import Tree


class MinimalPolicy(ArrayPolicy[Learner]):
    """Its own `predict` is greedy on Q, with no search."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        n_envs: int,
        settings: MinimalSettings,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.learner = Learner(observation_space, int(action_space.n), n_envs, settings)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        if not isinstance(observation, dict):
            return super()._predict(observation)
        parts = {key: part.numpy(force=True) for key, part in observation.items()}
        q_values = self.q_values(as_array(parts, len(next(iter(parts.values())))))
        return torch.as_tensor(q_values.argmax(axis=1) + self.action_space.start)

    def state_dict(self) -> dict[str, torch.Tensor]:  # type: ignore[override]
        leaves = _leaves(self.learner.get_state())
        return {path: torch.from_numpy(np.array(leaf)) for path, leaf in leaves}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:  # type: ignore[override]
        state: Tree = {}
        for path, tensor in state_dict.items():
            (*branches, name), node = path.split("."), state
            for branch in branches:
                node = node.setdefault(branch, {})
            node[name] = tensor.numpy(force=True).copy()
        self.learner.set_state(state)


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, node in tree.items():
        if isinstance(node, dict):
            yield from _leaves(node, f"{prefix}{name}.")
        else:
            yield prefix + name, node

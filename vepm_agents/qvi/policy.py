"""A `Learner` behind Stable-Baselines3's policy interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from vepm_agents.qvi.learner import Learner
from vepm_agents.qvi.settings import QValueIterationSettings
from vepm_envs.errors import InputError
from vepm_envs.wrappers.selection import FeatureSelection


class TablePolicy(BasePolicy):
    """Reads feature values from observations. Its `state_dict` is the learner's tables.

    Args:
        features: The name and number of values of each feature that an observation shows.
        modelled: The names of those to model.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        features: Mapping[str, int],
        modelled: list[str],
        settings: QValueIterationSettings,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.features = dict(features)
        self._reader = FeatureSelection(_Described(observation_space, self.features), None)
        columns = [list(features).index(name) for name in modelled]
        self.learner = Learner(list(features.values()), columns, int(action_space.n), settings)

    def read(self, obs: np.ndarray) -> np.ndarray:
        """The (N, features) values in a batch of observations."""
        space: Any = self.observation_space
        offsets = obs - space.start
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if (outside := (offsets < 0) | (offsets >= sizes) | (offsets % 1 != 0)).any():
            raise InputError(f"the observation {obs[outside.nonzero()[0][0]]} is not in {space}")
        return self._reader(obs)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        q_values = self.learner.q_values(self.read(observation.numpy(force=True)))
        return torch.as_tensor(q_values.argmax(axis=1) + self.action_space.start)  # type: ignore[attr-defined]

    def state_dict(self) -> dict[str, torch.Tensor]:  # type: ignore[override]
        tables = self.learner.get_state()
        return {name: torch.from_numpy(np.array(table)) for name, table in tables.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:  # type: ignore[override]
        self.learner.set_state({name: table.numpy() for name, table in state_dict.items()})


class _Described(gym.Env):
    """Stands in for the env, which a loaded agent may not have."""

    def __init__(self, observation_space: spaces.Space[Any], features: dict[str, int]) -> None:
        self.observation_space, self._features = observation_space, features

    def own_features(self) -> dict[str, int]:
        return self._features

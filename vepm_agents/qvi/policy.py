"""A `Learner` behind Stable-Baselines3's policy interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from vepm_agents.base.array_policy import ArrayPolicy
from vepm_agents.qvi.learner import Learner
from vepm_agents.qvi.settings import QValueIterationSettings
from vepm_envs.wrappers.selection import FeatureSelection


class TablePolicy(ArrayPolicy[Learner]):
    """Reads feature values from observations.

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
        return self._reader(obs)

    def q_values(self, obs: np.ndarray) -> np.ndarray:
        return self.learner.q_values(self.read(obs))


class _Described(gym.Env):
    """Stands in for the env, which a loaded agent may not have."""

    def __init__(self, observation_space: spaces.Space[Any], features: dict[str, int]) -> None:
        self.observation_space, self._features = observation_space, features

    def own_features(self) -> dict[str, int]:
        return self._features

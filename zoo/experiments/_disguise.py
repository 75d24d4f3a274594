"""A wrapper that changes nothing about a task but its units and the order of its features."""

from typing import Any

import gymnasium as gym
import numpy as np


class Disguised(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Shuffles a flat Box, scales its entries by 0.001 to 1,000, and scales the rewards."""

    def __init__(self, env: gym.Env, reward_scale: float) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, reward_scale=reward_scale)
        super().__init__(env)
        [size], rng = env.observation_space.shape or (), np.random.default_rng(0)
        self._order, self._reward_scale = rng.permutation(size), reward_scale
        self._scales = rng.permutation(np.logspace(-3, 3, size, dtype=np.float32))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self.env.reset(**arguments)
        return obs[self._order] * self._scales, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        scaled = float(reward) * self._reward_scale
        return obs[self._order] * self._scales, scaled, terminated, truncated, info

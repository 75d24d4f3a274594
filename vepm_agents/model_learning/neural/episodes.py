"""The env steps that the neural planner takes: exploring, and validating its checkpoints."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.data.rollout import batched
from vepm_agents.model_learning.stopping import Poll

Act = Callable[[np.ndarray], np.ndarray]
Steps = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Observations, the indices of the actions taken there, and whether they ended the episode."""


class Episodes:
    """Plays in `env`, with actions counted from 0, and counts the steps."""

    def __init__(self, env: VecEnv, poll: Poll) -> None:
        self._env, self._poll, self.n_steps = batched(env), poll, 0

    def explore(self, act: Act, n_steps: int, seed: int) -> Iterator[Steps]:
        """Batches of at least `n_steps`, without end."""
        obs = self._reset(seed)
        while True:
            batch = []
            for _ in range(-(-n_steps // self._env.count)):
                actions = act(obs)
                new_obs, _, terminated, _, _ = self._step(actions)
                batch.append((obs, actions, terminated))
                obs = new_obs
            visited, taken, ended = map(np.concatenate, zip(*batch, strict=True))
            yield visited, taken, ended

    def mean_return(self, act: Act, n_episodes: int, max_steps: int, seed: int) -> float:
        """Over each env's first episode, in as many rounds as make `n_episodes`."""
        n_envs = self._env.count
        returns = np.zeros((-(-n_episodes // n_envs), n_envs))
        for i, totals in enumerate(returns):
            obs, playing = self._reset(seed + i * n_envs), np.ones(n_envs, bool)
            for _ in range(max_steps):
                obs, rewards, _, dones, _ = self._step(act(obs))
                totals += rewards * playing
                playing &= ~dones
                if not playing.any():
                    break
        return returns.mean().item()

    def _reset(self, seed: int) -> Any:
        return self._env.reset(seed)

    def _step(self, actions: np.ndarray) -> Any:
        self._poll()
        self.n_steps += len(actions)
        return self._env.step(actions + self._env.action_space.start)

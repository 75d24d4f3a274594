"""Transitions straight from a vector env, for work that needs no Stable-Baselines3 agent."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv


class Step(NamedTuple):
    """One transition for each env. A time limit is done but not terminated."""

    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_obs: np.ndarray  # at the end of an episode its last observation, not the next one's first
    terminated: np.ndarray
    dones: np.ndarray


def roll_out(
    envs: VectorEnv, act: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> Iterator[Step]:
    """Steps without end. `envs` reset in the same step, under a `FactoredObservation`."""
    obs, _ = envs.reset(seed=rng.integers(2**31, size=envs.num_envs).tolist())
    while True:
        actions = act(obs)
        new_obs, rewards, terminated, truncated, info = envs.step(actions)
        dones, next_obs = terminated | truncated, new_obs
        if "final_obs" in info:
            next_obs = np.where(dones[:, None], info["final_obs"], new_obs)
        yield Step(obs, actions, rewards, next_obs, terminated, dones)
        obs = new_obs

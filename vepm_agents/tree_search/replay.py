"""A replay buffer that serves short runs of consecutive transitions."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.spaces import observation_dtype
from vepm_agents.storage.archive import Tree

_STORED = ("obs", "actions", "rewards", "terminated", "has_transition", "cursors")


class Sequences(NamedTuple):
    """B runs of K steps. A run stops with its episode; `valid` is 0 from there on."""

    obs: np.ndarray  # (K + 1, B, *observation shape)
    actions: torch.Tensor  # (K, B)
    rewards: torch.Tensor  # (K, B)
    terminated: torch.Tensor  # (K, B); a time limit is not a termination
    valid: torch.Tensor  # (K, B)


class SequenceReplay:
    """One ring of slots per env, with each observation stored once.

    A transition's next observation is always in the next slot. So the last observation of an
    episode takes a slot of its own, which has no transition and keeps episodes apart.
    """

    def __init__(self, capacity: int, n_envs: int, observation_space: spaces.Space) -> None:
        check_buffer_size(capacity, observation_space)
        self.n_slots = max(-(-capacity // n_envs), 1) + 2
        shape = (self.n_slots, n_envs)
        self.obs = np.zeros(shape, observation_dtype(observation_space))
        self.actions = np.zeros(shape, np.int64)
        self.rewards = np.zeros(shape, np.float32)
        self.terminated = np.zeros(shape, bool)
        self.has_transition = np.zeros(shape, bool)
        self.cursors = np.zeros(n_envs, np.int64)  # slots ever filled, so not wrapped round
        self.n_added = 0
        self._envs = np.arange(n_envs)

    def add(
        self,
        obs: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_obs: np.ndarray,
        terminated: np.ndarray,
        dones: np.ndarray,
    ) -> None:
        """One step of every env. Where `dones` is set, `next_obs` is the episode's last."""
        here = (self.cursors % self.n_slots, self._envs)
        after = ((self.cursors + 1) % self.n_slots, self._envs)
        self.obs[here], self.obs[after] = obs, next_obs
        self.actions[here], self.rewards[here] = actions, rewards
        self.terminated[here] = terminated
        self.has_transition[here], self.has_transition[after] = True, False
        self.cursors += 1 + dones
        self.n_added += len(self._envs)

    def end_episodes(self) -> None:
        """Call when the envs are reset in mid-episode."""
        self.cursors += self.has_transition[(self.cursors - 1) % self.n_slots, self._envs]

    def sample(
        self, batch_size: int, n_steps: int, rng: np.random.Generator, device: torch.device
    ) -> Sequences:
        """Runs that start at uniformly drawn transitions."""
        n_envs = len(self._envs)
        n_filled = min(int(self.cursors.max()), self.n_slots) * n_envs
        starts = np.empty(0, np.int64)
        while len(starts) < batch_size:
            drawn = rng.integers(n_filled, size=2 * batch_size)
            starts = np.append(starts, drawn[self.has_transition.ravel()[drawn]])
        slots, envs = np.divmod(starts[:batch_size], n_envs)
        slots = (slots + np.arange(n_steps + 1)[:, None]) % self.n_slots
        valid = self.has_transition[slots[:-1], envs].cumprod(axis=0)
        slots[1:] = (slots[0] + valid.cumsum(axis=0)) % self.n_slots  # repeat the last observation
        steps = (slots[:-1], envs)
        arrays = (
            self.actions[steps],
            self.rewards[steps],
            self.terminated[steps].astype(np.float32),
            valid.astype(np.float32),
        )
        return Sequences(self.obs[slots, envs], *(torch.from_numpy(a).to(device) for a in arrays))

    def get_state(self) -> Tree:
        filled = max(self.cursors.max() + 1, len(self.cursors))
        return {"n_added": self.n_added} | {n: getattr(self, n)[:filled].copy() for n in _STORED}

    def set_state(self, state: Tree) -> None:
        self.n_added = state["n_added"]
        self.has_transition[:] = False
        for name in _STORED:
            getattr(self, name)[: len(state[name])] = state[name]

"""Epsilon-greedy exploration whose random actions persist.

Follows Dabney et al., "Temporally-Extended epsilon-Greedy Exploration": a random action is held
for n steps with probability proportional to 1 / n, which covers far more ground than dithering.
"""

import numpy as np

from vepm_agents.storage.archive import Tree


class RepeatedExploration:
    """Each env flips its own coin. With `max_repeat=1` this is plain epsilon-greedy."""

    def __init__(self, n_envs: int, n_actions: int, max_repeat: int) -> None:
        self._n_actions = n_actions
        self._cumulative_odds = np.cumsum(1 / np.arange(1, max_repeat + 1))
        self._actions = np.zeros(n_envs, np.int64)
        self._steps_left = np.zeros(n_envs, np.int64)

    def step(self, epsilon: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random actions (n_envs,), and a mask of the envs that take theirs."""
        coins, actions, lengths = rng.random((3, len(self._actions)))
        starting = (self._steps_left == 0) & (coins < epsilon)
        odds = self._cumulative_odds
        self._actions[starting] = actions[starting] * self._n_actions
        self._steps_left[starting] = 1 + np.searchsorted(odds, lengths[starting] * odds[-1])
        exploring = self._steps_left > 0
        self._steps_left -= exploring
        return self._actions.copy(), exploring

    def end_episodes(self, dones: np.ndarray | bool) -> None:
        self._steps_left[dones] = 0

    def get_state(self) -> Tree:
        return {"actions": self._actions.copy(), "steps_left": self._steps_left.copy()}

    def set_state(self, state: Tree) -> None:
        self._actions[:], self._steps_left[:] = state["actions"], state["steps_left"]

"""A finite model whose transition matrices have limited rank, and exact planning in it."""

from typing import NamedTuple

import numpy as np

from vepm_agents.model_learning.stopping import Poll
from vepm_agents.tabular.bellman import BellmanOperator
from vepm_agents.tabular.iteration import find_fixed_point
from vepm_envs.mdp import FactoredMDP

_TOLERANCE = 1e-6  # times the largest reward


class LowRankTransitions(NamedTuple):
    """Given that the episode goes on, action a's transition matrix is `left[a] @ right[a].T`.

    Attributes:
        left: (A, S, rank): for each state, a distribution over `rank` hidden outcomes.
        right: (A, S, rank): for each outcome, a distribution over next states.
    """

    left: np.ndarray
    right: np.ndarray

    def expected(self, values: np.ndarray) -> np.ndarray:
        """The (A, S, V) expected next values of (S, V) `values`."""
        return self.left @ (self.right.mT @ values)


class LowRankBellman(BellmanOperator):
    """The rewards and terminations of `empirical`, with `transitions` in place of its own."""

    def __init__(
        self, empirical: FactoredMDP, gamma: float, transitions: LowRankTransitions, poll: Poll
    ) -> None:
        super().__init__(empirical, gamma, empirical.rewards)
        self.transitions, self.poll = transitions, poll
        self.discounts = gamma * (1 - empirical.terminations.T)

    def backup(self, values: np.ndarray) -> np.ndarray:
        self.poll()
        return self.rewards + self.discounts * self.transitions.expected(values[:, None])[:, :, 0]


def value_iteration(bellman: LowRankBellman, start: np.ndarray | None = None) -> np.ndarray:
    """The model's optimal (S, A) action values, from (S,) values to `start` with."""
    tolerance = _TOLERANCE * np.abs(bellman.rewards.max(axis=0)).max()
    return find_fixed_point(bellman, tolerance=tolerance, initial_values=start).q_values

"""The sufficient statistics of finite transitions: a fit costs the same however many there are."""

import numpy as np
import pandas as pd
from scipy import sparse

from vepm_envs.mdp import FactoredMDP, check_table_size


class Counts:
    """Counts over the S states that were seen, in the order of their indices.

    Attributes:
        states: (S,) their indices.
        visits: (A, S) how often each action was taken in each.
        successors: Sparse (A * S, S): how often that led to each, and the episode went on.
        continuations: (A, S) the row sums of `successors`.
    """

    def __init__(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_states: np.ndarray,
        terminations: np.ndarray,
        n_actions: int,
    ) -> None:
        """Each array is (N,). States are indices, and actions count from 0."""
        went_on = ~terminations
        rows, self.states = pd.factorize(np.concatenate([states, next_states[went_on]]), sort=True)
        n_states = len(self.states)
        shape, n_pairs = (n_actions, n_states), n_actions * n_states
        check_table_size("the counts", n_pairs, "use fewer states or actions")
        pairs, targets = actions * n_states + rows[: len(states)], rows[len(states) :]

        self.visits = np.bincount(pairs, minlength=n_pairs).reshape(shape)
        self._reward_sums = np.bincount(pairs, rewards, n_pairs).reshape(shape)
        edges = np.ones(len(targets)), (pairs[went_on], targets)
        self.successors = sparse.csr_array(edges, shape=(n_pairs, n_states))
        self.continuations = self.successors.sum(axis=1).reshape(shape)

    def empirical_mdp(self, gamma: float) -> FactoredMDP:
        """Mean rewards and frequencies, with no limit on the rank.

        An untried action ends the episode and pays what the worst mean reward, or 0, would for
        ever, so no plan prefers it to a tried one.
        """
        n_actions, n_states = self.visits.shape
        visits = np.maximum(self.visits, 1)
        rewards = self._reward_sums / visits
        rewards[self.visits == 0] = min(rewards.min(), 0) / (1 - gamma)
        frequencies = sparse.diags_array(1 / visits.ravel()) @ self.successors
        return FactoredMDP.from_arrays(
            [frequencies[a * n_states : (a + 1) * n_states] for a in range(n_actions)],
            rewards.T,
            terminations=1 - (self.continuations / visits).T,
        )

"""The sufficient statistics of finite transitions: a fit costs the same however many there are."""

import math
import weakref
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces
from scipy import sparse

from vepm_agents.data.transitions import Transitions
from vepm_envs.errors import InputError
from vepm_envs.mdp import FactoredMDP, check_table_size

_COUNTED: weakref.WeakKeyDictionary[Transitions, Counts] = weakref.WeakKeyDictionary()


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


def counts_of(data: Transitions) -> Counts:
    """Agents that share their transitions count them once."""
    if data not in _COUNTED:
        _COUNTED[data] = Counts(
            state_indices(data.obs, data.observation_space),
            data.actions - data.action_space.start,
            data.rewards,
            state_indices(data.next_obs, data.observation_space),
            data.terminations,
            int(data.action_space.n),
        )
    return _COUNTED[data]


def feature_sizes(space: Any) -> list[int]:
    """The number of values of each feature of a Discrete or a MultiDiscrete."""
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    if math.prod(sizes) > np.iinfo(np.int64).max:
        raise InputError(f"these {len(sizes)} features have too many states for a 64-bit index")
    return sizes


def state_indices(obs: np.ndarray, space: Any) -> np.ndarray:
    """The (N,) row-major indices of observations that are in a Discrete or a MultiDiscrete."""
    sizes = feature_sizes(space)
    strides = np.array([math.prod(sizes[i + 1 :]) for i in range(len(sizes))])
    return (obs - space.start).reshape(len(obs), len(sizes)).astype(np.int64, copy=False) @ strides

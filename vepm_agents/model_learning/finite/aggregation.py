"""Linear features by state aggregation, and approximate policy iteration over them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
lazy from sklearn.cluster import KMeans

from vepm_agents.model_learning.finite.low_rank import LowRankBellman

_MOST_IMPROVEMENTS = 5_000  # a corridor takes one for each cluster


class Aggregation(NamedTuple):
    """Feature c of a state is 1 if the state is in cluster c, and otherwise 0.

    Attributes:
        centroids: (C, F).
        clusters: (S,) the cluster of each state.
        means: Sparse (C, S): averages a table over each cluster, weighting states by their visits.
    """

    centroids: np.ndarray
    clusters: np.ndarray
    means: sparse.csr_array

    @property
    def features(self) -> np.ndarray:
        """(S, C)."""
        return (self.clusters[:, None] == np.arange(len(self.centroids))).astype(float)


def aggregate(
    coordinates: np.ndarray, visits: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> Aggregation:
    """k-means on (S, F) distinct states. Weighting by (S,) `visits` stands for all their copies."""
    n_states, weights = len(coordinates), np.maximum(visits, 1)
    if n_clusters >= n_states:
        clusters = np.arange(n_states)
    elif n_clusters == 1:
        clusters = np.zeros(n_states, int)
    else:
        k_means = KMeans(n_clusters, n_init=1, random_state=int(rng.integers(2**31)))
        labels = k_means.fit_predict(coordinates.astype(float), sample_weight=weights)
        clusters = np.unique(labels, return_inverse=True)[1]  # leaves no cluster empty
    shares = weights / np.bincount(clusters, weights)[clusters]
    means = sparse.csr_array((shares, (clusters, np.arange(n_states))))
    return Aggregation(means @ coordinates, clusters, means)


def lstd_policy_iteration(
    bellman: LowRankBellman, aggregation: Aggregation
) -> tuple[np.ndarray, bool]:
    """Evaluate a policy by LSTD, and improve it by one step in the model, until it stays the same.

    LSTD gets the model's exact expectations at every state, with weights that do not depend on the
    policy. That makes this exact policy iteration in a small MDP over the clusters, so it cannot
    diverge or cycle. Returns (S, A) action values, and whether the policy settled.
    """
    n_clusters, n_states = aggregation.means.shape
    next_features = bellman.transitions.expected(aggregation.features)
    next_features *= bellman.discounts[:, :, None]
    states, policy = np.arange(n_states), _first_best(bellman.rewards)
    for _ in range(_MOST_IMPROVEMENTS):
        bellman.poll()
        system = np.eye(n_clusters) - aggregation.means @ next_features[policy, states]
        weights = np.linalg.solve(system, aggregation.means @ bellman.rewards[policy, states])
        q_values = bellman.rewards + next_features @ weights
        evaluated, policy = policy, _first_best(q_values)
        if np.array_equal(policy, evaluated):
            return q_values.T, True
    return q_values.T, False


def _first_best(q_values: np.ndarray) -> np.ndarray:
    """Greedy on (A, S) values. Rounding must not break ties, or they would flip for ever."""
    return (q_values >= q_values.max(axis=0) - 1e-10 * np.abs(q_values).max()).argmax(axis=0)

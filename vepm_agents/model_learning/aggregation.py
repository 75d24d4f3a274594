"""Linear features by state aggregation, and approximate policy iteration over them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from vepm_agents.model_learning.low_rank import LowRankBellman

_MOST_IMPROVEMENTS = 200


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
        from sklearn.cluster import KMeans  # slow to import, and only linear models get here

        k_means = KMeans(n_clusters, n_init=1, random_state=int(rng.integers(2**31)))
        labels = k_means.fit_predict(coordinates.astype(float), sample_weight=weights)
        clusters = np.unique(labels, return_inverse=True)[1]  # leaves no cluster empty
    shares = weights / np.bincount(clusters, weights)[clusters]
    means = sparse.csr_array((shares, (clusters, np.arange(n_states))))
    return Aggregation(means @ coordinates, clusters, means)


def lstd_policy_iteration(
    bellman: LowRankBellman, aggregation: Aggregation
) -> tuple[np.ndarray, int]:
    """Evaluate a policy by LSTD, improve it by one step in the model, and go on until it repeats.

    LSTD is given the model's exact expectations at every state in the data. Its equations are then
    those of a small MDP over the clusters, which always has a solution, and a bounded one.

    Returns (S, A) action values, and the length of the closing cycle: 1 if the policy converged,
    0 if none came. Of a cycle, the policy with the highest estimated value is kept.
    """
    n_clusters, n_states = aggregation.means.shape
    next_features = bellman.transitions.expected(aggregation.features)
    next_features *= bellman.discounts[:, :, None]
    states, q_values = np.arange(n_states), bellman.rewards
    first_seen: dict[bytes, int] = {}
    history: list[
        tuple[float, np.ndarray]
    ] = []  # a policy's score, and the weights it is greedy on
    weights, cycle = np.zeros(n_clusters), 0
    for step in range(_MOST_IMPROVEMENTS):
        policy = _first_best(q_values)
        if cycle := step - first_seen.setdefault(policy.tobytes(), step):
            break
        system = np.eye(n_clusters) - aggregation.means @ next_features[policy, states]
        evaluated = np.linalg.solve(system, aggregation.means @ bellman.rewards[policy, states])
        history.append((evaluated[aggregation.clusters].mean(), weights))
        weights = evaluated
        q_values = bellman.rewards + next_features @ weights
    if cycle != 1:
        _, weights = max(history[-cycle:], key=lambda entry: entry[0])
    return (bellman.rewards + next_features @ weights).T, cycle


def _first_best(q_values: np.ndarray) -> np.ndarray:
    """Greedy on (A, S) values. Rounding must not break ties, or they would flip for ever."""
    return (q_values >= q_values.max(axis=0) - 1e-10 * np.abs(q_values).max()).argmax(axis=0)

"""Tree search with bootstrapping, for a batch of roots.

Follows Zhao et al., "A Consciousness-Inspired Planning Agent for Model-Based Reinforcement
Learning". The leaves are (node, action) pairs, scored by the discounted reward on the path to the
node plus the discounted Q of the action. A simulation replaces one leaf by the model's prediction
of what follows it. A root action is worth the best leaf below it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vepm_agents.tree_search.settings import SearchRule
from vepm_envs.compilation import allocating_kernel


class Prediction(NamedTuple):
    """What follows an action, for a batch of B."""

    latents: np.ndarray  # (B, L)
    rewards: np.ndarray  # (B,)
    terminations: np.ndarray  # (B,), probabilities
    q_values: np.ndarray  # (B, A), at `latents`


Model = Callable[[np.ndarray, np.ndarray], Prediction]
"""Maps latents (B, L) and actions (B,) to what follows."""


class SearchResult(NamedTuple):
    action_values: np.ndarray  # (B, A)
    depths: np.ndarray  # (B,), model steps to the deepest node


def search(
    latents: np.ndarray,
    q_values: np.ndarray,
    model: Model,
    *,
    gamma: float,
    budget: int,
    rule: SearchRule,
    draws: np.ndarray,
) -> SearchResult:
    """Run `budget` simulations from each root; with none, the action values are `q_values`.

    Args:
        latents: (B, L), the roots.
        q_values: (B, A), at the roots.
        draws: (budget, B), uniform in [0, 1): the choices of the random rule.
    """
    tree = _Tree(latents, q_values, budget)
    for simulation in range(budget):
        parents, actions = _select(
            *tree.frontier, tree.latents, rule == "random", draws[simulation]
        )
        _expand(*tree.frontier, *tree.nodes, simulation + 1, gamma, *model(parents, actions))
    return SearchResult(_back_up(tree.scores, tree.first_actions), tree.depths.max(axis=1))


class _Tree:
    """B trees of N nodes. Node 0 is the root; leaf `node * A + action` indexes a flat score."""

    def __init__(self, latents: np.ndarray, q_values: np.ndarray, budget: int) -> None:
        (batch, n_actions), n_nodes = q_values.shape, budget + 1
        self.scores = np.full((batch, n_nodes, n_actions), -np.inf)  # -inf where there is no leaf
        self.scores[:, 0] = q_values
        open_leaves = np.empty((batch, n_nodes * n_actions), np.int32)
        open_leaves[:, :n_actions] = np.arange(n_actions)
        n_open = np.full(batch, n_actions)
        selected = np.empty(batch, np.int64)  # -1 once every path has ended
        self.frontier = (self.scores, open_leaves, n_open, selected)

        self.latents = np.empty((batch, n_nodes, latents.shape[1]), latents.dtype)
        self.latents[:, 0] = latents
        returns = np.zeros((batch, n_nodes))
        discounts = np.ones((batch, n_nodes))  # includes the chance that the episode goes on
        self.first_actions = np.zeros((batch, n_nodes), np.int64)
        self.depths = np.zeros((batch, n_nodes), np.int64)
        self.nodes = (self.latents, returns, discounts, self.first_actions, self.depths)


@allocating_kernel
def _select(
    scores: np.ndarray,
    open_leaves: np.ndarray,
    n_open: np.ndarray,
    selected: np.ndarray,
    latents: np.ndarray,
    at_random: bool,
    draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Take one open leaf from each tree, and return its latent (B, L) and action (B,)."""
    batch, _, n_actions = scores.shape
    flat_scores = scores.reshape(batch, -1)
    parents = np.zeros((batch, latents.shape[2]), latents.dtype)
    actions = np.zeros(batch, np.int64)
    for b in range(batch):
        if n_open[b] == 0:
            selected[b] = -1
            continue
        if at_random:
            place = int(draws[b] * n_open[b])
        else:
            place, best = 0, -np.inf
            for other in range(n_open[b]):
                if flat_scores[b, open_leaves[b, other]] > best:
                    place, best = other, flat_scores[b, open_leaves[b, other]]
        selected[b] = open_leaves[b, place]
        n_open[b] -= 1
        open_leaves[b, place] = open_leaves[b, n_open[b]]
        parent, actions[b] = divmod(selected[b], n_actions)
        for i in range(latents.shape[2]):
            parents[b, i] = latents[b, parent, i]
    return parents, actions


@allocating_kernel
def _expand(
    scores: np.ndarray,
    open_leaves: np.ndarray,
    n_open: np.ndarray,
    selected: np.ndarray,
    latents: np.ndarray,
    returns: np.ndarray,
    discounts: np.ndarray,
    first_actions: np.ndarray,
    depths: np.ndarray,
    node: int,
    gamma: float,
    next_latents: np.ndarray,
    rewards: np.ndarray,
    terminations: np.ndarray,
    q_values: np.ndarray,
) -> None:
    """Replace each tree's selected leaf by `node` and its leaves."""
    batch, _, n_actions = scores.shape
    for b in range(batch):
        if selected[b] < 0:
            continue
        parent, action = divmod(selected[b], n_actions)
        scores[b, parent, action] = -np.inf
        for i in range(latents.shape[2]):
            latents[b, node, i] = next_latents[b, i]
        returns[b, node] = returns[b, parent] + discounts[b, parent] * rewards[b]
        discounts[b, node] = discounts[b, parent] * gamma * (1 - terminations[b])
        first_actions[b, node] = first_actions[b, parent] if parent > 0 else action
        depths[b, node] = depths[b, parent] + 1
        for a in range(n_actions):
            scores[b, node, a] = returns[b, node] + discounts[b, node] * q_values[b, a]
            if terminations[b] < 0.5:  # a likely ending keeps its scores but is not expanded
                open_leaves[b, n_open[b]] = node * n_actions + a
                n_open[b] += 1


@allocating_kernel
def _back_up(scores: np.ndarray, first_actions: np.ndarray) -> np.ndarray:
    """The best leaf below each root action, (B, A)."""
    batch, n_nodes, n_actions = scores.shape
    values = np.full((batch, n_actions), -np.inf)
    for b in range(batch):
        for node in range(n_nodes):
            for a in range(n_actions):
                first = first_actions[b, node] if node > 0 else a
                values[b, first] = max(values[b, first], scores[b, node, a])
    return values

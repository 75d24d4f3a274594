"""Tree search with bootstrapping, in any model. `compiled.py` has this loop for the default one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vepm_agents.search import tree
from vepm_envs.compilation import kernel

_plant, _select = kernel(tree.plant), kernel(tree.select)
_expand, _back_up = kernel(tree.expand), kernel(tree.back_up)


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
    strategy: tree.Strategy,
    draws: np.ndarray,
) -> SearchResult:
    """Search from each root. With no simulations, the action values are `q_values`.

    Args:
        latents: (B, L), the roots.
        q_values: (B, A), at the roots.
        draws: (simulations, B), uniform in [0, 1): the choices of the random rule.
    """
    (batch, n_actions), budget = q_values.shape, len(draws)
    trees = tree.empty_trees(batch, budget, latents, n_actions)
    size = len(trees.nodes)
    result = SearchResult(np.empty(q_values.shape), np.empty(batch, np.int64))
    for chunk in (slice(start, start + size) for start in range(0, batch, size)):
        _plant(trees, strategy, latents[chunk], q_values[chunk])
        parents = np.empty_like(latents[chunk])
        actions = np.empty(len(parents), np.int64)
        for node, node_draws in enumerate(draws[:, chunk], start=1):
            _select(trees, strategy, node_draws, parents, actions)
            _expand(trees, strategy, node, *model(parents, actions))
        _back_up(trees, strategy, result.action_values[chunk], result.depths[chunk])
    return result

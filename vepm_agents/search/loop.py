"""The loop over simulations: `search` runs it on a Python model, `simulate` on a compiled one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vepm_agents.search import tree
from vepm_envs.compilation import allocating_rule, kernel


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
    trees = tree.empty_trees(len(latents), len(draws), latents, q_values.shape[1])
    return SearchResult(*_simulate_in_python(model, (), trees, strategy, latents, q_values, draws))


def _loop(plant: Callable, select: Callable, expand: Callable, back_up: Callable) -> Callable:
    """The loop over these stages: rules to compile it whole, or kernels to run it in Python."""

    def simulate(
        model: Callable[..., Any],
        context: tuple[Any, ...],
        trees: tree.Trees,
        strategy: tree.Strategy,
        latents: np.ndarray,
        q_values: np.ndarray,
        draws: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`search`, in as many roots at once as there are `trees`.

        `model(latents, actions, *context)` returns the fields of a `Prediction`.
        """
        batch, size = len(latents), len(trees.nodes)
        values, depths = np.empty(q_values.shape), np.empty(batch, np.int64)
        for start in range(0, batch, size):
            chunk = slice(start, start + size)
            plant(trees, strategy, latents[chunk], q_values[chunk])
            parents, actions = np.empty_like(latents[chunk]), np.empty_like(depths[chunk])
            for node in range(1, len(draws) + 1):
                select(trees, strategy, draws[node - 1, chunk], parents, actions)
                expand(trees, strategy, node, *model(parents, actions, *context))
            back_up(trees, strategy, values[chunk], depths[chunk])
        return values, depths

    return simulate


_STAGES = tree.plant, tree.select, tree.expand, tree.back_up
simulate = allocating_rule(_loop(*_STAGES))
_simulate_in_python = _loop(*map(kernel, _STAGES))

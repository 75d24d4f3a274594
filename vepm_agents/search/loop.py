"""The loop over simulations: `search` runs it on a Python model, `simulate` on a compiled one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vepm_agents.search import tree
from vepm_agents.search.tree import Prediction
from vepm_envs.compilation import allocating_rule, kernel, rule

Model = Callable[[np.ndarray, np.ndarray], Prediction]
"""Maps latents (B, L) and actions (B,) to what follows."""

Step = Callable[[np.ndarray, np.ndarray, Prediction, Any], None]
"""A `Model` that makes no arrays: it writes to a `Prediction`, and is handed a context."""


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
    n = len(trees.nodes)
    found = Prediction(
        np.empty_like(latents[:n]), np.empty(n), np.empty(n), np.empty_like(q_values[:n])
    )
    arguments = found, trees, strategy, latents, q_values, draws
    return SearchResult(*_simulate_in_python(_ask, model, *arguments))


def _ask(latents: np.ndarray, actions: np.ndarray, found: Prediction, model: Model) -> None:
    for place, part in zip(found, model(latents, actions), strict=True):
        place[: len(part)] = part


def _loop(plant: Callable, select: Callable, expand: Callable, back_up: Callable) -> Callable:
    """The loop over these stages: rules to compile it whole, or kernels to run it in Python."""

    @rule
    def grow(
        step: Step,
        context: Any,
        found: Prediction,
        trees: tree.Trees,
        strategy: tree.Strategy,
        draws: np.ndarray,
        parents: np.ndarray,
        actions: np.ndarray,
    ) -> None:
        """Apart, since compiled code that may allocate counts references at every call."""
        for node in range(1, len(draws) + 1):
            select(trees, strategy, draws[node - 1], parents, actions)
            step(parents, actions, found, context)
            expand(trees, strategy, node, len(actions), found)

    @allocating_rule
    def simulate(
        step: Step,
        context: Any,
        found: Prediction,
        trees: tree.Trees,
        strategy: tree.Strategy,
        latents: np.ndarray,
        q_values: np.ndarray,
        draws: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`search`, in as many roots at once as there are `trees`, and rows in `found`."""
        batch, size = len(latents), len(trees.nodes)
        values, depths = np.empty(q_values.shape), np.empty(batch, np.int64)
        for start in range(0, batch, size):
            chunk = slice(start, start + size)
            parents, actions = np.empty_like(latents[chunk]), np.empty_like(depths[chunk])
            plant(trees, strategy, latents[chunk], q_values[chunk])
            grow(step, context, found, trees, strategy, draws[:, chunk], parents, actions)
            back_up(trees, strategy, values[chunk], depths[chunk])
        return values, depths

    return simulate


_STAGES = tree.plant, tree.select, tree.expand, tree.back_up
simulate = _loop(*_STAGES)
_simulate_in_python = _loop(*map(kernel, _STAGES))

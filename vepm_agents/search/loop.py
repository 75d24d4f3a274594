"""The loop over simulations: `search` runs it on a Python model, `simulate` on a compiled one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vepm_agents.search import tree
from vepm_agents.search.tree import Prediction
from vepm_envs.compilation import kernel, large_rule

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
    result = SearchResult(np.empty(q_values.shape), np.empty(len(latents), np.int64))
    _simulate_in_python(_ask, model, found, trees, strategy, latents, q_values, draws, result)
    return result


def _ask(latents: np.ndarray, actions: np.ndarray, found: Prediction, model: Model) -> None:
    for place, part in zip(found, model(latents, actions), strict=True):
        place[: len(part)] = part


def _loop(plant: Callable, select: Callable, expand: Callable, back_up: Callable) -> Callable:
    """The loop over these stages: rules to compile it whole, or kernels to run it in Python."""

    @large_rule
    def simulate(
        step: Step,
        context: Any,
        found: Prediction,
        trees: tree.Trees,
        strategy: tree.Strategy,
        latents: np.ndarray,
        q_values: np.ndarray,
        draws: np.ndarray,
        result: SearchResult,
    ) -> None:
        """`search` into `result`, from as many roots at once as there are `trees`."""
        size = len(trees.nodes)
        for start in range(0, len(latents), size):
            chunk, n = slice(start, start + size), min(len(latents) - start, size)
            plant(trees, strategy, latents[chunk], q_values[chunk])
            for node in range(1, len(draws) + 1):
                select(trees, strategy, draws[node - 1, chunk])
                step(trees.parents[:n], trees.actions[:n], found, context)
                expand(trees, strategy, node, n, found)
            back_up(trees, strategy, result.action_values[chunk], result.depths[chunk])

    return simulate


_STAGES: tuple[Any, ...] = tree.plant, tree.select, tree.expand, tree.back_up
simulate = _loop(*_STAGES)
_simulate_in_python = _loop(*map(kernel, _STAGES))

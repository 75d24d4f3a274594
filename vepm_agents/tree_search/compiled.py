"""The default networks, and the whole search in them, with no trip through torch.

A search makes many small calls, and eager torch's overhead would outweigh their arithmetic. Here
each row is also summed in one fixed order, so its result does not depend on the rest of the batch.
"""

from typing import Any, NamedTuple

import numpy as np

from vepm_agents.search import tree
from vepm_agents.search.loop import Prediction, SearchResult, simulate
from vepm_agents.tree_search.compiled_layers import Weights, forward, prepare
from vepm_agents.tree_search.networks import MLP, TreeSearchPolicy
from vepm_envs.compilation import allocating_kernel, allocating_rule, large_rule

_ROOTS = 32  # searched together: they share each read of the weights, and still fit in the cache


class _Model(NamedTuple):
    dynamics: Weights
    q_net: Weights
    latent_mean: np.ndarray
    latent_spread: np.ndarray
    reward_range: np.ndarray


class CompiledNetworks:
    """`EagerNetworks` on views of the weights: on the CPU, it follows them as they train."""

    def __init__(self, policy: TreeSearchPolicy) -> None:
        model = policy.model
        self._n_actions = model.n_actions
        statistics = (model.latent_mean, model.latent_spread, model.reward_range)
        self._model = _Model(
            _weights(model.mlp), _weights(policy.q_net), *(s.numpy(force=True) for s in statistics)
        )
        self._encoder = _weights(policy.encoder.mlp)
        self._inputs = policy.encoder.inputs.compiled()
        parts = (policy.encoder, policy.q_net, model)
        self._viewed = [weight for part in parts for weight in part.parameters()]
        self._addresses = [weight.data_ptr() for weight in self._viewed]

    @staticmethod
    def can_run(policy: TreeSearchPolicy) -> bool:
        return all(type(part) is MLP for part in (policy.q_net, policy.model.mlp))

    def is_current(self) -> bool:
        addresses = [weight.data_ptr() for weight in self._viewed]
        return self._viewed[0].is_cpu and addresses == self._addresses

    def encode(self, obs: np.ndarray) -> np.ndarray:
        return _apply(self._encoder, np.maximum(self._inputs(obs), 0))

    def q_values(self, latents: np.ndarray) -> np.ndarray:
        return _apply(self._model.q_net, latents)

    def step(self, latents: np.ndarray, actions: np.ndarray) -> Prediction:
        following, rewards, ends, q_values = _step_once(self._model, latents, actions.copy())
        n, size = latents.shape
        return Prediction(
            following[:n, :size].copy(), rewards, ends, q_values[:n, : self._n_actions]
        )

    def search(
        self, latents: np.ndarray, q_values: np.ndarray, strategy: tree.Strategy, draws: np.ndarray
    ) -> SearchResult:
        trees = tree.empty_trees(min(len(latents), _ROOTS), len(draws), latents, q_values.shape[1])
        return SearchResult(*_search(self._model, trees, strategy, latents, q_values, draws))


def _weights(mlp: object) -> Weights:
    assert isinstance(mlp, MLP)
    return tuple((weight.numpy(force=True), bias.numpy(force=True)) for weight, bias in mlp.layers)


@allocating_kernel
def _apply(weights: Weights, x: np.ndarray) -> np.ndarray:
    """An MLP, from (B, in) to (B, out)."""
    inputs, layers = prepare(weights, min(len(x), _ROOTS))
    y = np.empty((len(x), len(weights[-1][1])), np.float32)
    for start in range(0, len(x), _ROOTS):
        n = min(len(x) - start, _ROOTS)
        for b in range(n):
            for i in range(x.shape[1]):
                inputs[b, i] = x[start + b, i]
        forward(layers, inputs, n)
        for b in range(n):
            for i in range(y.shape[1]):
                y[start + b, i] = layers[-1].outputs[b, i]
    return y


@allocating_kernel
def _search(
    model: _Model,
    trees: tree.Trees,
    strategy: tree.Strategy,
    latents: np.ndarray,
    q_values: np.ndarray,
    draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    result = SearchResult(np.empty(q_values.shape), np.empty(len(latents), np.int64))
    found, context = _workspace(model, len(trees.nodes))
    simulate(_step, context, found, trees, strategy, latents, q_values, draws, result)
    return result.action_values, result.depths


@allocating_kernel
def _step_once(model: _Model, latents: np.ndarray, actions: np.ndarray) -> Prediction:
    found, context = _workspace(model, len(actions))
    _step(latents, actions, found, context)
    return found


@allocating_rule
def _workspace(model: _Model, n_rows: int) -> tuple[Prediction, tuple[Any, ...]]:
    """Where `_step` writes, with padded latents and Q values, and what else it needs."""
    inputs, dynamics = prepare(model.dynamics, n_rows)
    reached, q_net = prepare(model.q_net, n_rows)
    found = Prediction(reached, np.empty(n_rows), np.empty(n_rows), q_net[-1].outputs)
    return found, (model, inputs, dynamics, q_net)


@large_rule
def _step(
    latents: np.ndarray, actions: np.ndarray, found: Prediction, context: tuple[Any, ...]
) -> None:
    """`EagerNetworks.step`, into `found`."""
    model, inputs, dynamics, q_net = context
    n, size, outputs = len(actions), len(model.latent_mean), dynamics[-1].outputs
    for b in range(n):
        for i in range(size):
            inputs[b, i] = (latents[b, i] - model.latent_mean[i]) / model.latent_spread[i]
        for i in range(size, len(model.dynamics[0][0])):
            inputs[b, i] = i - size == actions[b]
    forward(dynamics, inputs, n)
    lowest, highest = model.reward_range[0], model.reward_range[1]
    for b in range(n):
        for i in range(size):
            found.latents[b, i] = latents[b, i] + outputs[b, i] * model.latent_spread[i]
        found.rewards[b] = lowest + (highest - lowest) / (1 + np.exp(-outputs[b, size]))
        found.terminations[b] = 1 / (1 + np.exp(-outputs[b, size + 1]))
    forward(q_net, found.latents, n)

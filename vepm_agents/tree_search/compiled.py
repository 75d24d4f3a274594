"""The networks' forward pass without torch, for acting.

A search makes many small calls, and eager torch's overhead would outweigh their arithmetic. Here
each row is also summed in one fixed order, so its result does not depend on the rest of the batch.
"""

import functools

import numpy as np
import torch

from vepm_agents.tree_search.networks import MLP, TreeSearchPolicy
from vepm_agents.tree_search.search import Prediction
from vepm_envs.compilation import allocating_kernel

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]


class CompiledNetworks:
    """A view of a policy's present weights; on the CPU nothing is copied."""

    def __init__(self, policy: TreeSearchPolicy) -> None:
        self._inputs = policy.encoder.inputs
        self._encoder, self._q_net = _layers(policy.encoder.mlp), _layers(policy.q_net)
        model = policy.model
        self._model = (
            _layers(model.mlp),
            model.latent_mean.numpy(force=True),
            model.latent_spread.numpy(force=True),
            model.reward_range.numpy(force=True),
        )

    @torch.no_grad()
    def encode(self, obs: np.ndarray) -> np.ndarray:
        """(B, *shape) to (B, L)."""
        hidden = self._inputs(torch.tensor(obs, device=self._inputs.table.device))
        return _mlp(self._encoder, hidden.relu_().numpy(force=True))

    def q_values(self, latents: np.ndarray) -> np.ndarray:
        """(B, L) to (B, A)."""
        return _mlp(self._q_net, latents)

    def step(self, latents: np.ndarray, actions: np.ndarray) -> Prediction:
        return Prediction(*_step(*self._model, self._q_net, latents, actions))


def _layers(mlp: MLP) -> Layers:
    return tuple((weight.numpy(force=True), bias.numpy(force=True)) for weight, bias in mlp.layers)


@allocating_kernel
def _step(
    model: Layers,
    mean: np.ndarray,
    spread: np.ndarray,
    reward_range: np.ndarray,
    q_net: Layers,
    latents: np.ndarray,
    actions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`LatentModel.forward`, with the logits decoded and the next Q values."""
    batch, size = latents.shape
    inputs = np.zeros((batch, len(model[0][0])), np.float32)
    for b in range(batch):
        for i in range(size):
            inputs[b, i] = (latents[b, i] - mean[i]) / spread[i]
        inputs[b, size + actions[b]] = 1
    outputs = _mlp(model, inputs)
    following, rewards, terminations = np.empty_like(latents), np.empty(batch), np.empty(batch)
    lowest, highest = reward_range
    for b in range(batch):
        for i in range(size):
            following[b, i] = latents[b, i] + outputs[b, i] * spread[i]
        rewards[b] = lowest + (highest - lowest) / (1 + np.exp(-outputs[b, size]))
        terminations[b] = 1 / (1 + np.exp(-outputs[b, size + 1]))
    return following, rewards, terminations, _mlp(q_net, following)


@allocating_kernel
def _mlp(layers: Layers, x: np.ndarray) -> np.ndarray:
    for i in range(len(layers)):
        x = _linear(x, layers[i][0], layers[i][1], i > 0)
    return x


@functools.partial(allocating_kernel, fastmath={"contract"})
def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu_first: bool) -> np.ndarray:
    """`x @ weight + bias`, visiting only the inputs that are not zero: after a ReLU, few are."""
    n_in, n_out = weight.shape
    y = np.empty((len(x), n_out), np.float32)
    active = np.zeros(n_in + 4, np.uint32)
    amounts = np.zeros(n_in + 4, np.float32)
    for b in range(len(x)):
        n_active = 0
        for i in range(n_in):
            active[n_active], amounts[n_active] = i, x[b, i]
            n_active += x[b, i] > 0 if relu_first else x[b, i] != 0
        for i in range(4):
            amounts[n_active + i] = 0
        for j in range(n_out):
            y[b, j] = bias[j]
        for k in range(0, n_active, 4):  # four at a time, to load and store y less often
            i0, i1, i2, i3 = active[k], active[k + 1], active[k + 2], active[k + 3]
            a0, a1, a2, a3 = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
            for j in range(n_out):
                partial = y[b, j] + a0 * weight[i0, j] + a1 * weight[i1, j]
                y[b, j] = partial + a2 * weight[i2, j] + a3 * weight[i3, j]
    return y

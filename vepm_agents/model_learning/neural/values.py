"""The value functions that a neural model is made to predict: (B, F) states to (B, V) values."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vepm_agents.model_learning.neural.q_network import INPUT_SCALE, QNetwork

Values = Callable[[Tensor], Tensor]


def random_values(n_values: int, n_features: int, width: int, generator: torch.Generator) -> Values:
    """Freshly drawn networks with the hidden layer of a `QNetwork`, and one output each."""
    drawn = torch.randn(
        n_values, n_features + 2, width, generator=generator, device=generator.device
    )
    return _networks(drawn[:, :-1] / (n_features + 1) ** 0.5, drawn[:, -1:] * (16 / width) ** 0.5)


def learnt_values(networks: Sequence[QNetwork], sample: Tensor) -> Values:
    """The action values of each network, less a constant, at spread 1 over `sample` states."""
    first, second = (
        torch.tensor(np.stack(layer), device=sample.device)
        for layer in zip(*((n.first, n.dueling.T @ n.second) for n in networks), strict=True)
    )
    spread = _networks(first, second)(sample).std(dim=0, correction=0).clamp(min=1e-6)
    return _networks(first, second / spread.reshape(len(networks), -1, 1))


def _networks(first: Tensor, second: Tensor) -> Values:
    """`first` is (networks, F + 1, width), and `second` (networks, outputs, width)."""
    weights, biases = INPUT_SCALE * first[:, :-1], first[:, -1:]

    def values(states: Tensor) -> Tensor:
        hidden = torch.baddbmm(biases, states.expand(len(first), -1, -1), weights).relu_()
        return (hidden @ second.mT).transpose(0, 1).flatten(1)

    return values

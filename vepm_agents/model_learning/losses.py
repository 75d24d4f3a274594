"""The two losses, for each kind of model. Nothing else differs between the two learners."""

from collections.abc import Callable

import torch
from torch import Tensor

# Finite models. Action a's transition matrix is `left[a] @ right[a].T`, from two (A, S, rank)
# factors, and is never multiplied out.


def finite_ve_loss(
    left: Tensor, right: Tensor, values: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """The squared error in the expected next value, summed over (S, V) `values`.

    `targets` are those expectations in the data, (A, S, V), and `weights` each pair's share of
    the data, (A, S).
    """
    expected = left @ (right.mT @ values)
    return (weights * (expected - targets).square().sum(dim=2)).sum()


def finite_mle_loss(
    left: Tensor, right: Tensor, sources: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """The negative log-likelihood of E distinct transitions, with their (E,) shares of the data.

    `sources` and `targets` are (E,): `a * S + s` for the state, and for the next state.
    """
    paths = left.flatten(0, 1).index_select(0, sources) * right.flatten(0, 1).index_select(
        0, targets
    )
    return -weights @ (paths.sum(dim=1) + 1e-20).log()


# Neural models, which predict one next state: (B, F), as is the real one.


def neural_ve_loss(predicted: Tensor, real: Tensor, values: Callable[[Tensor], Tensor]) -> Tensor:
    """The squared error in the next value. `values` maps (B, F) states to (B, V)."""
    return torch.nn.functional.mse_loss(values(predicted), values(real))


def neural_mle_loss(predicted: Tensor, real: Tensor) -> Tensor:
    """The negative log-likelihood under Gaussian noise of fixed size, up to constants."""
    return torch.nn.functional.mse_loss(predicted, real)

"""The rank-limited neural model."""

import itertools

import torch
from torch import Tensor, nn

# Inputs are shrunk, and outputs grown, by this factor. That starts tanh in its linear range, so
# the model extrapolates to the states that a good policy reaches and a random one does not.
_SHRINK = 0.05


class LowRankLinear(nn.Module):
    """An affine map whose matrix is a product through `rank` dimensions."""

    def __init__(self, n_in: int, n_out: int, rank: int) -> None:
        super().__init__()
        rank = min(rank, n_in, n_out)  # no matrix has more
        self.down = nn.Parameter(torch.zeros(n_in, rank))
        self.up = nn.Parameter(torch.zeros(rank, n_out))
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x @ self.down, self.up)


class LowRankNetwork(nn.Module):
    """Two tanh layers. It has no skip connection, which would get round the rank limit."""

    def __init__(self, n_features: int, n_actions: int, width: int, rank: int) -> None:
        super().__init__()
        sizes = [n_features + n_actions, width, width, n_features + 1]
        self.layers = nn.ModuleList(LowRankLinear(*io, rank) for io in itertools.pairwise(sizes))
        self._n_actions = n_actions

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        for name, weight in self.named_parameters():
            drawn = torch.zeros(weight.shape)
            if not name.endswith("bias"):
                nn.init.orthogonal_(drawn, generator=generator)
            weight.copy_(drawn)

    def forward(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Standardised (B, F) states and (B,) actions, to (B, F) next states and (B,) rewards."""
        x = torch.cat([states, nn.functional.one_hot(actions, self._n_actions)], dim=1)
        first, second, last = self.layers
        outputs = last(second(first(_SHRINK * x).tanh()).tanh()) / _SHRINK
        return outputs[:, :-1], outputs[:, -1]

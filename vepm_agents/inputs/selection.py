"""Which inputs the encoder keeps: a group lasso on each input's weights, in units of the noise.

Adam divides a weight's gradient by its typical size. So a pull of `strength` learning rates per
update beats exactly those inputs whose gradient is mostly noise, whatever the scale of the rewards,
the noise of the env or the rarity of the input: one strength serves every env.
"""

import math

import torch

from vepm_agents.inputs.layers import InputLayer

_TINY = 1e-12


def sizes(layer: InputLayer) -> torch.Tensor:
    """The root mean square of each input's largest row of weights, flat."""
    table = layer.table.detach()
    rows = torch.linalg.vector_norm(table, dim=1) / math.sqrt(table.shape[1])
    per_input = rows.new_zeros(math.prod(layer.input_shape))
    return per_input.scatter_reduce_(0, layer.owners, rows, "amax")


@torch.no_grad()
def shrink(layer: InputLayer, pull: float, floor: float) -> None:
    """The proximal step: shrink each input by up to `pull`, and drop those left under `floor`.

    The pull fades to nothing at the size of a typical kept input, as in Zhang's "Nearly Unbiased
    Variable Selection under Minimax Concave Penalty". Otherwise later layers would grow to make up
    for it, until the inputs that matter were as small as the noise.
    """
    before = sizes(layer)
    typical = (before.square().sum() / (before.sum() + _TINY)).clamp(min=2 * floor + _TINY)
    after = (before - pull * (1 - before / typical).clamp(min=0)).clamp(min=0)
    layer.table.mul_((after / before.clamp(min=_TINY)).index_select(0, layer.owners)[:, None])
    layer.gates.copy_((after >= floor).index_select(0, layer.owners))


def strengths(layer: InputLayer) -> torch.Tensor:
    """`sizes` in the shape of the inputs, with zero for those dropped."""
    size = sizes(layer)
    is_open = torch.zeros_like(size).scatter_reduce_(0, layer.owners, layer.gates, "amax")
    return (size * is_open).reshape(layer.input_shape)

"""Which inputs a network keeps: a group lasso on each input's weights, in units of the noise.

Adam divides a weight's gradient by its typical size. So a pull of `strength` learning rates per
update beats exactly those inputs whose gradient is mostly noise, whatever the scale of the rewards,
the noise of the env or the rarity of the input: one strength serves every env.
"""

import math
from collections.abc import Sequence

import torch

from vepm_agents.inputs.layers import (
    CodeInputs,
    DictInputs,
    ExtractedInputs,
    InputLayer,
    layers_by_key,
)
from vepm_agents.inputs.relevance import Relevance

_FLOOR = 2.0  # in first learning rates: an input that is any smaller is only Adam's jitter
_STEPS_TO_SEE_ALL_CODES = 1000
_TINY = 1e-12


class Selector:
    """Learns which inputs of `layer` to drop, as `adam` (or an AdamW) trains it.

    It has no state of its own: the layer holds the gates, and the optimiser the count of steps.
    """

    def __init__(self, layer: InputLayer | DictInputs, adam: torch.optim.Optimizer) -> None:
        self._layers, self._adam = layers_by_key(layer), adam

    def step(self, strength: float, ramp: float = 1.0) -> None:
        """Call after each step of the optimiser.

        Args:
            strength: The pull on a weak input, in learning rates. At 0 nothing is dropped.
            ramp: From 0 to 1, to bring selection in while the first values are being learnt.
        """
        for layer in self._layers.values():
            if strength:
                groups = self._adam.param_groups
                [group] = [g for g in groups if any(p is layer.table for p in g["params"])]
                first_rate = group.get("initial_lr", self._adam.defaults["lr"])
                shrink(layer, ramp * strength * group["lr"], ramp * _FLOOR * first_rate)
            if isinstance(layer, CodeInputs):
                self._prepare_for_new_codes(layer)

    def relevance(self, names: Sequence[str] | None = None) -> Relevance:
        """What is kept. `names` are those of the entries, and apply to one row of codes."""
        layers = self._layers.values()
        named = all(isinstance(one, CodeInputs) and len(one.input_shape) == 1 for one in layers)
        maps = {key: _strengths(layer).numpy(force=True) for key, layer in self._layers.items()}
        extracted = any(isinstance(one, ExtractedInputs) for one in layers)
        return Relevance(maps, names if named else None, extracted=extracted)

    def _prepare_for_new_codes(self, layer: CodeInputs) -> None:
        """Keep a new kind of object from wrecking what has been learnt.

        Adam takes huge steps on a weight whose gradients have all been zero, so the rows of unseen
        codes borrow the others' record.
        """
        record = self._adam.state[layer.table]
        if int(record["step"]) % _STEPS_TO_SEE_ALL_CODES == 0:
            unseen, squares = layer.quieten_unseen_codes(), record["exp_avg_sq"]
            if not unseen.all():
                squares[unseen] = squares[~unseen].mean(dim=0)


def _sizes(layer: InputLayer) -> torch.Tensor:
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
    before = _sizes(layer)
    typical = (before.square().sum() / (before.sum() + _TINY)).clamp(min=2 * floor + _TINY)
    after = (before - pull * (1 - before / typical).clamp(min=0)).clamp(min=0)
    layer.table.mul_((after / before.clamp(min=_TINY)).index_select(0, layer.owners)[:, None])
    layer.gates.copy_((after >= floor).index_select(0, layer.owners))


def _strengths(layer: InputLayer) -> torch.Tensor:
    """`_sizes` in the shape of the inputs, with zero for those dropped."""
    size = _sizes(layer)
    is_open = torch.zeros_like(size).scatter_reduce_(0, layer.owners, layer.gates, "amax")
    return (size * is_open).reshape(layer.input_shape)

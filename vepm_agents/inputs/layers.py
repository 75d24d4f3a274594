"""A network's first layer: a linear map of the observation, coded to suit its space."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from torch import nn

from vepm_agents.data.spaces import observation_dtype
from vepm_agents.inputs.pictures import SMALLEST_PICTURE, PatchCNN
from vepm_agents.inputs.row_sums import (
    CenteredSum,
    rows_off_background,
    sum_amounts,
    sum_codes,
)
from vepm_envs.errors import InputError

MAX_CODES_IN_BOX = 32  # an integer Box with more values than this holds amounts, not codes
MAX_WEIGHTS = 10**8
_CODE_SCALE = 0.16
_RAREST = 1e-3  # codes rarer than this are scaled alike
_EXTRACTED_NORM = 2.0  # the typical length of an extractor's centred features

Forward = Callable[[np.ndarray], np.ndarray]


class Coding(NamedTuple):
    """How an input layer reads observations."""

    width: int = 64  # of its output
    selectable: bool = False  # whether a `Selector` will drop inputs; only then are gates stored
    center: bool = True  # subtract each input's running mean
    convolve: bool = False  # read pictures through `PatchCNN`


class InputLayer(nn.Module):
    """Maps observations (B, *shape) to (B, width): the sum of a table's rows, less its mean.

    Centring keeps what is always present, such as a fixed number of moving objects, from serving
    as a bias that goes missing when the objects change. The table starts at zero, so that a code
    never seen in training has no effect of its own.

    Each row belongs to an input (a cell, a feature or a dimension) and is multiplied by that
    input's gate, 0 or 1. Gradients ignore the gates, so a dropped input can earn its way back.
    """

    mean: torch.Tensor
    gates: torch.Tensor
    owners: torch.Tensor

    def __init__(self, rows_per_entry: np.ndarray, coding: Coding, channel_axis: int = 2) -> None:
        """Entries with three axes are a grid, in which a cell's channels are one input."""
        super().__init__()
        n_rows, width = int(rows_per_entry.sum()), coding.width
        if n_rows * width > MAX_WEIGHTS:
            raise InputError(
                f"the observation space needs {n_rows * width:,} input weights, over the limit of "
                f"{MAX_WEIGHTS:,}: lower encoder_size, or use a factored observation"
            )
        shape = rows_per_entry.shape or (1,)
        channels = (channel_axis,) if len(shape) == 3 else ()
        self.input_shape = tuple(size for axis, size in enumerate(shape) if axis not in channels)
        self.center = coding.center
        self.table = nn.Parameter(torch.zeros(n_rows, width))
        self.bias = nn.Parameter(torch.empty(width).uniform_(0, 0.1))
        self.register_buffer("mean", torch.zeros(n_rows))
        self.register_buffer("gates", torch.ones(n_rows), persistent=coding.selectable)
        inputs = np.arange(math.prod(self.input_shape)).reshape(self.input_shape)
        owners = np.broadcast_to(np.expand_dims(inputs, channels), shape).repeat(
            rows_per_entry.ravel()
        )
        self.register_buffer("owners", torch.tensor(owners), persistent=False)

    def forward(self, obs: np.ndarray, momentum: float = 0.0) -> torch.Tensor:
        """A `momentum` above 0 first moves the statistics towards this batch; 1 sets them."""
        raise NotImplementedError

    def compiled(self) -> Forward:
        """`forward` for acting, on views of the weights."""
        return torch.no_grad()(lambda obs: self(obs).numpy(force=True))

    def _views(self, *others: torch.Tensor) -> list[np.ndarray]:
        tensors = (self.table, self.bias, self.mean, self.gates, *others)
        return [tensor.numpy(force=True) for tensor in tensors]


class CodeInputs(InputLayer):
    """One row for each value of each entry, as a one-hot coding has.

    An entry's commonest value is its background and adds no row, so the cost follows what is
    happening in a grid, not its size. Rows are scaled to about the same spread: otherwise many
    common codes drown the few rare ones. Both are set once, from the first data.
    """

    background: torch.Tensor
    gain: torch.Tensor

    def __init__(self, lows: np.ndarray, sizes: np.ndarray, coding: Coding) -> None:
        super().__init__(sizes.astype(np.int64), coding)
        self._lows, self._sizes = lows.astype(np.int64).ravel(), sizes.astype(np.int64).ravel()
        self.register_buffer("background", torch.tensor(self._lows))
        self.register_buffer("gain", torch.ones(len(self.table)))

    def forward(self, obs: np.ndarray, momentum: float = 0.0) -> torch.Tensor:
        if momentum == 1:
            self.background.copy_(torch.tensor(_flat(obs)).long().mode(dim=0).values)
        found = self._active_rows(obs, self.background.numpy(force=True))
        rows, offsets = (torch.from_numpy(array).to(self.gain.device) for array in found)
        if momentum == 1:
            frequency = torch.bincount(rows, minlength=len(self.gain)) / len(obs)
            self.gain.copy_(_CODE_SCALE * (frequency + _RAREST).rsqrt())
        amounts = self.gain.index_select(0, rows)
        if momentum and self.center:
            self.mean.lerp_(torch.bincount(rows, amounts, len(self.mean)) / len(obs), momentum)
        total = CenteredSum.apply(self.table, self.mean, self.gates, rows, offsets, amounts)
        return total + self.bias

    def compiled(self) -> Forward:
        *weights, background = self._views(self.gain, self.background)
        return lambda obs: sum_codes(*weights, *self._active_rows(obs, background))

    def quieten_unseen_codes(self) -> torch.Tensor:
        """Scale the codes not yet seen as common ones, and return a mask of their rows.

        They have no effect so far. If they come now, the world has changed and they may be many.
        """
        unseen = (self.mean == 0) & self.center
        self.gain.masked_fill_(unseen, _CODE_SCALE)
        return unseen

    def _active_rows(self, obs: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows to add (n,), and where each observation's start (B,)."""
        return rows_off_background(_flat(obs), background, self._lows, self._sizes)


class AmountInputs(InputLayer):
    """One row for each entry, weighted by its value over its running spread.

    With `distances`, a second row is weighted by the distance from the mean. Without it, an input
    that matters alike in both directions has no gradient at zero, and once dropped stays dropped.
    """

    spread: torch.Tensor

    def __init__(
        self,
        shape: tuple[int, ...],
        coding: Coding,
        distances: bool = False,
        channel_axis: int = 2,
    ) -> None:
        super().__init__(np.full(shape, 1 + distances), coding, channel_axis)
        self._distances = distances
        self.register_buffer("spread", torch.ones(math.prod(shape)))

    def forward(self, obs: np.ndarray, momentum: float = 0.0) -> torch.Tensor:
        def centered(amounts: torch.Tensor, mean: torch.Tensor) -> torch.Tensor:
            if momentum and self.center:
                mean.lerp_(amounts.detach().mean(dim=0), momentum)
            return amounts - mean

        values, means = self._values(obs), self.mean.view(len(self.spread), -1)
        if momentum:
            spread = self._measure_spread(values.detach())
            self.spread.lerp_(torch.where(spread > 1e-6, spread, self.spread), momentum)
        amounts = centered(values / self.spread, means[:, 0])
        if self._distances:
            amounts = torch.stack([amounts, centered(amounts.abs(), means[:, 1])], dim=2).flatten(1)
        gated = torch.addcmul(self.table, self.table.detach(), self.gates[:, None] - 1)
        return torch.addmm(self.bias, amounts, gated)

    def compiled(self) -> Forward:
        table, bias, mean, gates, spread = self._views(self.spread)
        return lambda obs: sum_amounts(table, bias, mean, gates, spread, _flat(obs, np.float32))

    def _values(self, obs: np.ndarray) -> torch.Tensor:
        return torch.tensor(_flat(obs, np.float32), device=self.spread.device)

    def _measure_spread(self, values: torch.Tensor) -> torch.Tensor:
        return (values - values.mean(dim=0)).square().mean(dim=0).sqrt()


class ExtractedInputs(AmountInputs):
    """The outputs of a features extractor, (B, F) or (B, rows, columns, F), read as amounts."""

    def __init__(self, space: spaces.Space, extractor: nn.Module, coding: Coding) -> None:
        self._space = space
        with torch.no_grad():
            blank = np.zeros(2, observation_dtype(space))
            shape = extractor(self._preprocess(blank, torch.device("cpu"))).shape[1:]
        super().__init__(tuple(shape), coding)
        self.extractor = extractor

    compiled = InputLayer.compiled

    def _values(self, obs: np.ndarray) -> torch.Tensor:
        return self.extractor(self._preprocess(obs, self.spread.device)).flatten(1)

    def _measure_spread(self, values: torch.Tensor) -> torch.Tensor:
        """One for all: a feature that is silent now may not be after the next update."""
        return super()._measure_spread(values).square().sum().sqrt() / _EXTRACTED_NORM

    def _preprocess(self, obs: np.ndarray, device: torch.device) -> Any:
        def tensor(part: np.ndarray) -> torch.Tensor:
            return torch.tensor(part.copy(), device=device)

        keys = obs.dtype.names
        return preprocess_obs(
            {k: tensor(obs[k]) for k in keys} if keys else tensor(obs), self._space
        )


class DictInputs(nn.Module):
    """The sum of a layer for each key."""

    def __init__(self, layers: dict[str, InputLayer]) -> None:
        super().__init__()
        self.by_key, self.layers = layers, nn.ModuleList(layers.values())

    def forward(self, obs: np.ndarray, momentum: float = 0.0) -> torch.Tensor:
        return torch.stack([layer(obs[key], momentum) for key, layer in self.by_key.items()]).sum(0)

    def compiled(self) -> Forward:
        parts = {key: layer.compiled() for key, layer in self.by_key.items()}
        return lambda obs: np.add.reduce([part(obs[key]) for key, part in parts.items()])


def make_input_layer(space: spaces.Space, coding: Coding) -> InputLayer | DictInputs:
    """The layer that suits `space`. Call it once with `momentum=1` before it learns."""
    if isinstance(space, spaces.Dict):
        return DictInputs({key: _array_layer(space[key], coding) for key in sorted(space)})
    return _array_layer(space, coding)


def layers_by_key(layer: InputLayer | DictInputs) -> dict[str, InputLayer]:
    """By their key in a Dict observation; any other's one layer has the key ""."""
    return layer.by_key if isinstance(layer, DictInputs) else {"": layer}


def _array_layer(space: spaces.Space, coding: Coding) -> InputLayer:
    if isinstance(space, spaces.Discrete):
        lows, sizes = np.array([space.start]), np.array([space.n])
    elif isinstance(space, spaces.MultiDiscrete):
        lows, sizes = space.start, space.nvec
    elif isinstance(space, spaces.MultiBinary):
        lows, sizes = np.zeros(space.shape), np.full(space.shape, 2)
    elif is_image_space(space):  # Stable-Baselines3 has put its channels first
        assert space.shape is not None
        if coding.convolve and min(space.shape[1:]) >= SMALLEST_PICTURE:
            return ExtractedInputs(space, PatchCNN(space), coding)
        return AmountInputs(space.shape, coding, coding.selectable, channel_axis=0)
    else:
        assert isinstance(space, spaces.Box)
        lows, sizes = space.low, space.high.astype(float) - space.low + 1
        if np.issubdtype(space.dtype, np.floating) or sizes.max() > MAX_CODES_IN_BOX:
            return AmountInputs(space.shape, coding, distances=coding.selectable)
    return CodeInputs(lows, sizes, coding)


def _flat(obs: np.ndarray, dtype: Any = None) -> np.ndarray:
    return np.ascontiguousarray(obs.reshape(len(obs), math.prod(obs.shape[1:])), dtype)

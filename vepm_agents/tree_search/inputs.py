"""The encoder's first layer: a linear map of the observation, coded to suit its space."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn
from torch.nn import functional

from vepm_envs.compilation import allocating_kernel

MAX_CODES_IN_BOX = 32  # an integer Box with more values than this holds amounts, not codes
MAX_WEIGHTS = 10**8
_CODE_SCALE = 0.16
_RAREST = 1e-3  # codes rarer than this are scaled alike


class InputLayer(nn.Module):
    """Maps observations (B, *shape) to (B, width): the sum of a table's rows, less its mean.

    Centring keeps what is always present, such as a fixed number of moving objects, from serving
    as a bias that goes missing when the objects change. The table starts at zero, so that a code
    never seen in training has no effect of its own.
    """

    mean: torch.Tensor

    def __init__(self, n_rows: int, width: int, center: bool) -> None:
        super().__init__()
        if n_rows * width > MAX_WEIGHTS:
            raise ValueError(
                f"the observation space needs {n_rows * width:,} input weights, over the limit of "
                f"{MAX_WEIGHTS:,}: lower encoder_size, or use a factored observation"
            )
        self.center = center
        self.table = nn.Parameter(torch.zeros(n_rows, width))
        self.bias = nn.Parameter(torch.empty(width).uniform_(0, 0.1))
        self.register_buffer("mean", torch.zeros(n_rows))

    def forward(self, obs: torch.Tensor, momentum: float = 0.0) -> torch.Tensor:
        """A `momentum` above 0 first moves the statistics towards this batch; 1 sets them."""
        rows, offsets, amounts = self._active_rows(obs.reshape(len(obs), -1), momentum)
        if momentum and self.center:
            self.mean.lerp_(torch.bincount(rows, amounts, len(self.mean)) / len(obs), momentum)
        return _CenteredSum.apply(self.table, self.mean, rows, offsets, amounts) + self.bias

    def _active_rows(
        self, obs: torch.Tensor, momentum: float
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For obs (B, D): the rows to add (n,), where each obs's start (B,), and their weights."""
        raise NotImplementedError


class CodeInputs(InputLayer):
    """One row for each value of each entry, as a one-hot coding has.

    An entry's commonest value is its background and adds no row, so the cost follows what is
    happening in a grid, not its size. Rows are scaled to about the same spread: otherwise many
    common codes drown the few rare ones. Both are set once, from the first data.
    """

    background: torch.Tensor
    gain: torch.Tensor

    def __init__(self, lows: np.ndarray, sizes: np.ndarray, width: int, center: bool) -> None:
        super().__init__(int(sizes.sum()), width, center)
        self._lows, self._sizes = lows.astype(np.int64), sizes.astype(np.int64)
        self.register_buffer("background", torch.tensor(self._lows))
        self.register_buffer("gain", torch.ones(len(self.table)))

    def _active_rows(
        self, obs: torch.Tensor, momentum: float
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        if momentum == 1:
            self.background.copy_(obs.long().mode(dim=0).values)
        found = _rows_off_background(
            obs.numpy(force=True), self.background.numpy(force=True), self._lows, self._sizes
        )
        rows, offsets = (torch.from_numpy(array).to(obs.device) for array in found)
        if momentum == 1:
            frequency = torch.bincount(rows, minlength=len(self.gain)) / len(obs)
            self.gain.copy_(_CODE_SCALE * (frequency + _RAREST).rsqrt())
        return rows, offsets, self.gain.index_select(0, rows)


class AmountInputs(InputLayer):
    """One row for each entry, weighted by its value over its running spread."""

    spread: torch.Tensor

    def __init__(self, n_entries: int, width: int, center: bool) -> None:
        super().__init__(n_entries, width, center)
        self.register_buffer("spread", torch.ones(n_entries))

    def _active_rows(
        self, obs: torch.Tensor, momentum: float
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        obs = obs.float()
        if momentum:
            spread = obs.std(dim=0, correction=0)
            self.spread.lerp_(torch.where(spread > 1e-6, spread, self.spread), momentum)
        batch, n_entries = obs.shape
        rows = torch.arange(n_entries, device=obs.device).repeat(batch)
        offsets = torch.arange(batch, device=obs.device) * n_entries
        return rows, offsets, (obs / self.spread).flatten()


class _CenteredSum(torch.autograd.Function):
    """`(x - mean) @ table` for a sparse x.

    torch's own gradient of `embedding_bag` sorts, which on a CPU costs ten times the sum itself.
    """

    @staticmethod
    def forward(
        ctx: Any,
        table: torch.Tensor,
        mean: torch.Tensor,
        rows: torch.Tensor,
        offsets: torch.Tensor,
        amounts: torch.Tensor,
    ) -> torch.Tensor:
        ctx.save_for_backward(mean, rows, offsets, amounts)
        return _sum_rows(table, rows, offsets, amounts).sub_(mean @ table)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        mean, rows, offsets, amounts = ctx.saved_tensors
        transposed = _transpose(rows.numpy(force=True), offsets.numpy(force=True), len(mean))
        order, users, starts = (torch.from_numpy(array).to(rows.device) for array in transposed)
        total = _sum_rows(gradient, users, starts, amounts.index_select(0, order))
        return total.addmm_(mean[:, None], gradient.sum(0, keepdim=True), alpha=-1), *[None] * 4


def _sum_rows(
    table: torch.Tensor, rows: torch.Tensor, offsets: torch.Tensor, amounts: torch.Tensor
) -> torch.Tensor:
    return functional.embedding_bag(
        rows, table.detach(), offsets, mode="sum", per_sample_weights=amounts
    )


def make_input_layer(space: spaces.Space, width: int, center: bool) -> InputLayer:
    if isinstance(space, spaces.Discrete):
        lows, sizes = np.array(space.start), np.array(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        lows, sizes = space.start, space.nvec
    elif isinstance(space, spaces.MultiBinary):
        lows, sizes = np.zeros(space.shape), np.full(space.shape, 2)
    else:
        assert isinstance(space, spaces.Box)
        lows, sizes = space.low, space.high.astype(float) - space.low + 1
        if np.issubdtype(space.dtype, np.floating) or sizes.max() > MAX_CODES_IN_BOX:
            return AmountInputs(lows.size, width, center)
    return CodeInputs(lows.ravel(), sizes.ravel(), width, center)


@allocating_kernel
def _rows_off_background(
    obs: np.ndarray, background: np.ndarray, lows: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    first_rows = np.cumsum(sizes) - sizes
    rows, offsets = np.empty(obs.size, np.int64), np.empty(len(obs), np.int64)
    n_rows = 0
    for b in range(len(obs)):
        offsets[b] = n_rows
        for entry in range(obs.shape[1]):
            if obs[b, entry] != background[entry]:
                code = obs[b, entry] - lows[entry]
                if not 0 <= code < sizes[entry] or code != int(code):
                    raise ValueError("an observation has a value outside the observation space")
                rows[n_rows] = first_rows[entry] + int(code)
                n_rows += 1
    return rows[:n_rows], offsets


@allocating_kernel
def _transpose(
    rows: np.ndarray, offsets: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regroup by row: each use's place in `rows`, its observation, and where each row's start."""
    counts = np.bincount(rows, minlength=n_rows)
    starts = np.cumsum(counts) - counts
    order, users, free = np.empty_like(rows), np.empty_like(rows), starts.copy()
    for b in range(len(offsets)):
        for use in range(offsets[b], offsets[b + 1] if b + 1 < len(offsets) else len(rows)):
            order[free[rows[use]]], users[free[rows[use]]] = use, b
            free[rows[use]] += 1
    return order, users, starts

"""The arithmetic of the input layers: weighted sums of a few rows of a large table."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from vepm_envs.compilation import allocating_kernel, rule
from vepm_envs.errors import InputError


class CenteredSum(torch.autograd.Function):
    """`((x - mean) * gates) @ table` for a sparse x, with the gradient of gates that are all 1.

    torch's own gradient of `embedding_bag` sorts, which on a CPU costs ten times the sum itself.
    """

    @staticmethod
    def forward(
        ctx: Any,
        table: torch.Tensor,
        mean: torch.Tensor,
        gates: torch.Tensor,
        rows: torch.Tensor,
        offsets: torch.Tensor,
        amounts: torch.Tensor,
    ) -> torch.Tensor:
        ctx.save_for_backward(mean, rows, offsets, amounts)
        total = _bag(table, rows, offsets, amounts * gates.index_select(0, rows))
        return total.sub_((mean * gates) @ table)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        mean, rows, offsets, amounts = ctx.saved_tensors
        transposed = _transpose(rows.numpy(force=True), offsets.numpy(force=True), len(mean))
        order, users, starts = (torch.from_numpy(array).to(rows.device) for array in transposed)
        total = _bag(gradient, users, starts, amounts.index_select(0, order))
        return total.addmm_(mean[:, None], gradient.sum(0, keepdim=True), alpha=-1), *[None] * 5


def _bag(
    table: torch.Tensor, rows: torch.Tensor, offsets: torch.Tensor, amounts: torch.Tensor
) -> torch.Tensor:
    return functional.embedding_bag(
        rows, table.detach(), offsets, mode="sum", per_sample_weights=amounts
    )


@allocating_kernel
def sum_codes(
    table: np.ndarray,
    bias: np.ndarray,
    mean: np.ndarray,
    gates: np.ndarray,
    gain: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """`CodeInputs.forward`, (B, width)."""
    start = bias.copy()
    for row in range(len(table)):
        _add_row(start, table, row, -mean[row] * gates[row])
    sums = np.empty((len(offsets), len(bias)), np.float32)
    for b in range(len(offsets)):
        for j in range(len(bias)):
            sums[b, j] = start[j]
        for row in rows[offsets[b] : offsets[b + 1] if b + 1 < len(offsets) else len(rows)]:
            _add_row(sums[b], table, row, gain[row] * gates[row])
    return sums


@allocating_kernel
def sum_amounts(
    table: np.ndarray,
    bias: np.ndarray,
    mean: np.ndarray,
    gates: np.ndarray,
    spread: np.ndarray,
    obs: np.ndarray,
) -> np.ndarray:
    """`AmountInputs.forward`, (B, width)."""
    sums, rows_per_entry = np.empty((len(obs), len(bias)), np.float32), len(table) // len(spread)
    for b in range(len(obs)):
        for j in range(len(bias)):
            sums[b, j] = bias[j]
        for entry in range(len(spread)):
            row = entry * rows_per_entry
            amount = obs[b, entry] / spread[entry] - mean[row]
            _add_row(sums[b], table, row, amount * gates[row])
            if rows_per_entry == 2:
                _add_row(sums[b], table, row + 1, (abs(amount) - mean[row + 1]) * gates[row + 1])
    return sums


@rule
def _add_row(sums: np.ndarray, table: np.ndarray, row: int, amount: float) -> None:
    if amount != 0:
        for j in range(len(sums)):
            sums[j] += amount * table[row, j]


@allocating_kernel
def rows_off_background(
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
                    raise InputError("an observation has a value outside the observation space")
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

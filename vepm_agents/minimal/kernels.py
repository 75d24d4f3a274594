"""The arithmetic of a `Network`. Arrays are C-contiguous float32, and no row affects another."""

import functools

import numpy as np

from vepm_agents.tree_search import lanes
from vepm_agents.tree_search.lanes import WIDTH
from vepm_envs.compilation import kernel

_reordering_kernel = functools.partial(kernel, fastmath={"reassoc", "contract"})
_ZERO, _EPSILON = np.float32(0), np.float32(1e-5)
MOMENTUM, SQUARES_MOMENTUM = np.float32(0.9), np.float32(0.995)


@kernel
def multiply(
    left: np.ndarray, transposed: bool, right: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """`out = bias + left @ right`, or with `left.T`. Its width is a multiple of `WIDTH`."""
    n_rows, width = out.shape
    flat = np.uint64(left.shape[1]), np.uint64(1)
    down, along = (flat[1], flat[0]) if transposed else flat
    entries = left.flat
    for column in range(0, width, WIDTH):
        for row in range(0, n_rows, 4):
            # Four rows share each read of `right`. Past the end, the last is done again.
            last = n_rows - 1
            rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
            a, b = np.uint64(rows[0]) * down, np.uint64(rows[1]) * down
            c, d = np.uint64(rows[2]) * down, np.uint64(rows[3]) * down
            sum_a = sum_b = sum_c = sum_d = lanes.load(bias, column)
            for k in range(len(right)):
                weights, place = lanes.load(right, k * width + column), np.uint64(k) * along
                sum_a = lanes.multiply_add(lanes.spread(entries[a + place]), weights, sum_a)
                sum_b = lanes.multiply_add(lanes.spread(entries[b + place]), weights, sum_b)
                sum_c = lanes.multiply_add(lanes.spread(entries[c + place]), weights, sum_c)
                sum_d = lanes.multiply_add(lanes.spread(entries[d + place]), weights, sum_d)
            lanes.store(out, rows[0] * width + column, sum_a)
            lanes.store(out, rows[1] * width + column, sum_b)
            lanes.store(out, rows[2] * width + column, sum_c)
            lanes.store(out, rows[3] * width + column, sum_d)


@_reordering_kernel
def activate(sums: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    """Layer normalisation of `sums` (B, H) in place, with its `gains` (B,), then ReLU to `out`."""
    share = np.float32(1 / sums.shape[1])
    for b in range(len(sums)):
        total = squares = _ZERO
        for j in range(sums.shape[1]):
            total += sums[b, j]
            squares += sums[b, j] * sums[b, j]
        mean = total * share
        gains[b] = gain = np.float32(1) / np.sqrt(abs(squares * share - mean * mean) + _EPSILON)
        for j in range(sums.shape[1]):
            sums[b, j] = value = (sums[b, j] - mean) * gain
            out[b, j] = value if value > _ZERO else _ZERO


@_reordering_kernel
def deactivate(normalised: np.ndarray, gains: np.ndarray, gradient: np.ndarray) -> None:
    """Take `gradient` (B, H) back through `activate`, in place."""
    share = np.float32(1 / gradient.shape[1])
    for b in range(len(gradient)):
        total = along = _ZERO
        for j in range(gradient.shape[1]):
            gradient[b, j] = value = gradient[b, j] * np.float32(normalised[b, j] > _ZERO)
            total += value
            along += value * normalised[b, j]
        total, along, gain = total * share, along * share, gains[b]
        for j in range(gradient.shape[1]):
            gradient[b, j] = (gradient[b, j] - total - along * normalised[b, j]) * gain


@kernel
def adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rate: np.float32,
    kept: np.float32,
) -> None:
    """One step of Loshchilov and Hutter's AdamW on flat arrays, whose decay leaves `kept`."""
    for i in range(len(weights)):
        means[i] = gradient[i] + MOMENTUM * (means[i] - gradient[i])
        square = gradient[i] * gradient[i] + np.float32(1e-18)
        squares[i] = square + SQUARES_MOMENTUM * (squares[i] - square)
        weights[i] = kept * weights[i] - rate * means[i] / np.sqrt(squares[i])

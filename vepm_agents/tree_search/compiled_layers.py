"""Linear layers for compiled code. They visit only nonzero inputs: after a ReLU, few are."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vepm_agents.tree_search import lanes
from vepm_agents.tree_search.lanes import WIDTH
from vepm_envs.compilation import allocating_rule, large_rule, rule

Weights = tuple[tuple[np.ndarray, np.ndarray], ...]
"""An MLP: each layer's weight (in, out) and bias (out,)."""

_WORD = 2 * WIDTH  # inputs whose being nonzero is held in the bits of one integer
_MAX_COLUMNS = 4  # so few outputs are quicker one by one than padded to a whole panel


class Layer(NamedTuple):
    """Padded with zeros to whole words, and laid out in the order in which it is read."""

    panels: np.ndarray  # (P, in, WIDTH): the weights of the first P * WIDTH outputs
    columns: np.ndarray  # (C, in): those of the rest
    bias: np.ndarray  # (out,)
    outputs: np.ndarray  # (rows, out), overwritten by each call
    active: np.ndarray  # (rows / 2, in / _WORD), likewise


@allocating_rule
def prepare(weights: Weights, n_rows: int) -> tuple[np.ndarray, tuple[Layer, ...]]:
    """A place for up to `n_rows` inputs, and the layers to pass to `forward` with it."""
    n_rows += n_rows % 2
    inputs = np.zeros((n_rows, _padded(len(weights[0][0]))), np.float32)
    return inputs, _pack_all(weights, n_rows)


@large_rule
def forward(layers: tuple[Layer, ...], x: np.ndarray, n_rows: int) -> None:
    """Write the MLP's outputs for the first `n_rows` of `x` to its last layer's `outputs`."""
    for i in range(len(layers)):
        _linear(layers[i], layers[i - 1].outputs if i else x, n_rows, i + 1 < len(layers))


@rule
def _padded(size: int) -> int:
    return -(-size // _WORD) * _WORD


@allocating_rule
def _pack_all(weights: Weights, n_rows: int) -> tuple[Layer, ...]:
    """A tuple, which numba can build only by recursion. A list would be reference-counted."""
    layers = (_pack(weights[0][0], weights[0][1], n_rows),)
    if len(weights) == 1:
        return layers
    return layers + _pack_all(weights[1:], n_rows)


@allocating_rule
def _pack(weight: np.ndarray, bias: np.ndarray, n_rows: int) -> Layer:
    n_in, n_out = weight.shape
    n_columns = n_out % WIDTH if n_out % WIDTH <= _MAX_COLUMNS else 0
    layer = Layer(
        np.empty((-((n_columns - n_out) // WIDTH), n_in, WIDTH), np.float32),
        np.zeros((n_columns, _padded(n_in)), np.float32),
        np.zeros(_padded(n_out), np.float32),
        np.zeros((n_rows, _padded(n_out)), np.float32),
        np.empty((n_rows // 2, _padded(n_in) // _WORD), np.int64),
    )
    for panel, first in enumerate(range(0, n_out - n_columns, WIDTH)):
        for i in range(n_in):
            if first + WIDTH <= n_out:
                lanes.store(layer.panels[panel], i * WIDTH, lanes.load(weight, i * n_out + first))
            else:
                for j in range(WIDTH):
                    layer.panels[panel, i, j] = weight[i, first + j] if first + j < n_out else 0
    for column in range(n_columns):
        for i in range(n_in):
            layer.columns[column, i] = weight[i, n_out - n_columns + column]
    for j in range(n_out):
        layer.bias[j] = bias[j]
    return layer


@rule
def _linear(layer: Layer, x: np.ndarray, n_rows: int, relu: bool) -> None:
    """Two rows share each read of a weight. Adding zero is exact, so neither affects the other."""
    y, n_in, n_pairs = layer.outputs, x.shape[1], (n_rows + 1) // 2
    for pair in range(n_pairs):
        for word in range(n_in // _WORD):
            place = 2 * pair * n_in + word * _WORD
            layer.active[pair, word] = _nonzero(x, place) | _nonzero(x, place + n_in)
    for panel in range(len(layer.panels)):
        weights = layer.panels[panel]  # small enough to stay in the nearest cache
        for pair in range(n_pairs):
            x0, x1 = x[2 * pair], x[2 * pair + 1]
            y0 = y1 = lanes.load(layer.bias, panel * WIDTH)
            for word in range(n_in // _WORD):
                active = layer.active[pair, word]
                while active:
                    i = np.uint64(word * _WORD + trailing_zeros(active))  # type: ignore[call-arg]
                    row = lanes.load(weights, i * np.uint64(WIDTH))
                    y0 = lanes.multiply_add(lanes.spread(x0[i]), row, y0)
                    y1 = lanes.multiply_add(lanes.spread(x1[i]), row, y1)
                    active &= active - 1
            lanes.store(y[2 * pair], panel * WIDTH, lanes.relu(y0) if relu else y0)
            lanes.store(y[2 * pair + 1], panel * WIDTH, lanes.relu(y1) if relu else y1)
    for column in range(len(layer.columns)):
        j = len(layer.panels) * WIDTH + column
        for b in range(n_rows):
            sums = lanes.spread(0.0)
            for first in range(0, n_in, WIDTH):
                row = lanes.load(layer.columns, column * n_in + first)
                sums = lanes.multiply_add(lanes.load(x, b * n_in + first), row, sums)
            output = lanes.total(sums) + layer.bias[j]
            y[b, j] = max(output, 0) if relu else output


@rule
def _nonzero(x: np.ndarray, place: int) -> int:
    low, high = lanes.load(x, place), lanes.load(x, place + WIDTH)
    return lanes.nonzero(low) | lanes.nonzero(high) << WIDTH

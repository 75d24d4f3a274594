"""Linear layers for compiled code. They visit only nonzero inputs: after a ReLU, few are."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vepm_agents.tree_search import lanes
from vepm_agents.tree_search.lanes import WIDTH
from vepm_envs.compilation import allocating_rule, rule

Weights = tuple[tuple[np.ndarray, np.ndarray], ...]
"""An MLP: each layer's weight (in, out) and bias (out,)."""

_MAX_COLUMNS = 8  # so few outputs are quicker one by one than padded to a whole panel


class Layer(NamedTuple):
    """Padded with zeros to whole lanes, and laid out in the order in which it is read."""

    panels: np.ndarray  # (P, in, WIDTH): the weights of the first P * WIDTH outputs
    columns: np.ndarray  # (C, in): those of the rest
    bias: np.ndarray  # (out,)
    outputs: np.ndarray  # (rows, out), overwritten by each call


@allocating_rule
def prepare(weights: Weights, n_rows: int) -> tuple[np.ndarray, list[Layer]]:
    """A place for up to `n_rows` inputs, and the layers to pass to `forward` with it."""
    inputs = np.zeros((n_rows, _padded(len(weights[0][0]))), np.float32)
    return inputs, [_pack(weight, bias, n_rows) for weight, bias in weights]


@allocating_rule
def forward(layers: list[Layer], x: np.ndarray, n_rows: int) -> np.ndarray:
    """The MLP's outputs for the first `n_rows` of `x`, padded."""
    for i, layer in enumerate(layers):
        _linear(layer, x, n_rows, i + 1 < len(layers))
        x = layer.outputs
    return x


@rule
def _padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


@allocating_rule
def _pack(weight: np.ndarray, bias: np.ndarray, n_rows: int) -> Layer:
    n_in, n_out = weight.shape
    n_columns = n_out % WIDTH if n_out % WIDTH <= _MAX_COLUMNS else 0
    layer = Layer(
        np.empty((_padded(n_out - n_columns) // WIDTH, n_in, WIDTH), np.float32),
        np.zeros((n_columns, _padded(n_in)), np.float32),
        np.zeros(_padded(n_out), np.float32),
        np.zeros((n_rows, _padded(n_out)), np.float32),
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
    y, n_in = layer.outputs, x.shape[1]
    for panel in range(len(layer.panels)):
        weights = layer.panels[panel]
        for first in range(0, n_in, WIDTH):  # 16 KiB of weights, which stay in the nearest cache
            for b in range(n_rows):
                place = b * y.shape[1] + panel * WIDTH
                sums = lanes.load(y, place) if first else lanes.load(layer.bias, panel * WIDTH)
                active = lanes.nonzero(lanes.load(x, b * n_in + first))
                while active:
                    i = np.uint64(first + trailing_zeros(active))  # type: ignore[call-arg]
                    row = lanes.load(weights, i * np.uint64(WIDTH))
                    sums = lanes.multiply_add(lanes.spread(x[b, i]), row, sums)
                    active &= active - 1
                lanes.store(y, place, lanes.relu(sums) if relu and first + WIDTH == n_in else sums)
    for column in range(len(layer.columns)):
        j = len(layer.panels) * WIDTH + column
        for b in range(n_rows):
            sums = lanes.spread(0.0)
            for first in range(0, n_in, WIDTH):
                row = lanes.load(layer.columns, column * n_in + first)
                sums = lanes.multiply_add(lanes.load(x, b * n_in + first), row, sums)
            output = lanes.total(sums) + layer.bias[j]
            y[b, j] = max(output, 0) if relu else output

"""A small network that learns several times as fast as torch's, whose overhead would dominate."""

import itertools
from collections.abc import Callable

import numpy as np

from vepm_agents.minimal import kernels
from vepm_agents.storage.archive import Tree
from vepm_agents.tree_search.lanes import WIDTH

BATCH = 256
_WEIGHT_DECAY = 0.01
_ONES = np.ones((1, BATCH), np.float32)

Gradient = Callable[[np.ndarray], np.ndarray]
"""From a network's outputs (B, n_outputs) to the gradient of each row's loss."""


class Network:
    """Two hidden layers with layer normalisation and ReLU, and their Adam. Outputs start at 0.

    Attributes:
        parameters: All of them, flat.
        layers: Views of `parameters`: each layer's weights (in, out) with its bias as a last row.
    """

    def __init__(
        self, n_inputs: int, width: int, n_outputs: int, rng: np.random.Generator | None
    ) -> None:
        """With no `rng` the weights are left at 0, to be set."""
        self.n_inputs, self.n_outputs, self._n_steps = n_inputs, n_outputs, 0
        self._width = width = _padded(width)
        self._shapes = [(n_inputs + 1, width), (width + 1, width), (width + 1, _padded(n_outputs))]
        size = sum(rows * columns for rows, columns in self._shapes)
        self.parameters, self._gradient, self._means, self._squares = _aligned(4, size)
        self.layers, self._gradients = self._split(self.parameters), self._split(self._gradient)
        self._sums, self._hidden, self._errors = _aligned(3, 2, BATCH, width)
        self._gains, self._outputs = _aligned(2, BATCH), _aligned(BATCH, _padded(n_outputs))
        self._zeros = _aligned(max(width, _padded(n_outputs)))
        if rng is not None:
            for layer in self.layers[:-1]:
                layer[:] = rng.uniform(-1, 1, layer.shape) / np.sqrt(len(layer))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(N, n_inputs) float32 to (N, n_outputs)."""
        outputs = np.empty((len(inputs), self.n_outputs), np.float32)
        for start in range(0, len(inputs), BATCH):
            outputs[start : start + BATCH] = self._forward(inputs[start : start + BATCH])
        return outputs

    def descend(self, inputs: np.ndarray, gradient_of: Gradient, rate: float) -> None:
        """One step on the mean loss of up to `BATCH` rows."""
        n = len(inputs)
        gradient, errors = gradient_of(self._forward(inputs)), self._outputs[:n]
        np.divide(gradient, n, out=errors[:, : self.n_outputs])
        for depth in (2, 1, 0):
            below, sink = self._hidden[depth - 1, :n] if depth else inputs, self._gradients[depth]
            kernels.multiply(below, True, errors, self._zeros, sink[:-1])
            kernels.multiply(_ONES, False, errors, self._zeros, sink[-1:])
            if depth:
                weights = np.ascontiguousarray(self.layers[depth][:-1].T)
                earlier = self._errors[depth - 1, :n]
                kernels.multiply(errors, False, weights, self._zeros, earlier)
                kernels.deactivate(self._sums[depth - 1, :n], self._gains[depth - 1], earlier)
                errors = earlier
        self._n_steps += 1
        unbiased = (1 - float(kernels.SQUARES_MOMENTUM) ** self._n_steps) ** 0.5
        state = self.parameters, self._gradient, self._means, self._squares
        kernels.adam(*state, np.float32(rate * unbiased), np.float32(1 - rate * _WEIGHT_DECAY))

    def rewired(self, inputs: np.ndarray, outputs: np.ndarray) -> Network:
        """A copy whose inputs and outputs are these of ours. At -1 is a new one, with weights 0."""
        new = Network(len(inputs), self._width, len(outputs), None)
        rows, columns = np.append(inputs, self.n_inputs), np.flatnonzero(outputs >= 0)
        for ours, theirs in (self.parameters, new.parameters), (self._squares, new._squares):
            (first, second, last), to = self._split(ours), new._split(theirs)
            to[0][rows >= 0], to[1][:] = first[rows[rows >= 0]], second
            to[2][:, columns] = last[:, outputs[columns]]
        # With no record of its gradients' size, Adam would move a new weight far too fast.
        new._squares[new._squares == 0] = self._squares.mean()
        new._n_steps = self._n_steps
        return new

    def get_state(self) -> Tree:
        arrays = np.stack([self.parameters, self._means, self._squares])
        return {"arrays": arrays, "n_steps": self._n_steps}

    def set_state(self, state: Tree) -> None:
        self.parameters[:], self._means[:], self._squares[:] = state["arrays"]
        self._n_steps = int(state["n_steps"])

    def _forward(self, x: np.ndarray) -> np.ndarray:
        n = len(x)
        for depth, layer in enumerate(self.layers[:-1]):
            sums, hidden = self._sums[depth, :n], self._hidden[depth, :n]
            kernels.multiply(x, False, layer[:-1], layer[-1], sums)
            kernels.activate(sums, self._gains[depth], hidden)
            x = hidden
        kernels.multiply(x, False, self.layers[-1][:-1], self.layers[-1][-1], self._outputs[:n])
        return self._outputs[:n, : self.n_outputs]

    def _split(self, flat: np.ndarray) -> list[np.ndarray]:
        ends = list(itertools.accumulate(rows * columns for rows, columns in self._shapes))
        parts = np.split(flat, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


def _padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


def _aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of a vector straddles two."""
    size = int(np.prod(shape))
    room = np.zeros(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)

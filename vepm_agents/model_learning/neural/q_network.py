"""The neural planner's value network, in numpy: at this size torch's overhead would dominate."""

import numpy as np

_ADVANTAGE_SCALE = 0.2  # actions differ by much less than states do
INPUT_SCALE = 0.5


class QNetwork:
    """One ReLU layer under a dueling head. Its parts are views of the one vector `weights`."""

    def __init__(self, weights: np.ndarray, n_features: int, n_actions: int) -> None:
        self.weights, self._sizes = weights, (n_features, n_actions)
        n_heads = n_actions + 1
        self.bias, layers = (
            weights[:n_heads],
            weights[n_heads:].reshape(n_features + 1 + n_heads, -1),
        )
        self.first, self.second = layers[: n_features + 1], layers[n_features + 1 :]
        advantages = _ADVANTAGE_SCALE * (np.eye(n_actions) - 1 / n_actions)
        self.dueling = np.vstack([np.ones(n_actions), advantages]).astype(weights.dtype)
        self.gain = 128 / layers.shape[1]  # so that one learning rate suits every width

    @classmethod
    def zeros(cls, n_features: int, n_actions: int, width: int) -> QNetwork:
        size = (n_features + n_actions + 2) * width + n_actions + 1
        return cls(np.zeros(size, np.float32), n_features, n_actions)

    def copy(self) -> QNetwork:
        return QNetwork(self.weights.copy(), *self._sizes)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(B, A) action values of `as_inputs(states)`."""
        return self._head(self._hidden(inputs))

    def shift(self, amounts: np.ndarray) -> None:
        """Add (A,) `amounts` to the actions' values in every state."""
        self.bias += np.append(amounts.mean(), amounts / _ADVANTAGE_SCALE)

    def write_gradient(
        self, inputs: np.ndarray, actions: np.ndarray, targets: np.ndarray, out: QNetwork
    ) -> None:
        """The gradient of half the summed squared error of (B,) `actions` against `targets`."""
        hidden = self._hidden(inputs)
        errors = self._head(hidden)[np.arange(len(actions)), actions] - targets
        at_heads = errors[:, None] * self.dueling.T[actions]
        out.bias[:] = at_heads.sum(axis=0)
        at_heads *= self.gain
        out.second[:] = at_heads.T @ hidden
        out.first[:] = inputs.T @ (at_heads @ self.second * (hidden > 0))

    def _hidden(self, inputs: np.ndarray) -> np.ndarray:
        hidden = inputs @ self.first
        return np.maximum(hidden, 0, out=hidden)

    def _head(self, hidden: np.ndarray) -> np.ndarray:
        return (hidden @ self.second.T * self.gain + self.bias) @ self.dueling


def as_inputs(states: np.ndarray) -> np.ndarray:
    """(B, F) standardised states, with a last column of ones for the first layer's bias."""
    inputs = np.ones((len(states), states.shape[1] + 1), np.float32)
    inputs[:, :-1] = INPUT_SCALE * states
    return inputs

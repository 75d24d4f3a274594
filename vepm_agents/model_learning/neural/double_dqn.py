"""Double DQN on a small network, in numpy: `benchmarks/double_dqn.py` shows what torch costs."""

from typing import NamedTuple

import numpy as np

from vepm_agents.double_q import double_q_targets
from vepm_agents.model_learning.neural.q_network import QNetwork
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_envs.errors import InputError

_AVERAGING = 0.005  # the weight of each update in `averaged`


class Experience(NamedTuple):
    """N transitions. The inputs are a `QNetwork`'s, and a discount of 0 ends the episode."""

    inputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_inputs: np.ndarray
    discounts: np.ndarray


class DoubleDQN:
    """A replay, and Adam on a `QNetwork`.

    Attributes:
        online: The network that is trained.
        averaged: Its moving average, which is the steadier policy.
    """

    def __init__(
        self, network: QNetwork, settings: ModelLearnerSettings, rng: np.random.Generator
    ) -> None:
        self.online, self.averaged, self._target = network, network.copy(), network.copy()
        self._settings, self._rng = settings, rng
        self._gradient = network.copy()
        self._mean, self._square = np.zeros((2, len(network.weights)), np.float32)
        self._n_added = self._n_updates = 0
        size = self._capacity = min(settings.dqn_buffer_size, settings.dqn_steps)
        inputs, next_inputs = np.empty((2, size, len(network.first)), np.float32)
        rewards, discounts = np.empty((2, size), np.float32)
        self._replay = Experience(inputs, np.empty(size, np.intp), rewards, next_inputs, discounts)

    def learn(self, new: Experience) -> None:
        """Remember `new`, and make the updates that are now due."""
        settings = self._settings
        places = (self._n_added + np.arange(len(new.actions))) % self._capacity
        for stored, values in zip(self._replay, new, strict=True):
            stored[places] = values
        rate = settings.dqn_learning_rate * min(1, 2 * (1 - self._n_added / settings.dqn_steps))
        self._n_added += len(places)
        while self._n_updates < self._n_added // settings.dqn_steps_per_update:
            rows = self._rng.integers(
                min(self._n_added, self._capacity), size=settings.dqn_batch_size
            )
            self._update(Experience(*(stored.take(rows, 0) for stored in self._replay)), rate)
        if not np.isfinite(self.online.weights).all():
            raise InputError("Double DQN diverged: lower dqn_learning_rate, or raise the rank")

    def _update(self, batch: Experience, rate: float) -> None:
        next_q = self.online(batch.next_inputs), self._target(batch.next_inputs)
        targets = double_q_targets(batch.rewards, batch.discounts, *next_q)
        self._n_updates += 1
        self._descend(batch, targets, rate)
        share = max(_AVERAGING, 1 / self._n_updates)
        self.averaged.weights += share * (self.online.weights - self.averaged.weights)
        if self._n_updates % self._settings.dqn_updates_per_target == 0:
            self._target.weights[:] = self.online.weights

    def _descend(self, batch: Experience, targets: np.ndarray, rate: float) -> None:
        """One step of Adam."""
        self.online.write_gradient(batch.inputs, batch.actions, targets, self._gradient)
        gradient = self._gradient.weights
        # The 1e-15s keep a dead unit's moments from decaying into denormals, which are slow.
        self._mean += 0.1 * (gradient + 1e-15 - self._mean)
        self._square += 0.001 * (gradient * gradient + 1e-15 - self._square)
        unbiased = rate * (1 - 0.999**self._n_updates) ** 0.5 / (1 - 0.9**self._n_updates)
        self.online.weights -= unbiased * self._mean / np.sqrt(self._square)

"""Q values of the kept features, learnt from replay."""

import functools

import numpy as np

from vepm_agents.minimal.coding import Coding, recoded
from vepm_agents.minimal.network import BATCH, Network
from vepm_agents.minimal.replay import Replay, Steps
from vepm_agents.storage.archive import Tree

TRACE_DECAY = 0.9
_RUN_LENGTH = 16
_UPDATES_PER_TARGETS = 16
# Bellemare et al., "Increasing the Action Gap": the network learns each action's shortfall from
# the best at 1 / (1 - this) times its size, so that its errors seldom change which is best.
_GAP_WIDENING = 0.5
_NEWEST_SHARE = 0.1  # of each new set of weights or of targets, in their running averages


def lambda_returns(runs: Steps, next_q: np.ndarray, gamma: float, decay: float) -> np.ndarray:
    """Watkins's Q(lambda) targets (K, B), from the Q values (K, B, A) after each step.

    A target looks on down its run for as long as the episode lasts and the actions are greedy.
    """
    best = next_q.max(axis=2)
    discounts = gamma * ~runs.terminated
    returns = runs.rewards + discounts * best
    is_greedy = runs.actions[1:] == next_q[:-1].argmax(axis=2)
    traces = decay * discounts[:-1] * ~runs.dones[:-1] * is_greedy
    for k in reversed(range(len(traces))):
        returns[k] += traces[k] * (returns[k + 1] - best[k])
    return returns


class Values:
    """A dueling network. Its targets are standardised, so the rewards' scale is nothing to it.

    Calling it gives the Q values of a running average of the weights, which is the steadier.
    """

    def __init__(self, n_units: int, n_actions: int, width: int, rng: np.random.Generator) -> None:
        self._latest = Network(n_units, width, 1 + n_actions, rng)
        self._average = Network(n_units, width, 1 + n_actions, None)
        self._average.parameters[:] = self._latest.parameters
        self._level = self._scale = 0.0
        # (A, 1 + A): each action's Q from the state's value and the advantages.
        self._duel = np.c_[np.ones(n_actions), np.eye(n_actions) - 1 / n_actions].astype("f")

    @property
    def is_fitted(self) -> bool:
        return self._scale > 0

    def __call__(self, states: np.ndarray, averaged: bool = True) -> np.ndarray:
        """(N, U) to (N, A)."""
        outputs = (self._average if averaged else self._latest)(states)
        return self._level + self._scale * self._standard_q(outputs).astype(float)

    def unit_strengths(self) -> np.ndarray:
        """(U,) the size of each unit's weights."""
        return np.linalg.norm(self._average.layers[0][:-1], axis=1)

    def fit(
        self,
        replay: Replay,
        coding: Coding,
        n_updates: int,
        gamma: float,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        """Targets are made for many updates at once, which serves as a target network does."""
        n_rounds = max(1, round(n_updates / _UPDATES_PER_TARGETS))
        for _ in range(n_rounds):
            runs = replay.runs(n_updates // n_rounds * BATCH // _RUN_LENGTH, _RUN_LENGTH, rng)
            steps = runs.flat()
            next_q = self(coding(steps.next_rows), averaged=False).reshape(*runs.actions.shape, -1)
            targets = self._standardised(lambda_returns(runs, next_q, gamma, TRACE_DECAY).ravel())
            for batch in rng.permutation(len(targets)).reshape(-1, BATCH):
                gradient = functools.partial(self._gradient, steps.actions[batch], targets[batch])
                self._latest.descend(coding(steps.rows[batch]), gradient, rate)
            average = self._average.parameters
            average += _NEWEST_SHARE * (self._latest.parameters - average)

    def recode(self, old: Coding, new: Coding) -> None:
        outputs = np.arange(self._latest.n_outputs)
        self._latest = recoded(self._latest, old, new, outputs)
        self._average = recoded(self._average, old, new, outputs)

    def get_state(self) -> Tree:
        moments = np.array([self._level, self._scale])
        weights = self._average.parameters.copy()
        return {"latest": self._latest.get_state(), "average": weights, "moments": moments}

    def set_state(self, state: Tree) -> None:
        self._latest.set_state(state["latest"])
        self._average.parameters[:] = state["average"]
        self._level, self._scale = state["moments"].tolist()

    def _standard_q(self, outputs: np.ndarray) -> np.ndarray:
        """(N, A) with the gaps at their true size."""
        advantages = np.ascontiguousarray(outputs[:, 1:].T)  # numpy is slow along a short last axis
        narrowed = advantages + _GAP_WIDENING * (advantages.max(axis=0) - advantages)
        return (narrowed + outputs[:, 0] - advantages.mean(axis=0)).T

    def _gradient(
        self, actions: np.ndarray, targets: np.ndarray, outputs: np.ndarray
    ) -> np.ndarray:
        errors = self._standard_q(outputs)[np.arange(len(actions)), actions] - targets
        return errors[:, None] * self._duel[actions]

    def _standardised(self, targets: np.ndarray) -> np.ndarray:
        """Van Hasselt et al.'s PopArt: follow the targets' moments, and leave Q as it is."""
        share = _NEWEST_SHARE if self.is_fitted else 1.0
        level = float(self._level + share * (targets.mean() - self._level))
        variance = (1 - share) * self._scale**2 + share * float(np.square(targets - level).mean())
        if not (scale := max(variance**0.5, 1e-3 * abs(level))):
            return targets  # all 0, as Q is
        if self.is_fitted:
            for network in self._latest, self._average:
                network.layers[-1] *= self._scale / scale
                network.layers[-1][-1, 0] += (self._level - level) / scale
        self._level, self._scale = level, scale
        return ((targets - level) / scale).astype(np.float32)

"""A stochastic model of the kept features."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from vepm_agents.minimal import distributions
from vepm_agents.minimal.coding import Coding, recoded
from vepm_agents.minimal.network import BATCH, Network
from vepm_agents.minimal.replay import Steps
from vepm_agents.storage.archive import Tree

_RARE = 0.1  # below this share of the steps, endings get rows of their own in each batch
_ENDINGS_PER_BATCH = BATCH // 8
_CHANGE_WEIGHT = np.float32(0.3)


class Outcome(NamedTuple):
    states: np.ndarray  # (B, U)
    rewards: np.ndarray  # (B,) expected, given the step to those states
    endings: np.ndarray  # (B,) the chance of termination, likewise


class FeatureModel:
    """One network draws the next state, and another reads the reward and the ending off the step.

    States are (B, U), as `coding` makes them from rows of features, and actions are (B,) indices.
    """

    def __init__(
        self, coding: Coding, n_actions: int, width: int, rng: np.random.Generator
    ) -> None:
        self.coding, self.n_actions, n_units = coding, n_actions, coding.n_units
        self._one_hot = np.eye(n_actions, dtype=np.float32)
        self._dynamics = Network(n_units + n_actions, width, n_units + coding.n_amounts, rng)
        # Its outputs: the reward if the episode goes on, the reward if it ends, the ending's logit.
        self._payoffs = Network(2 * n_units + n_actions, -(-width // 2), 3, rng)
        self._offsets, self._scales = np.array([0, 0, -np.inf]), np.array([0.0, 0.0, 1.0])

    def step(self, states: np.ndarray, actions: np.ndarray, noise: np.ndarray) -> Outcome:
        """What may follow. `noise` (B, U) is standard normal, in float32."""
        outputs = self._dynamics(np.hstack([states, self._one_hot[actions]]))
        following = distributions.draw(self.coding, outputs, states, noise)
        payoffs = self._payoffs(self._whole_step(states, actions, following))
        going_on, ending, logits = (self._offsets + self._scales * payoffs).T
        endings = expit(logits)
        return Outcome(following, going_on + endings * (ending - going_on), endings)

    def fit(self, steps: Steps, n_updates: int, rate: float, rng: np.random.Generator) -> None:
        """Go on learning from batches drawn from `steps` (N, ...)."""
        endings = np.flatnonzero(steps.terminated)
        for kind, rewards in enumerate([steps.rewards[~steps.terminated], steps.rewards[endings]]):
            if len(rewards):
                self._offsets[kind] = rewards.mean()
                self._scales[kind] = rewards.std() if np.ptp(rewards) else 0
        share = len(endings) / len(steps.rewards)
        n_extra = _ENDINGS_PER_BATCH if 0 < share < _RARE else 0
        drawn = share + (1 - share) * n_extra / BATCH
        self._offsets[2] = logit(share) - logit(drawn if 0 < share < 1 else 0.5)

        for _ in range(n_updates):
            chosen = rng.integers(len(steps.rewards), size=BATCH)
            self._fit_dynamics(steps.take(chosen), rate)
            chosen[:n_extra] = rng.choice(endings, n_extra)
            self._fit_payoffs(steps.take(chosen), rate)

    def recode(self, new: Coding) -> None:
        """Go on with other features or other scales, and keep what is known of the rest."""
        old, places = self.coding, new.places_in(self.coding)
        second = np.where(places >= 0, places + old.n_units, -1)  # in a block after the states
        self._dynamics = recoded(self._dynamics, old, new, np.r_[places, second[: new.n_amounts]])
        shared = np.flatnonzero(places[: new.n_amounts] >= 0)
        was, now = (old.steps * old.spreads)[places[shared]], (new.steps * new.spreads)[shared]
        self._dynamics.layers[-1][:, shared] *= was / now
        others = np.r_[second, 2 * old.n_units + np.arange(self.n_actions)]
        self._payoffs, self.coding = recoded(self._payoffs, old, new, np.arange(3), others), new

    def get_state(self) -> Tree:
        return {
            "dynamics": self._dynamics.get_state(),
            "payoffs": self._payoffs.get_state(),
            "moments": np.stack([self._offsets, self._scales]),
        }

    def set_state(self, state: Tree) -> None:
        self._dynamics.set_state(state["dynamics"])
        self._payoffs.set_state(state["payoffs"])
        self._offsets[:], self._scales[:] = state["moments"]

    def _whole_step(
        self, states: np.ndarray, actions: np.ndarray, following: np.ndarray
    ) -> np.ndarray:
        changes = (following - states) * (_CHANGE_WEIGHT / self.coding.steps)
        return np.hstack([following, changes, self._one_hot[actions]])

    def _fit_dynamics(self, steps: Steps, rate: float) -> None:
        states, following = self.coding(steps.rows), self.coding(steps.next_rows)
        gradient = functools.partial(
            distributions.surprise_gradient, self.coding, states, following
        )
        self._dynamics.descend(np.hstack([states, self._one_hot[steps.actions]]), gradient, rate)

    def _fit_payoffs(self, steps: Steps, rate: float) -> None:
        kinds, rows = steps.terminated.astype(np.intp), np.arange(len(steps.rewards))
        scales = np.where(self._scales, self._scales, np.inf)
        rewards = (steps.rewards - self._offsets[kinds]) / scales[kinds]

        def gradient(outputs: np.ndarray) -> np.ndarray:
            errors = np.zeros_like(outputs)
            errors[rows, kinds] = outputs[rows, kinds] - rewards
            errors[:, 2] = expit(outputs[:, 2]) - steps.terminated
            return errors

        states, following = self.coding(steps.rows), self.coding(steps.next_rows)
        self._payoffs.descend(self._whole_step(states, steps.actions, following), gradient, rate)

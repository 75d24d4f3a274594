"""The Bellman operator of any `FactoredMDP`, applied one block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack

from vepm_envs.errors import InputError
from vepm_envs.mdp import FactoredMDP
from vepm_envs.mdp.block import Matrix

# sweep(values, out) writes one step of policy evaluation to `out`, and returns the smallest and
# the largest change.
type Sweep = Callable[[np.ndarray, np.ndarray], tuple[float, float]]
type _Step = Callable[[np.ndarray], np.ndarray]

# A dense factorisation takes about one sweep for every 8 states, and sweeping takes at least 14.
_SWEEP_STATES, _FEWEST_SWEEPS = 8, 14


class BellmanOperator:
    """Backups of (S,) values. Subclasses speed up MDPs of one block.

    Attributes:
        rewards: (A, S). Minus infinity forbids an action.
        terminates: Whether any step can end the episode.
    """

    def __init__(self, mdp: FactoredMDP, gamma: float, rewards: np.ndarray) -> None:
        self.gamma = gamma
        self.rewards = np.ascontiguousarray(rewards.T)
        self.terminates = any(block.terminations.any() for block in mdp.blocks)
        self._mdp = mdp
        self._states = np.arange(mdp.n_states)

    def q_values(self, values: np.ndarray) -> np.ndarray:
        """One sweep of Algorithm 1: the (S, A) table r + gamma P values."""
        if np.shape(values) != self._states.shape:
            raise InputError(f"values must have shape {self._states.shape}, not {np.shape(values)}")
        return self.backup(np.ascontiguousarray(values, np.float64)).T

    def backup(self, values: np.ndarray) -> np.ndarray:
        """`q_values` unchecked and as (A, S), the layout in which maximising is fast."""
        blocks = self._mdp.blocks
        expected = (self.gamma * values).reshape([block.n_states for block in blocks])
        for axis, block in enumerate(blocks):
            if block.n_actions == 1:
                expected = _apply_along(axis, block.transitions, expected)
        q_values = self.rewards.copy()
        for action, row in enumerate(q_values):
            under_action = expected
            for axis, block in enumerate(blocks):
                if block.n_actions > 1:
                    under_action = _apply_along(axis, block.transitions_under(action), under_action)
            row += under_action.ravel()
        return q_values

    def backup_constant(self, value: float) -> np.ndarray:
        """`backup` of the same value in every state, which needs no transitions."""
        continuing = 1 - self._mdp.terminations.T if self.terminates else 1
        return self.rewards + self.gamma * value * continuing

    def greedy(self, q_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (S,) maxima of (A, S) `q_values`, and the first action that attains each."""
        return q_values.max(axis=0), q_values.argmax(axis=0)

    def jacobi_sweep(self, policy: np.ndarray) -> Sweep:
        """Evaluation of `policy` in which every state reads the values from before the sweep."""
        return _as_sweep(self._policy_step(policy))

    def correction_sweep(self, policy: np.ndarray, values: np.ndarray) -> Sweep:
        """The fastest sweep whose fixed point, added to `values`, gives the values of `policy`.

        A small correction keeps digits that large values would round away. `out` may be its input.
        """
        step = self._policy_step(policy)
        offset = step(values) - values - self.rewards[policy, self._states]
        return _as_sweep(lambda correction: step(correction) + offset)

    def improve_in_place(self, values: np.ndarray, policy: np.ndarray, mixes_slowly: bool) -> None:
        """Improve both further than one backup does, if that is cheap beside an evaluation."""

    def solve_directly(self, policy: np.ndarray, sweeps_spent: int) -> np.ndarray | None:
        """The values of `policy` by a linear solve, once that costs less than the sweeps so far."""
        return None

    def _policy_step(self, policy: np.ndarray) -> _Step:
        return lambda values: self.backup(values)[policy, self._states]

    def _follow(self, policy: np.ndarray) -> tuple[np.ndarray, Any]:
        """The (S,) rewards and a copy of the (S, S) transitions of `policy` in a single block."""
        rows = policy * len(policy) + self._states
        return self.rewards.take(rows), self._mdp.blocks[0].transitions[rows]


class DenseBellmanOperator(BellmanOperator):
    """For one dense block, on which BLAS does the work."""

    def backup(self, values: np.ndarray) -> np.ndarray:
        expected = self._mdp.blocks[0].transitions @ (self.gamma * values)
        return self.rewards + expected.reshape(self.rewards.shape)

    def improve_in_place(self, values: np.ndarray, policy: np.ndarray, mixes_slowly: bool) -> None:
        if mixes_slowly or len(policy) <= _SWEEP_STATES * _FEWEST_SWEEPS:
            values[:], policy[:] = self.greedy(self.backup(values))

    def solve_directly(self, policy: np.ndarray, sweeps_spent: int) -> np.ndarray | None:
        if len(policy) > _SWEEP_STATES * (_FEWEST_SWEEPS + sweeps_spent):
            return None
        rewards, system = self._follow(policy)
        system *= -self.gamma
        system.flat[:: len(policy) + 1] += 1
        # The transpose is in LAPACK's order, and never singular, so nothing is copied or checked.
        factors, pivots, _ = lapack.dgetrf(system.T, overwrite_a=True)
        return lapack.dgetrs(factors, pivots, rewards, trans=1)[0]

    def _policy_step(self, policy: np.ndarray) -> _Step:
        rewards, transitions = self._follow(policy)
        return lambda values: rewards + transitions @ (self.gamma * values)


def extremes(values: np.ndarray) -> tuple[float, float]:
    """The smallest and largest entry. On small arrays this is faster than `min` and `max`."""
    return values.item(values.argmin()), values.item(values.argmax())


def _as_sweep(step: _Step) -> Sweep:
    def sweep(values: np.ndarray, out: np.ndarray) -> tuple[float, float]:
        stepped = step(values)
        change = stepped - values
        out[:] = stepped
        return extremes(change)

    return sweep


def _apply_along(axis: int, matrix: Matrix, tensor: np.ndarray) -> np.ndarray:
    moved = np.moveaxis(tensor, axis, 0)
    product = matrix @ moved.reshape(len(moved), -1)
    return np.moveaxis(product.reshape(moved.shape), 0, axis)

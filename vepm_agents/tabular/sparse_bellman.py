"""The Bellman operator of one sparse block, compiled, with Gauss-Seidel sweeps."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse
from scipy.sparse.linalg import spsolve

from vepm_agents.tabular.bellman import BellmanOperator, Sweep
from vepm_envs.compilation import kernel, rule
from vepm_envs.mdp import FactoredMDP

# The order of a Gauss-Seidel sweep is kept until this share of the actions has changed.
_REORDER_SHARE = 0.02


class _Rows(NamedTuple):
    """Sparse rows. The indices are unsigned, which spares numba a test for negative ones."""

    starts: np.ndarray
    ends: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


class _PolicySystem:
    """The rows that one policy uses, copied side by side so that a sweep streams through them.

    Each state has room for its longest row, so a change of action rewrites that state alone.
    """

    def __init__(self, widths: np.ndarray, column_type: np.dtype) -> None:
        self._widths = widths
        self._entries = np.empty(widths.sum(), column_type), np.empty(widths.sum())
        self.rewards = np.empty(len(widths))
        self.lay_out(np.arange(len(widths), dtype=np.uint32))

    def lay_out(self, order: np.ndarray) -> None:
        """Empty the system, and have sweeps visit the states in `order`."""
        room = self._widths[order]
        ends = np.cumsum(room, dtype=room.dtype)
        self.order = order
        self.rows = _Rows(ends - room, ends, *self._entries)
        self.actions = np.full(len(order), -1)


class SparseBellmanOperator(BellmanOperator):
    def __init__(self, mdp: FactoredMDP, gamma: float, rewards: np.ndarray) -> None:
        super().__init__(mdp, gamma, rewards)
        matrix = mdp.blocks[0].transitions
        assert not isinstance(matrix, np.ndarray)
        # One index type for nearly every MDP means that each kernel is compiled only once.
        size = 4 if matrix.nnz < 2**31 else 8
        pointers, columns = (
            indices.astype(f"i{size}", copy=False).view(f"u{size}")
            for indices in (matrix.indptr, matrix.indices)
        )
        self._rows = _Rows(pointers[:-1], pointers[1:], columns, matrix.data)
        widths = np.diff(pointers).reshape(self.rewards.shape).max(axis=0)
        self._system = _PolicySystem(widths, columns.dtype)
        self._ordered_for: np.ndarray | None = None

    def backup(self, values: np.ndarray) -> np.ndarray:
        q_values = np.empty_like(self.rewards)
        _backup(self._rows, self.rewards.ravel(), self.gamma, values, q_values.ravel())
        return q_values

    def greedy(self, q_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best, policy = q_values[0].copy(), np.zeros_like(self._states)
        _maximise(q_values, best, policy)
        return best, policy

    def jacobi_sweep(self, policy: np.ndarray) -> Sweep:
        assert self._ordered_for is None, "the system now holds Gauss-Seidel rows"
        return self._sweep(policy, solve_loops=False)

    def correction_sweep(self, policy: np.ndarray, values: np.ndarray) -> Sweep:
        if self._ordered_for is None or np.mean(policy != self._ordered_for) > _REORDER_SHARE:
            order, successors = np.empty((2, len(policy)), np.uint32)
            _likeliest_successors(self._rows, policy, successors)
            _order_against_flow(successors, np.zeros(len(policy), bool), order)
            self._system.lay_out(order)
            self._ordered_for = policy.copy()
        stepped, system = np.empty_like(values), self._system
        self._sweep(policy, solve_loops=True)(values, stepped)
        stepped -= values
        return partial(_sweep, system.order, system.rows, stepped.take(system.order))

    def improve_in_place(self, values: np.ndarray, policy: np.ndarray, mixes_slowly: bool) -> None:
        if not mixes_slowly:
            return
        for backwards in (True, False):
            _improve(self._rows, self.rewards, self.gamma, backwards, values, policy)

    def solve_directly(self, policy: np.ndarray, sweeps_spent: int) -> np.ndarray | None:
        # A last resort for discounts very near 1, priced as if the factors filled in completely.
        if 1000 + len(policy) ** 2 / 300 > sweeps_spent:
            return None
        rewards, transitions = self._follow(policy)
        return spsolve(sparse.eye_array(len(policy)) - self.gamma * transitions, rewards)

    def _sweep(self, policy: np.ndarray, *, solve_loops: bool) -> Sweep:
        system = self._system
        tables = system.order, system.rows, system.rewards
        _select(self._rows, self.rewards, self.gamma, policy, solve_loops, system.actions, *tables)
        return partial(_sweep, *tables)


@rule
def _dot(rows: _Rows, row: int, values: np.ndarray) -> float:
    # Two running sums halve the chain of dependent additions.
    even = odd = 0.0
    entry, end, one = uint64(rows.starts[row]), uint64(rows.ends[row]), uint64(1)
    while entry + one < end:
        even += rows.weights[entry] * values[rows.columns[entry]]
        odd += rows.weights[entry + one] * values[rows.columns[entry + one]]
        entry += one + one
    if entry < end:
        even += rows.weights[entry] * values[rows.columns[entry]]
    return even + odd


@kernel
def _backup(
    rows: _Rows, rewards: np.ndarray, gamma: float, values: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        out[row] = rewards[row] + gamma * _dot(rows, row, values)


@kernel
def _maximise(q_values: np.ndarray, best: np.ndarray, policy: np.ndarray) -> None:
    for action in range(1, len(q_values)):
        for state in range(len(best)):
            q_value, so_far, chosen = q_values[action, state], best[state], policy[state]
            policy[state] = action if q_value > so_far else chosen
            best[state] = q_value if q_value > so_far else so_far


@kernel
def _improve(
    rows: _Rows,
    rewards: np.ndarray,
    gamma: float,
    backwards: bool,
    values: np.ndarray,
    policy: np.ndarray,
) -> None:
    """A greedy Gauss-Seidel sweep: each state sees the new values of the states before it."""
    n_actions, n_states = rewards.shape
    for step in range(n_states):
        state = uint64(n_states - 1 - step if backwards else step)
        best, chosen = -np.inf, 0
        for action in range(n_actions):
            row = uint64(action * n_states) + state
            q_value = rewards[action, state] + gamma * _dot(rows, row, values)
            chosen = action if q_value > best else chosen
            best = max(best, q_value)
        values[state], policy[state] = best, chosen


@kernel
def _likeliest_successors(rows: _Rows, policy: np.ndarray, successors: np.ndarray) -> None:
    for state in range(len(policy)):
        row = policy[state] * len(policy) + state
        largest, successor = 0.0, np.int64(state)
        for entry in range(rows.starts[row], rows.ends[row]):
            weight = 0.0 if rows.columns[entry] == state else rows.weights[entry]
            successor = np.int64(rows.columns[entry]) if weight > largest else successor
            largest = max(largest, weight)
        successors[state] = successor


@kernel
def _order_against_flow(successors: np.ndarray, seen: np.ndarray, order: np.ndarray) -> None:
    """List each state after its successor, so that one sweep carries a value down a whole path."""
    end = 0
    for source in range(len(order)):
        start, state = end, np.uint32(source)
        while not seen[state]:
            seen[state], order[end] = True, state
            state, end = successors[state], end + 1
        for offset in range((end - start) // 2):
            left, right = start + offset, end - 1 - offset
            order[left], order[right] = order[right], order[left]


@kernel
def _select(
    rows: _Rows,
    rewards: np.ndarray,
    gamma: float,
    policy: np.ndarray,
    solve_loops: bool,
    copied_actions: np.ndarray,
    order: np.ndarray,
    copy: _Rows,
    copied_rewards: np.ndarray,
) -> None:
    """Bring `copy` up to date with gamma P of `policy`.

    With `solve_loops`, v = r + p v + rest is stored as v = (r + rest) / (1 - p).
    """
    for position, state in enumerate(order):
        action = policy[state]
        if action == copied_actions[position]:
            continue
        row = action * len(policy) + state
        loop, end = 0.0, uint64(copy.starts[position])
        for entry in range(rows.starts[row], rows.ends[row]):
            weight = gamma * rows.weights[entry]
            is_loop = solve_loops and rows.columns[entry] == state
            loop += weight if is_loop else 0.0
            copy.columns[end], copy.weights[end] = rows.columns[entry], 0.0 if is_loop else weight
            end += uint64(1)
        copy.ends[position], copied_actions[position] = end, action
        copied_rewards[position] = rewards[action, state]
        if loop > 0:
            copied_rewards[position] /= 1 - loop
            for entry in range(copy.starts[position], copy.ends[position]):
                copy.weights[entry] /= 1 - loop


@kernel
def _sweep(
    order: np.ndarray, rows: _Rows, rewards: np.ndarray, values: np.ndarray, out: np.ndarray
) -> tuple[float, float]:
    """A Jacobi sweep, or a Gauss-Seidel one if `out` is `values`."""
    low, high = np.inf, -np.inf
    for position in range(len(order)):
        state = order[position]
        value = rewards[position] + _dot(rows, position, values)
        change = value - values[state]
        low, high = min(low, change), max(high, change)
        out[state] = value
    return low, high

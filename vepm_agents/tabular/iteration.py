"""The iteration behind `solve`: back up, bound the error, evaluate the greedy policy, repeat."""

import math
from typing import Literal, NamedTuple

import numpy as np

from vepm_agents.tabular.bellman import BellmanOperator, Sweep, extremes

Method = Literal["modified_policy_iteration", "policy_iteration", "q_value_iteration"]

# A residual this small a share of the values cannot be told from rounding.
ROUNDING = 8 * float(np.finfo(np.float64).eps)
# Modified policy iteration evaluates until the residual is at most this share of what it was.
_REDUCTION = 0.25
# Jacobi sweeps are given up once they shrink the residual by less than this factor each.
_SLOW_RATE = 0.85
# So are plain backups, once that has been true of more than this many.
_MOST_STALLS = 3
# After this many, rough evaluation is given up too, which leaves policy iteration.
_MOST_ROUGH_STALLS = 40
# Below this discount Jacobi sweeps end soon enough, if a constant error can be taken out.
_SHORT_HORIZON = 0.96
# Each extrapolation combines this many iterates, taken this many sweeps apart.
_ITERATES, _STRIDE = 8, 4


class ConvergenceError(RuntimeError):
    """A solver could not reach the tolerance that was asked for."""


class FixedPoint(NamedTuple):
    """(S,) values, (S, A) Q-values and (S,) greedy actions; values are within `error_bound`."""

    values: np.ndarray
    q_values: np.ndarray
    policy: np.ndarray
    error_bound: float
    iterations: int


def find_fixed_point(
    bellman: BellmanOperator,
    *,
    tolerance: float,
    method: Method = "modified_policy_iteration",
    initial_values: np.ndarray | None = None,
    max_iterations: int = 1_000_000,
) -> FixedPoint:
    """Iterate until the error is within `tolerance`, or as small as float64 can certify.

    The bound comes from a plain backup, so it holds whatever the evaluation did before it.
    """
    gamma = bellman.gamma
    if initial_values is None:
        start = 0.0 if method == "q_value_iteration" else _value_range(bellman)[0]
        values, q_values = np.full(bellman.rewards.shape[1], start), bellman.backup_constant(start)
    else:
        values, q_values = initial_values, bellman.backup(initial_values)
    evaluator = _Evaluator(bellman)
    envelope = np.inf

    for iteration in range(1, max_iterations + 1):
        backed_up, policy = bellman.greedy(q_values)
        centre, residual = _centre_and_radius(bellman, *extremes(backed_up - values))
        # MacQueen's bounds: V* is within gamma * residual / (1 - gamma) of backed_up + shift.
        shift = gamma * centre / (1 - gamma)
        noise = ROUNDING * (max(map(abs, extremes(backed_up))) + abs(shift))
        error_bound = (gamma * residual + noise) / (1 - gamma)
        if not math.isfinite(error_bound):
            raise ConvergenceError("the values overflow float64; scale the rewards down")
        goal = max(tolerance * (1 - gamma) - noise, noise)
        if gamma * residual <= goal:
            q_values += shift
            return FixedPoint(backed_up + shift, q_values.T, policy, error_bound, iteration)

        # Extrapolation has no proof of convergence, so it may run only while the residual is
        # under an envelope that plain backups, which shrink it by gamma, always get back under.
        envelope = min(envelope * gamma**0.5, residual / (1 - gamma) ** 2)
        # Evaluation magnifies rounding by 1 / (1 - gamma), which can flip tied actions for ever.
        # At that scale plain backups take over for ever longer turns: 32 to 63, 128 to 255, ...
        is_plain_turn = iteration >= 32 and iteration.bit_length() % 2 == 0
        may_be_rounding = is_plain_turn and residual < noise / (1 - gamma)
        if method == "q_value_iteration" or residual > envelope or may_be_rounding:
            values = backed_up
        elif method == "policy_iteration":
            values = evaluator.evaluate(backed_up, policy, residual, goal / 2)
        else:
            values = evaluator.advance(backed_up, policy, residual, goal / 2)
        q_values = bellman.backup(values)

    raise ConvergenceError(
        f"{method} did not converge in {max_iterations:,} iterations: the error bound is "
        f"{error_bound:.3g} and the tolerance {tolerance:.3g}; raise max_iterations or tolerance"
    )


class _Evaluator:
    """Policy evaluation that suits itself to how fast the MDP mixes.

    Where it mixes fast, a few Jacobi sweeps leave only a constant error, which the bounds remove
    for free. Otherwise Gauss-Seidel sweeps and extrapolation take over for good.
    """

    def __init__(self, bellman: BellmanOperator) -> None:
        self._bellman = bellman
        self._mixes_slowly = False
        is_short = bellman.gamma < _SHORT_HORIZON and not bellman.terminates
        self._slow_rate = _SHORT_HORIZON if is_short else _SLOW_RATE
        self._sweeps_spent = self._stalls = 0
        self._last_residual = np.inf
        self._last_policy: np.ndarray | int = -1

    def advance(
        self, values: np.ndarray, policy: np.ndarray, residual: float, goal: float
    ) -> np.ndarray:
        """Evaluate roughly while the policy is still changing, and closely once it has settled."""
        # Evaluation can be quick while improvement crawls, by one state a backup along a corridor.
        self._stalls += residual > _SLOW_RATE * self._last_residual
        self._last_residual = residual
        self._mixes_slowly |= self._stalls > _MOST_STALLS
        self._bellman.improve_in_place(values, policy, self._mixes_slowly)
        if self._stalls > _MOST_ROUGH_STALLS:
            return self.evaluate(values, policy, residual, goal, max_rounds=8)
        changed = np.count_nonzero(policy != self._last_policy) / len(policy)
        self._last_policy = policy
        target = max(goal, residual * min(changed, _REDUCTION))
        return self.evaluate(values, policy, residual, target, max_rounds=1 if changed else 8)

    def evaluate(
        self,
        values: np.ndarray,
        policy: np.ndarray,
        residual: float,
        target: float,
        max_rounds: int = 100,
    ) -> np.ndarray:
        """Move `values` towards those of `policy`, until `residual` has fallen to `target`."""
        exact = self._bellman.solve_directly(policy, self._sweeps_spent)
        if exact is not None:
            return exact
        if not self._mixes_slowly:
            return self._jacobi(values, policy, residual, target)
        sweep, correction = self._bellman.correction_sweep(policy, values), np.zeros_like(values)
        for _ in range(max_rounds):
            if _sweep_and_extrapolate(sweep, correction, target):
                break
            self._sweeps_spent += _ITERATES * _STRIDE
        # An extrapolation can overshoot wildly at discounts near 1.
        return np.minimum(values + correction, _value_range(self._bellman)[1])

    def _jacobi(
        self, values: np.ndarray, policy: np.ndarray, residual: float, target: float
    ) -> np.ndarray:
        sweep, spare = self._bellman.jacobi_sweep(policy), np.empty_like(values)
        # The largest change lingers for the first few sweeps even where the MDP mixes fast.
        expected = residual / self._slow_rate**5
        while residual > target and not self._mixes_slowly:
            low, high = sweep(values, spare)
            values, spare = spare, values
            self._sweeps_spent += 1
            _, residual = _centre_and_radius(self._bellman, low, high)
            expected *= self._slow_rate
            if residual > expected:
                self._mixes_slowly = True
                # At least one round of extrapolation is now certain, so count it as spent.
                self._sweeps_spent += _ITERATES * _STRIDE
                # Gauss-Seidel does care about a constant error, so remove what is certain of it.
                if not self._bellman.terminates:
                    values += low * self._bellman.gamma / (1 - self._bellman.gamma)
        return values


def _sweep_and_extrapolate(sweep: Sweep, values: np.ndarray, target: float) -> bool:
    """Sweep `values` in place, and say whether the residual reached `target`.

    If it did not, jump to the mix of the iterates that has the least residual. This is reduced-rank
    extrapolation, which removes the slow modes that sweeps barely touch.
    """
    steps = np.empty((_ITERATES, len(values)))
    for step in steps:
        step[:] = values
        for _ in range(_STRIDE):
            low, high = sweep(values, values)
            if max(-low, high) <= target:
                return True
        np.subtract(values, step, out=step)
    # Least squares over second differences, each scaled to length 1, keeps the slow modes' digits.
    bends = np.diff(steps, axis=0)
    gram = bends @ bends.T
    lengths = np.sqrt(gram.diagonal())
    if lengths.all() and np.isfinite(lengths).all():
        gram = gram / lengths / lengths[:, None] + 1e-14 * np.eye(len(gram))
        values -= (np.linalg.solve(gram, bends @ steps[-1] / lengths) / lengths) @ steps[1:]
    return False


def _centre_and_radius(bellman: BellmanOperator, low: float, high: float) -> tuple[float, float]:
    """An interval around the changes. Where episodes end, no constant can be taken out."""
    if bellman.terminates:
        return 0.0, max(-low, high)
    return (low + high) / 2, (high - low) / 2


def _value_range(bellman: BellmanOperator) -> tuple[float, float]:
    """Bounds on V*. Iteration starts at the lower, from where good news spreads in one sweep."""
    low, high = extremes(bellman.rewards.max(axis=0))
    if bellman.terminates:
        low, high = min(low, 0.0), max(high, 0.0)
    return low / (1 - bellman.gamma), high / (1 - bellman.gamma)

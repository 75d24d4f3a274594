"""Judging a plan by the counts, which are the model that has no limit on its rank."""

from typing import NamedTuple

import numpy as np

from vepm_agents.model_learning.finite.counts import Counts
from vepm_agents.tabular import policy_values, solve
from vepm_envs.mdp import FactoredMDP

_MOST_LOSS = 0.1  # of the size of the best values
_PRECISION = 1e-4  # of the largest reward
_TIE_BREAK = 1e-9


class PlanCheck(NamedTuple):
    """What a plan and the best plan are worth in the counts, on average over the logged steps."""

    value: float
    best_value: float
    is_poor: bool


def check_plan(
    policy: np.ndarray, counts: Counts, empirical: FactoredMDP, gamma: float
) -> PlanCheck:
    """`policy` is (S,) actions, and `empirical` the MDP of `counts`."""
    precision = _PRECISION * (np.abs(empirical.rewards.T[counts.visits > 0]).max() or 1.0)
    values = policy_values(empirical, policy, gamma)
    best = solve(empirical, gamma, tolerance=precision, initial_values=values).values
    shares = counts.visits.sum(axis=0) / counts.visits.sum()
    # The spread of the values shows a loss that a large constant reward would hide.
    allowed = min(_MOST_LOSS * shares @ np.abs(best), np.ptp(best) / 2) + 2 * precision
    return PlanCheck(shares @ values, shares @ best, shares @ (best - values) > allowed)


def preferring_tried(q_values: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """(S, A) values in which an action that was not `tried` (S, A) is under the best that was.

    Where none was tried, those that were tried in any state count.
    """
    tried = np.where(tried.any(axis=1, keepdims=True), tried, tried.any(axis=0))
    best = q_values.max(axis=1, keepdims=True, where=tried, initial=-np.inf)
    return np.where(tried, q_values, np.minimum(q_values, best - _TIE_BREAK * (1 + np.abs(best))))

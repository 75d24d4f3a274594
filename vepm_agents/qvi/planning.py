"""Q-value iteration in a `CountModel`: Algorithm 1 of Alver and Precup, "Minimal Value-Equivalent
Partial Models for Scalable and Robust Planning in Lifelong Reinforcement Learning".

It runs in place, and skips the states whose backup cannot have changed.
"""

from typing import NamedTuple

import numpy as np

from vepm_agents.qvi.counts import END, CountModel
from vepm_envs.compilation import kernel, rule

_ROUNDING = 8 * float(np.finfo(np.float64).eps)
_FEW = 0.02  # a share of the states


class Outlook(NamedTuple):
    """What a plan assumes beyond the counts.

    Each pair is credited with `prior_visits` more visits that were worth `prior_value`, which is
    also the value of a pair never tried. The share `caution` of the steps that go on is taken to
    lead to the worst state that the pair has led to.
    """

    gamma: float
    prior_value: float
    prior_visits: float
    caution: float = 0.0


class Plan:
    """State values in `model`, which may go on growing.

    Q-values are one backup of these through the latest counts, so between two calls of `converge`
    an action that was just tried no longer looks new.
    """

    def __init__(self, model: CountModel, outlook: Outlook) -> None:
        self.model, self.outlook = model, outlook
        self._values = np.zeros(0)

    @property
    def values(self) -> np.ndarray:
        """(capacity,) by the model's rows. A new state starts at the prior value."""
        if missing := len(self.model.states) - len(self._values):
            self._values = np.append(self._values, np.full(missing, self.outlook.prior_value))
        return self._values

    def converge(self, stale: np.ndarray, tolerance: float) -> None:
        """Bring all values within `tolerance` of the fixed point, and clear `stale`.

        `stale` (n_rows,) marks the states whose counts or outlook changed since the last call.
        """
        model, residual = self.model, tolerance * (1 - self.outlook.gamma)
        model.tidy()
        outlook = tuple(map(float, self.outlook))
        _converge(model.states, model.pairs, model.edges, self.values, outlook, stale, residual)

    def adopt(self, outlook: Outlook) -> bool:
        """Adopt `outlook`, and say whether that leaves every state stale."""
        if outlook == self.outlook:
            return False
        self.values[self.model.n_rows :] = outlook.prior_value
        self.outlook = outlook
        return True

    def q_values(self, rows: np.ndarray) -> np.ndarray:
        """(N, A) for (N,) rows."""
        model, outlook = self.model, tuple(map(float, self.outlook))
        q_values = np.empty((len(rows), model.pairs.shape[1]))
        _fill_q_values(model.pairs, model.edges, self.values, outlook, rows, q_values)
        return q_values


def best_actions(q_values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """(N,) maxima of (N, A) `q_values`. Ties go by (N,) `draws` in [0, 1); 0 takes the first."""
    actions = np.empty(len(q_values), np.int64)
    _fill_best_actions(q_values, draws, actions)
    return actions


@rule
def _backup(
    pair: np.record,
    edges: np.ndarray,
    values: np.ndarray,
    outlook: tuple[float, ...],
) -> float:
    """Q(f, a) = r(f, a) + gamma p V (f, a), over the real visits and the prior's."""
    gamma, prior_value, prior_visits, caution = outlook
    if pair.visits == 0:
        return prior_value
    future, going_on, worst, edge = 0.0, 0.0, np.inf, pair.first_out
    while edge != END:
        count, value = edges[edge].count, values[edges[edge].target]
        future += count * value
        if caution:
            going_on, worst = going_on + count, min(worst, value)
        edge = edges[edge].next_out
    if going_on:
        future += caution * (going_on * worst - future)
    total = pair.reward_sum + gamma * future + prior_visits * prior_value
    return total / (pair.visits + prior_visits)


@kernel
def _converge(
    states: np.ndarray,
    pairs: np.ndarray,
    edges: np.ndarray,
    values: np.ndarray,
    outlook: tuple[float, ...],
    stale: np.ndarray,
    residual: float,
) -> None:
    """Sweep until no backup would move a value by more than `residual`."""
    n_moved = 1
    while n_moved:
        # While many values move, backing up every state costs less than noting which need it.
        selective, n_moved = n_moved <= _FEW * len(stale), 0
        # Later states tend to follow earlier ones, so news travels furthest in this direction.
        for row in range(len(stale) - 1, -1, -1):
            if selective and not stale[row]:
                continue
            stale[row] = False
            best = -np.inf
            for action in range(pairs.shape[1]):
                pair = pairs[row, action]
                best = max(best, _backup(pair, edges, values, outlook))
            if abs(best - values[row]) > max(residual, _ROUNDING * abs(best)):
                values[row], n_moved = best, n_moved + 1
                edge = states[row].first_in if selective else END
                while edge != END:
                    stale[edges[edge].source] = True
                    edge = edges[edge].next_in
        if n_moved and not selective:
            stale[:] = True


@kernel
def _fill_q_values(
    pairs: np.ndarray,
    edges: np.ndarray,
    values: np.ndarray,
    outlook: tuple[float, ...],
    rows: np.ndarray,
    q_values: np.ndarray,
) -> None:
    for i in range(len(rows)):
        for action in range(pairs.shape[1]):
            pair = pairs[rows[i], action]
            q_values[i, action] = _backup(pair, edges, values, outlook)


@kernel
def _fill_best_actions(q_values: np.ndarray, draws: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(q_values)):
        best, n_tied = -np.inf, 0
        for value in q_values[i]:
            if value > best:
                best, n_tied = value, 0
            n_tied += value == best
        skipped = int(draws[i] * n_tied)
        for action in range(q_values.shape[1]):
            if q_values[i, action] == best:
                if skipped == 0:
                    actions[i] = action
                skipped -= 1

"""Looking ahead in a `FeatureModel` for the best action, and how far to believe what is found."""

import numpy as np

from vepm_agents.minimal.model import FeatureModel
from vepm_agents.minimal.replay import Steps
from vepm_agents.minimal.values import TRACE_DECAY, Values, lambda_returns

_DEPTH = 10
_MOST_ENTRIES = 2**22  # of the imagined states held at once
_MEASURING_BUDGET = 20
_MEMORY = 0.95


def imagined_returns(
    model: FeatureModel,
    values: Values,
    states: np.ndarray,
    actions: np.ndarray,
    gamma: float,
    budget: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(N,) the mean lambda-return of taking `actions` (N,) in `states` (N, U), then greedy ones.

    Each gets about `budget` steps of the model, as paths of up to ten. All meet the same luck, in
    pairs of opposites, so that chance cancels when they are compared.
    """
    depth = min(budget, _DEPTH)
    n_paths, n_units = budget // depth, states.shape[1]
    noise = rng.standard_normal((depth, -(-n_paths // 2), n_units), np.float32)
    noise = np.concatenate([noise, -noise], axis=1)[:, :n_paths]
    returns, size = np.empty(len(states)), max(1, _MOST_ENTRIES // (n_paths * n_units or 1))
    for start in range(0, len(states), size):
        part = slice(start, start + size)
        returns[part] = _follow(model, values, states[part], actions[part], gamma, noise)
    return returns


def _follow(
    model: FeatureModel,
    values: Values,
    states: np.ndarray,
    actions: np.ndarray,
    gamma: float,
    noise: np.ndarray,
) -> np.ndarray:
    n_starts, (depth, n_paths, _) = len(states), noise.shape
    states, actions = states.repeat(n_paths, axis=0), actions.repeat(n_paths)
    returns, weights = np.zeros(len(states)), np.ones(len(states))
    for k in range(depth):
        states, rewards, endings = model.step(states, actions, np.tile(noise[k], (n_starts, 1)))
        q_values, onward = values(states), TRACE_DECAY if k + 1 < depth else 0
        actions = q_values.argmax(axis=1)
        returns += weights * rewards
        weights *= gamma * (1 - endings)
        returns += weights * (1 - onward) * q_values.max(axis=1)
        weights *= onward
    return returns.reshape(n_starts, n_paths).mean(axis=1)


class Trust:
    """The least-squares weight of the search's correction to Q, as a guess at the real one."""

    def __init__(self) -> None:
        self.moments = np.zeros(2)  # of the imagined corrections with themselves and the real ones

    @property
    def weight(self) -> float:
        own, shared = self.moments.tolist()
        return min(max(shared / own, 0.0), 1.0) if own else 0.0

    def measure(
        self,
        model: FeatureModel,
        values: Values,
        runs: Steps,
        gamma: float,
        rng: np.random.Generator,
    ) -> None:
        """`runs` (K, B, ...) must be steps that nothing has yet learnt from."""
        steps = runs.flat()
        states, next_q = model.coding(steps.rows), values(model.coding(steps.next_rows))
        real = lambda_returns(runs, next_q.reshape(*runs.actions.shape, -1), gamma, TRACE_DECAY)
        imagined = imagined_returns(
            model, values, states, steps.actions, gamma, _MEASURING_BUDGET, rng
        )
        taken = values(states)[np.arange(len(states)), steps.actions]
        corrections = np.stack([imagined, real.ravel()]) - taken
        corrections -= corrections.mean(axis=1, keepdims=True)  # a shift of all changes no choice
        self.moments = _MEMORY * self.moments + (corrections * corrections[0]).sum(axis=1)

"""The value functions that a tabular model is made to predict."""

from collections import deque

import numpy as np

from vepm_agents.model_learning.finite.fit import FiniteFit
from vepm_agents.model_learning.finite.low_rank import LowRankBellman, value_iteration
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_agents.tabular import policy_values
from vepm_envs.mdp import FactoredMDP

_SETTLED = 0.01  # the largest change of a standardised value function that counts as none


def random_policy_values(
    empirical: FactoredMDP, settings: ModelLearnerSettings, rng: np.random.Generator
) -> np.ndarray:
    """(S, `n_values` + 1): the values of random deterministic policies, and their mean.

    The mean adds nothing to their span. It says what to get right first when the rank is too low
    for all of it: what the policies have in common, rather than the luck of each.
    """
    n_actions, shape = empirical.n_actions, (settings.n_values, empirical.n_states)
    policies = rng.integers(n_actions, size=shape)
    if settings.balanced_policies:  # each is still uniform, but no action is left out by chance
        in_turn = policies[0] + np.arange(settings.n_values)[:, None]
        policies = rng.permuted(in_turn % n_actions, axis=0)
    values = [policy_values(empirical, policy, settings.gamma) for policy in policies]
    corners = standardised(np.stack(values, axis=1))
    mean = standardised(corners.mean(axis=1, keepdims=True))
    return np.hstack([corners, np.sqrt(settings.mean_value_weight * settings.n_values) * mean])


def fit_to_own_values(
    fit: FiniteFit, empirical: FactoredMDP, settings: ModelLearnerSettings
) -> tuple[float, int]:
    """Plan in the model, fit it to the latest `n_values` plans' values, and repeat.

    A model that predicts its own optimal values correctly has the optimal values of the data.
    Returns the last loss, and the number of rounds.
    """
    latest: deque[np.ndarray] = deque(maxlen=max(settings.n_values, 2))  # two show a change
    steps_per_round = -(-settings.fit_steps // settings.n_rounds)
    values, loss, n_rounds = None, 0.0, 0
    while fit.descent.steps_left:
        bellman = LowRankBellman(empirical, settings.gamma, fit.transitions(), fit.descent.poll)
        values = value_iteration(bellman, values).max(axis=1)
        latest.append(values)
        recent = standardised(np.stack(latest, axis=1))
        value_set = recent[:, -settings.n_values :]
        if n_rounds and loss < _SETTLED**2 and np.ptp(recent, axis=1).max() < _SETTLED:
            break
        loss = fit.to_values(value_set, steps_per_round)
        n_rounds += 1
    return loss, n_rounds


def standardised(values: np.ndarray) -> np.ndarray:
    """(S, V) `values` at mean 0 and spread 1, which leaves the same models exact on them."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    is_constant = spread <= 1e-6 * np.abs(values).max(axis=0)
    return centred / np.where(is_constant, np.inf, spread)

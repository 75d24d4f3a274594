"""What a network's outputs say of the next state: how to draw one, and how to learn from one.

Outputs are (B, U + amounts). An amount's change is Gaussian, with its mean in the unit's place and
the log of its spread after all units. A category has a softmax over its units and its background.
"""

import math

import numpy as np

from vepm_agents.minimal.coding import Coding
from vepm_envs.compilation import kernel, rule

_LOG_SPREADS = -5.0, 2.0  # in typical steps
_WORST_ERROR = 10.0  # in spreads: a larger one teaches no more
_INERTIA = np.float32(4)  # added to the logit of the code that a category has now


def draw(coding: Coding, outputs: np.ndarray, states: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The states (B, U) after `states`, from standard normal `noise` (B, U)."""
    n, following = coding.n_amounts, states.copy()
    spreads = np.exp(outputs[:, states.shape[1] :].clip(*_LOG_SPREADS))
    following[:, :n] += coding.steps[:n] * (outputs[:, :n] + spreads * noise[:, :n])
    _draw_codes(outputs, states, n, coding.category_ends, noise, following)
    return following


def surprise_gradient(
    coding: Coding, states: np.ndarray, following: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """Of the negative log-likelihood of `following`.

    An amount's is weighted by its spread, held fixed, or the steps that are already well foretold
    would crowd out the rest (Seitzer et al., "On the Pitfalls of Heteroscedastic Uncertainty
    Estimation with Probabilistic Neural Networks").
    """
    outputs = np.ascontiguousarray(outputs)
    n, n_units, gradient = coding.n_amounts, states.shape[1], np.empty_like(outputs)
    changes = (following[:, :n] - states[:, :n]) / coding.steps[:n]
    log_spreads = outputs[:, n_units:].clip(*_LOG_SPREADS)
    spreads = np.exp(log_spreads)
    gradient[:, :n] = errors = ((outputs[:, :n] - changes) / spreads).clip(
        -_WORST_ERROR, _WORST_ERROR
    )
    gradient[:, n_units:] = spreads * (1 - errors**2) + outputs[:, n_units:] - log_spreads
    _fill_chances(outputs, states, n, coding.category_ends, gradient)
    gradient[:, n:n_units] -= following[:, n:]
    return gradient


@rule
def _chances(logits: np.ndarray, state: np.ndarray, start: int, end: int, out: np.ndarray) -> None:
    """Of the codes of the category whose units run from `start` to `end`."""
    background, total = _INERTIA, np.float32(1)
    for unit in range(start, end):
        background -= _INERTIA * state[unit]
    for unit in range(start, end):
        out[unit] = np.exp(min(logits[unit] + _INERTIA * state[unit] - background, np.float32(30)))
        total += out[unit]
    for unit in range(start, end):
        out[unit] /= total


@kernel
def _fill_chances(
    logits: np.ndarray, states: np.ndarray, first: int, ends: np.ndarray, chances: np.ndarray
) -> None:
    for b in range(len(states)):
        start = first
        for end in ends:
            _chances(logits[b], states[b], start, end, chances[b])
            start = end


@kernel
def _draw_codes(
    logits: np.ndarray,
    states: np.ndarray,
    first: int,
    ends: np.ndarray,
    noise: np.ndarray,
    following: np.ndarray,
) -> None:
    for b in range(len(states)):
        start = first
        for end in ends:
            _chances(logits[b], states[b], start, end, following[b])
            left = 0.5 * math.erfc(noise[b, start] / math.sqrt(2))
            for unit in range(start, end):
                chance = following[b, unit]
                following[b, unit] = 0 <= left < chance
                left -= chance
            start = end

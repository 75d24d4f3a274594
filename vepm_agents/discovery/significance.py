"""How far a fitted effect is beyond chance, among rows that are not independent.

Three guards work together. A filter takes from the residual what its past foretells. Products are
summed in blocks of rows, and judged by how much the blocks vary. And the feature is slid along the
log, to see how well it matches the residual at the wrong times.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from vepm_agents.discovery.timeline import Timeline, Whitener

_MEMORY = 2.5  # standard errors
_REFITS, _FEW_PARAMETERS = 5, 3

type Projection = Callable[[np.ndarray], np.ndarray]


class Effect(NamedTuple):
    """What a feature seems to add to an outcome.

    Attributes:
        values: (n,) the effect, less `taken`.
        taken: (n,) the part of it that the parents' terms explain.
        curves, slopes: (K, n) each. Their products are the part of it that varies with the action
            or a parent: a function of the feature, times a function of those.
        freedom: How many parameters were fitted.
    """

    values: np.ndarray
    taken: np.ndarray
    curves: np.ndarray
    slopes: np.ndarray
    freedom: int


class Evidence(NamedTuple):
    """In nats."""

    pooled: float  # if the filtered rows are independent and alike
    robust: float  # whatever their spread, and even if long stretches go together


def evidence(
    timeline: Timeline, residual: np.ndarray, effect: Effect, by_episode: bool, fitted: Projection
) -> Evidence:
    """That (n,) `residual` holds `effect`.

    Args:
        by_episode: Whether an episode counts as one observation.
        fitted: Gives the part of any (n,) values that the parents' terms explain.
    """
    n_rows, freedom, noise = len(residual), effect.freedom, residual - effect.values
    blocks = np.arange(0, n_rows, max(round(math.sqrt(n_rows) / 5), 1))
    units = timeline.firsts if by_episode else blocks
    slopes = np.vstack([np.ones(n_rows), effect.slopes])
    memory = Timeline(np.zeros(len(units), int)).memory
    # An effect with many parameters could absorb a drift whole, and leave no sign of it.
    suspect = noise if by_episode or freedom <= _FEW_PARAMETERS else residual
    drifts = any(memory(row) > _MEMORY for row in np.add.reduceat(suspect * slopes, units, axis=1))
    # Where something drifts, the effect may be a part of that drift, and is filtered with it.
    # Otherwise a filter must spare it, however slow it is.
    whiten = Whitener(timeline, residual if drifts else noise)
    filtered, signal, taken = map(whiten, (residual, effect.values, effect.taken))
    # What the parents explain is not the same once all is filtered.
    if drifts:
        filtered = _refitted(filtered, whiten, fitted)
    overlap = signal @ taken / (taken @ taken + 1e-9 * (signal @ signal) + 1e-300)
    signal -= overlap * taken
    products, energies = filtered * signal, signal * signal
    total, energy = products.sum(), energies.sum()
    if total <= 0:
        return Evidence(0, 0)
    variance = energy * (filtered @ filtered) / n_rows
    pooled = chi_squared_nats(total**2 / variance, freedom)
    excess = 1e-12 * variance
    if drifts:
        modified = np.vecdot(effect.curves.T, effect.slopes.T)
        curves = np.vstack([effect.values - overlap * effect.taken - modified, effect.curves])
        excess += max(
            _slid(whiten.transposed(filtered) * slopes, curves, units),
            _slid(filtered[None], signal[None], units),
        )
    robust = chi_squared_nats(total**2 / (variance + excess), freedom)
    for starts in [blocks, units][: 1 + by_episode]:
        shares = np.add.reduceat(energies, starts)
        errors = np.add.reduceat(products, starts) - total / energy * shares
        # Where the effect is large it was fitted to its block, and hides that block's error.
        spread = max(errors @ errors, energy * np.mean(errors**2 / (shares + 1e-9 * energy)))
        n_blocks = energy**2 / (shares @ shares)
        robust = min(robust, _few_blocks_nats(total**2 / (spread + excess), freedom, n_blocks))
    return Evidence(pooled, robust)


def _refitted(filtered: np.ndarray, whiten: Whitener, fitted: Projection) -> np.ndarray:
    """A filtered residual, less what the filtered terms explain of it: by conjugate gradients."""
    direction, last = np.zeros(len(filtered)), math.inf
    for _ in range(_REFITS):
        gradient = fitted(whiten.transposed(filtered))
        size = gradient @ gradient + 1e-300
        direction, last = whiten(gradient) + size / last * direction, size
        step = size / (direction @ direction + 1e-300)
        filtered = filtered - step * direction
        if step * size < 1e-3 * (filtered @ filtered):
            break
    return filtered


def _slid(weights: np.ndarray, curves: np.ndarray, starts: np.ndarray) -> float:
    """What the variance of the sum of all (K, n) products gains from the links between blocks.

    That is its variance over every shift of the curves in time, which one transform gives.
    """
    sums = np.add.reduceat(weights, starts, axis=1)
    means = np.add.reduceat(curves, starts, axis=1) / np.diff(starts, append=curves.shape[1])
    power = np.abs(np.vecdot(np.fft.fft(sums).T, np.fft.fft(means).T)) ** 2 / len(starts) ** 2
    unlinked = np.vdot(sums @ sums.T, means @ means.T) / len(starts)
    return max(power.sum() - unlinked, 0)


def chi_squared_nats(statistic: Any, freedom: Any) -> Any:
    """Minus the log of the chance of so large a value, also where that chance underflows."""
    half, shape = np.maximum(statistic, 1e-300) / 2, np.maximum(freedom, 1) / 2
    chance = special.gammaincc(shape, half)
    far = half - (shape - 1) * np.log(half) + special.gammaln(shape)
    return np.where(chance > 1e-300, -np.log(np.maximum(chance, 1e-300)), far)[()]


def _few_blocks_nats(statistic: float, freedom: int, n_blocks: float) -> float:
    """As `chi_squared_nats`, for a variance that was estimated from these blocks."""
    if (left := n_blocks - freedom - 1) < 1:
        return 0.0
    chance = special.fdtrc(freedom, left, statistic * left / n_blocks / freedom)
    return -math.log(chance) if chance > 0 else math.inf

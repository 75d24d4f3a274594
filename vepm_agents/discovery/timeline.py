"""Evidence from rows that are not independent, as those of one episode or of a drifting log.

Two guards work together, and either is enough. A filter takes from each residual what the earlier
ones foretell, so that what is left is news. Products are then summed in blocks, and judged by how
much the blocks differ, for ever longer blocks up to whole episodes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from vepm_envs.compilation import kernel

_N_PASTS = 6
_FEWEST_BLOCKS, _GROWTH = 20, 4
_INFLATED = 1.5  # longer blocks that vary this much more show that the shorter are not independent
_MEMORY = 3.5  # standard errors


class Evidence(NamedTuple):
    """In nats."""

    pooled: float  # if the filtered rows are independent and alike
    robust: float  # whatever their spread, and even if long stretches go together


class Timeline:
    """n rows in order of time, with these (n,) ids of episodes."""

    def __init__(self, episodes: np.ndarray) -> None:
        n_rows = len(episodes)
        self._is_first = np.ones(n_rows, bool)
        self._is_first[1:] = episodes[1:] != episodes[:-1]
        self._firsts = np.flatnonzero(self._is_first)
        seconds = self._firsts[self._firsts < n_rows - 1] + 1
        self._seconds = seconds[~self._is_first[seconds]]
        length = max(round(math.sqrt(n_rows) / 5), 1)
        self._blocks, self._longer = np.arange(0, n_rows, length), []
        while (length := length * _GROWTH) * _FEWEST_BLOCKS <= n_rows:
            self._longer.append(np.arange(0, n_rows, length))

    def whitener(self, noise: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The linear filter that leaves of (n,) `noise` only what its past does not foretell."""
        pasts = self._pasts(noise)
        variance = noise @ noise / len(noise) + 1e-300
        weights = np.linalg.solve(pasts @ pasts.T + 5 * variance * np.eye(_N_PASTS), pasts @ noise)
        news = noise - weights @ pasts
        # An episode's first rows have little past, and would otherwise outweigh all the rest.
        early = self._firsts, self._seconds
        squares = [news[rows] @ news[rows] for rows in early]
        n_later = len(news) - len(self._firsts) - len(self._seconds)
        later = (max(news @ news - sum(squares), 0) + 1e-6 * variance) / max(n_later, 1)
        scales = [
            min(math.sqrt(later * len(rows) / total), 1) if total and n_later > len(rows) else 1
            for rows, total in zip(early, squares, strict=True)
        ]

        def whiten(series: np.ndarray) -> np.ndarray:
            filtered = series - weights @ self._pasts(series)
            for rows, scale in zip(early, scales, strict=True):
                filtered[rows] *= scale
            return filtered

        return whiten

    def has_memory(self, noise: np.ndarray) -> bool:
        """Whether earlier values of (n,) `noise`, which has mean 0, foretell later ones."""
        pasts = self._pasts(noise)
        products = pasts * noise
        pooled = np.vecdot(pasts, pasts) * (noise @ noise) / len(noise)
        variances = np.maximum(np.vecdot(products, products), pooled)
        return bool((products.sum(axis=1) > _MEMORY * np.sqrt(variances)).any())

    def evidence(
        self, residual: np.ndarray, effect: np.ndarray, freedom: int, by_episode: bool
    ) -> Evidence:
        """That (n,) `residual` holds `effect`, which was fitted to it with `freedom` parameters.

        With `by_episode`, an episode counts as one observation even if its rows seem independent.
        """
        # The filter suits what the effect leaves, or it would erase a slow effect that is real.
        whiten = self.whitener(residual - effect)
        residual, effect = whiten(residual), whiten(effect)
        products, energies = residual * effect, effect * effect
        total, energy = products.sum(), energies.sum()
        if total <= 0:
            return Evidence(0, 0)
        variance = energy * (residual @ residual) / len(residual)
        pooled = chi_squared_nats(total**2 / variance, freedom)
        variance = max(variance, _squared_sums(products, self._blocks))
        robust = chi_squared_nats(total**2 / variance, freedom)

        errors = products - total / energy * energies
        least = _squared_sums(errors, self._blocks)
        has_episodes = by_episode or _FEWEST_BLOCKS <= len(self._firsts) < len(self._blocks)
        for starts in self._longer + [self._firsts] * has_episodes:
            spread = _squared_sums(errors, starts) + 1e-12 * variance
            if spread > _INFLATED * least or (by_episode and starts is self._firsts):
                n_blocks = energy**2 / _squared_sums(energies, starts)
                robust = min(robust, _few_blocks_nats(total**2 / spread, freedom, n_blocks))
            elif spread > variance:
                robust = min(robust, chi_squared_nats(total**2 / spread, freedom))
        return Evidence(pooled, robust)

    def _pasts(self, series: np.ndarray) -> np.ndarray:
        pasts = np.empty((_N_PASTS, len(series)))
        _fill_pasts(series, self._is_first, pasts)
        return pasts


def chi_squared_nats[Numbers: (float, np.ndarray)](
    statistic: Numbers, freedom: Numbers | int
) -> Numbers:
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


def _squared_sums(values: np.ndarray, starts: np.ndarray) -> float:
    sums = np.add.reduceat(values, starts)
    return sums @ sums


@kernel
def _fill_pasts(series: np.ndarray, is_first: np.ndarray, pasts: np.ndarray) -> None:
    """The last two values, a recent and a running mean in the episode, and two means beyond it."""
    last = before = recent = total = count = slow = slowest = 0.0
    for row in range(len(series)):
        if is_first[row]:
            last = before = recent = total = count = 0.0
        pasts[0, row], pasts[1, row], pasts[2, row] = last, before, recent
        pasts[3, row], pasts[4, row], pasts[5, row] = total / (count + 1), slow, slowest
        before, last = last, series[row]
        total, count = total + last, count + 1
        recent += 0.2 * (last - recent)
        slow += 0.04 * (last - slow)
        slowest += 0.004 * (last - slowest)

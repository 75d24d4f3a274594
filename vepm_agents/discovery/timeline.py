"""Rows in order of time, and filters that take from a series what its past foretells."""

import math

import numpy as np

from vepm_envs.compilation import kernel

_N_PASTS = 6
_RECENT, _SLOW, _SLOWEST = 0.2, 0.04, 0.004  # the rates of three moving means


class Timeline:
    """n rows, with these (n,) ids of episodes.

    Attributes:
        firsts: The row at which each episode starts.
        ages: (n,) the rows of its episode that came before each.
    """

    def __init__(self, episodes: np.ndarray) -> None:
        self.firsts = np.flatnonzero(np.diff(episodes, prepend=-1))
        lengths = np.diff(self.firsts, append=len(episodes))
        self.ages = np.arange(len(episodes)) - self.firsts.repeat(lengths)
        self.seconds = self.firsts[lengths > 1] + 1

    def pasts(self, series: np.ndarray) -> np.ndarray:
        """(6, n) the last two values, two means within the episode, and two means beyond it."""
        pasts = np.empty((_N_PASTS, len(series)))
        _fill_pasts(series, self.ages, pasts)
        return pasts

    def memory(self, noise: np.ndarray) -> float:
        """How clearly earlier values of (n,) `noise` foretell later ones, in standard errors."""
        pasts = self.pasts(noise)
        products = pasts * noise
        pooled = np.vecdot(pasts, pasts) * (noise @ noise) / len(noise)
        variances = np.maximum(np.vecdot(products, products), pooled) + 1e-300
        return float((products.sum(axis=1) / np.sqrt(variances)).max())


class Whitener:
    """The linear filter that leaves of (n,) `noise` only its `news`."""

    def __init__(self, timeline: Timeline, noise: np.ndarray) -> None:
        self._timeline, pasts = timeline, timeline.pasts(noise)
        variance = noise @ noise / len(noise) + 1e-300
        ridge = 5 * variance * np.eye(_N_PASTS)
        self._weights = np.linalg.solve(pasts @ pasts.T + ridge, pasts @ noise)
        self.news = noise - self._weights @ pasts
        # An episode's first rows have little past, and would otherwise outweigh all the rest.
        self._scales, squares = np.ones(len(noise)), self.news**2 + 1e-6 * variance
        is_later = timeline.ages > 1
        if 3 * np.count_nonzero(is_later) > len(noise):
            later = squares.mean(where=is_later)
            for rows in timeline.firsts, timeline.seconds:
                self._scales[rows] = min(math.sqrt(later / squares[rows].mean()), 1)
        self.news *= self._scales

    def __call__(self, series: np.ndarray) -> np.ndarray:
        return (series - self._weights @ self._timeline.pasts(series)) * self._scales

    def transposed(self, series: np.ndarray) -> np.ndarray:
        """The series whose product with any other is that of `series` with the other filtered."""
        result = series * self._scales
        _take_futures(result, self._timeline.ages, self._weights)
        return result


@kernel
def _fill_pasts(series: np.ndarray, ages: np.ndarray, pasts: np.ndarray) -> None:
    last = before = recent = total = slow = slowest = 0.0
    for row in range(len(series)):
        if ages[row] == 0:
            last = before = recent = total = 0.0
        pasts[0, row], pasts[1, row], pasts[2, row] = last, before, recent
        pasts[3, row], pasts[4, row], pasts[5, row] = total / (ages[row] + 1), slow, slowest
        before, last = last, series[row]
        total += last
        recent += _RECENT * (last - recent)
        slow += _SLOW * (last - slow)
        slowest += _SLOWEST * (last - slowest)


@kernel
def _take_futures(series: np.ndarray, ages: np.ndarray, weights: np.ndarray) -> None:
    """`_fill_pasts` run backwards, with the weighted sum of its rows taken from `series`."""
    last = before = recent = total = slow = slowest = 0.0
    for row in range(len(series) - 1, -1, -1):
        value = series[row]
        series[row] -= weights[0] * last + weights[1] * before + weights[2] * recent
        series[row] -= weights[3] * total + weights[4] * slow + weights[5] * slowest
        before, last = last, value
        total += value / (ages[row] + 1)
        recent += _RECENT * (value - recent)
        slow += _SLOW * (value - slow)
        slowest += _SLOWEST * (value - slowest)
        if ages[row] == 0:
            last = before = recent = total = 0.0

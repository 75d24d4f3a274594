"""One column of a log, in the forms that the tests of dependence read it in."""

import functools
import math

import numpy as np

from vepm_agents.discovery.codes import Codes
from vepm_envs.compilation import kernel

# About evenly spaced for a bell curve, so that the tails are fitted as well as the middle.
_KNOTS = np.array([0, 0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 1])
_SAMPLE = 2048  # rows that place the knots
_FEW_NUMBERS, _FEW_CROSSED, _MOST_CATEGORIES = 16, 9, 64
MOST_BINS = _MOST_CATEGORIES + 1


class Variable:
    """(N,) `values`, with NaN where one is missing.

    Args:
        ordered: Whether the values are amounts. If not, they are indices of categories.
        countable: Whether they are whole numbers, so that equal ones can be counted together.
    """

    def __init__(self, values: np.ndarray, ordered: bool, countable: bool) -> None:
        self.values, self.ordered, self.countable = values, ordered, countable
        is_missing = np.isnan(values) if values.dtype.kind == "f" else None
        self.missing = is_missing if is_missing is not None and is_missing.any() else None

    def take(self, rows: np.ndarray) -> Variable:
        return Variable(self.values[rows], self.ordered, self.countable)

    @property
    def known(self) -> np.ndarray:
        return self.values if self.missing is None else self.values[~self.missing]

    @functools.cached_property
    def varies(self) -> bool:
        known = self.known
        return len(known) > 0 and (self.missing is not None or known.min() < known.max())

    @functools.cached_property
    def codes(self) -> Codes:
        """Each distinct value of a countable variable has its own code, and so has a gap."""
        values = self.values
        if self.missing is not None:
            values = np.where(self.missing, self.known.max(initial=0) + 1.0, values)
        return Codes.of(values if values.dtype.kind == "i" else values.astype(np.int64))

    def coarse(self, n_bins: int) -> Codes:
        """Its categories, or about `n_bins` equally common ranges."""
        if not self.ordered or len(self._knots) <= n_bins:
            return Codes.of(self.bins().astype(np.int32))
        edges = np.quantile(_sample(self.known), np.arange(1, n_bins) / n_bins)
        return Codes.of(np.searchsorted(edges, self.values))

    def bins(self) -> np.ndarray:
        """(N,) bytes below `MOST_BINS`: how many knots a value reaches, or 0 if it is missing."""
        bins = np.zeros(len(self.values), np.uint8)
        _count_reached(self._numbers, self._knots, bins)
        return bins

    def standardised(self) -> np.ndarray:
        """(N,) with mean 0 and variance 1, far outliers pulled in, and 0 where missing."""
        result = np.empty(len(self.values))
        _standardise(self._numbers, *self._scale, result)
        return result

    def curves(self, standardised: np.ndarray | None = None) -> Curves:
        """Its own, or those of other (N,) values on its standardised scale."""
        if standardised is None:
            numbers, standardised, missing = self._numbers, self.standardised(), self.missing
        else:
            *_, mean, deviation = self._scale
            numbers, missing = mean + deviation * standardised, None
        knots = self._knots
        n_powers = min(3, max(len(knots) - 1, 1))
        n_ramps = len(knots) - 1 if len(knots) > 4 else 0
        rows = np.empty((n_powers + n_ramps + (missing is not None), len(numbers)))
        _fill_curves(numbers, standardised, knots, n_powers, n_ramps, rows)
        if missing is not None:
            rows[-1] = missing
        return Curves(rows, n_powers, not self.ordered and n_ramps > 0)

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        """The values as floats, but with the rarer of very many categories merged at random."""
        if self.ordered or self.known.max(initial=0) < _MOST_CATEGORIES:
            return self.values.astype(np.promote_types(self.values.dtype, np.float32), copy=False)
        ranks = np.argsort(np.argsort(-np.bincount(self.codes.codes), kind="stable"))
        half = _MOST_CATEGORIES // 2
        merged = np.where(ranks < half, ranks, half + ranks % half)[self.codes.codes]
        return np.where(np.isnan(self.values), np.nan, merged)

    @property
    def _known_numbers(self) -> np.ndarray:
        known = self._numbers if self.missing is None else self._numbers[~self.missing]
        return known if len(known) else np.zeros(1)

    @functools.cached_property
    def _knots(self) -> np.ndarray:
        known = self._known_numbers
        if not self.ordered:
            return np.flatnonzero(np.bincount(known.astype(np.intp))).astype(float)
        distinct = np.unique(np.append(_sample(known), [known.min(), known.max()])).astype(float)
        if len(distinct) <= _FEW_NUMBERS:
            return distinct
        inner = np.ceil(_KNOTS[1:-1] * (len(distinct) - 2)).astype(int)
        return distinct[np.unique([0, *inner, len(distinct) - 1])]

    @functools.cached_property
    def _scale(self) -> tuple[float, float, float, float]:
        """The limits that outliers are pulled in to, and then the mean and standard deviation."""
        low, high = self._knots[[0, -1]]
        if self.ordered and len(self._knots) >= len(_KNOTS):
            reach = self._knots[-3] - self._knots[2]
            low, high = self._knots[2] - reach, self._knots[-3] + reach
        return low, high, *_moments(self._numbers, low, high)


class Curves:
    """(K, N) functions of one variable, smoothest first, that add up to nearly any other.

    The first three, or fewer for as few values, are Hermite polynomials. The rest are ramps from
    one knot to the next, and a mark where the value is missing.
    """

    def __init__(self, rows: np.ndarray, n_powers: int, are_categories: bool) -> None:
        self.rows, self.powers, self.ramps = rows, rows[:n_powers], rows[n_powers:]
        self.are_categories = are_categories

    def crossed(self, degree: int) -> np.ndarray:
        """The few that are worth multiplying by those of other variables."""
        if self.are_categories and len(self.ramps) < _FEW_CROSSED:
            return self.ramps - self.ramps.mean(axis=1, keepdims=True)
        return self.powers[: 3 if self.are_categories or not len(self.ramps) else degree]


def _sample(values: np.ndarray) -> np.ndarray:
    """At random, since a fixed stride could fall in step with the episodes."""
    return values if len(values) <= _SAMPLE else values[_sampled_rows(len(values))]


@functools.lru_cache(maxsize=8)
def _sampled_rows(n_rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLE, replace=False))


@kernel
def _moments(numbers: np.ndarray, low: float, high: float) -> tuple[float, float]:
    count = total = squares = 0.0
    for number in numbers:
        if number == number:
            offset = min(max(number, low), high) - low
            count, total, squares = count + 1, total + offset, squares + offset * offset
    mean = total / max(count, 1)
    variance = squares / max(count, 1) - mean * mean
    return low + mean, math.sqrt(variance) if variance > 0 else 1.0


@kernel
def _standardise(
    numbers: np.ndarray, low: float, high: float, mean: float, deviation: float, result: np.ndarray
) -> None:
    scale = 1 / deviation
    for row in range(len(numbers)):
        number = numbers[row] if numbers[row] == numbers[row] else mean
        result[row] = (min(max(number, low), high) - mean) * scale


@kernel
def _count_reached(numbers: np.ndarray, knots: np.ndarray, bins: np.ndarray) -> None:
    for knot in knots:
        for row in range(len(numbers)):
            bins[row] += numbers[row] >= knot


@kernel
def _fill_curves(
    numbers: np.ndarray,
    standardised: np.ndarray,
    knots: np.ndarray,
    n_powers: int,
    n_ramps: int,
    rows: np.ndarray,
) -> None:
    for power in range(n_powers):
        for row in range(len(numbers)):
            z = standardised[row]
            square = z * z - 1
            rows[power, row] = (
                z if power == 0 else 0.7 * square if power == 1 else 0.4 * z * (square - 2)
            )
    for ramp in range(n_ramps):
        start, slope = knots[ramp], 1 / (knots[ramp + 1] - knots[ramp])
        for row in range(len(numbers)):
            height = (numbers[row] - start) * slope
            height = height if height > 0 else 0.0  # also where it is NaN
            rows[n_powers + ramp, row] = height if height < 1 else 1.0

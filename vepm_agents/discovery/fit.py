"""An outcome regressed on its parents so far, and what more terms would add to that."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtrtrs

from vepm_agents.discovery import terms
from vepm_agents.discovery.significance import Effect
from vepm_agents.discovery.timeline import Timeline
from vepm_agents.discovery.variables import Curves, Variable

# Ridges, as shares of each term's square. A new term that the others fix to within its ridge, as
# a twin's, adds nothing.
_RIDGE, _NEW_RIDGE = 1e-11, 1e-6
_EXACT = 1e-9  # a fit that leaves this share of the variance leaves only rounding
_MOST_CONTRASTS = 4


class Targets:
    """An outcome as (C, N) numbers to regress, centred, and 0 outside the mask `rows`.

    Attributes:
        scales: (C,) the variance of each, or of its change in a step if that is less.
        has_spread: Whether the last is an amount, whose spread a feature may set.
    """

    def __init__(self, parts: list[Variable], rows: np.ndarray, before: Variable | None) -> None:
        """`before` is the feature, if the outcome is its next value."""
        numbers = [each for part in parts for each in _as_numbers(part.take(rows))]
        self.values = np.zeros((len(numbers), len(rows)))
        for values, each in zip(self.values, numbers, strict=True):
            values[rows] = each - each.mean()
        self.variances = np.vecdot(self.values, self.values) / max(rows.sum(), 1)
        self.scales = self.variances
        if before is not None and before.ordered and numbers:
            changes = (parts[0].values - before.values)[rows]
            changes = changes[~np.isnan(changes)]
            self.scales = np.minimum(self.scales, changes.var() if len(changes) else np.inf)
        self.has_spread = (
            bool(numbers) and parts[-1].ordered and len(np.unique(numbers[-1][:500])) > 2
        )


def _as_numbers(part: Variable) -> list[np.ndarray]:
    if not part.varies:
        return []
    if not part.ordered:
        codes, size = part.codes
        if size <= _MOST_CONTRASTS + 1:
            return [1.0 * (codes == code) for code in range(1, size)]
        return list(np.random.default_rng(0).normal(size=(_MOST_CONTRASTS, size))[:, codes])
    values = part.values.astype(float)
    # A few huge values would drown all else, so the outcome is also tried with them pulled in.
    low, high = np.quantile(values[:: len(values) // 4096 + 1], [0.05, 0.95])
    tamed = values.clip(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
    return [values, tamed] if low < high and tamed.var() < 0.7 * values.var() else [values]


class Fit:
    """Least squares on the rows of the mask `used`. All (.., N) arrays are 0 in the others.

    Attributes:
        residuals: (C, N) what is left of each target that is not fitted exactly, and of its size.
        scales: (C,) as in `Targets`.
        modifiers: (M, N) see `terms.modifiers`.
    """

    def __init__(
        self, targets: Targets, given: Sequence[Curves], used: np.ndarray, episodes: np.ndarray
    ) -> None:
        self.rows, self._unused = np.flatnonzero(used), np.flatnonzero(~used)
        self._given, self._episodes = given, episodes
        self.terms = self.masked(terms.fitted_terms(given, len(used), len(self.rows)))
        self._factor = _factored(self.terms @ self.terms.T)
        self.freedom = len(self.rows) - _rank(self._factor)
        residuals = self.left_of(self.masked(targets.values.copy()))
        squares = np.vecdot(residuals, residuals)
        is_left = (squares > _EXACT * len(self.rows) * targets.variances) & (self.freedom > 1)
        self.residuals, self.scales = residuals[is_left], targets.scales[is_left]
        self.n_means = len(self.residuals)
        if targets.has_spread and is_left[-1]:
            sizes = np.abs(residuals[-1:]).clip(max=3 * np.sqrt(squares[-1] / len(self.rows)))
            self.residuals = np.concatenate([self.residuals, self.left_of(sizes)])
            self.scales = np.append(self.scales, self.scales[-1])
        self.squares = np.vecdot(self.residuals, self.residuals) + 1e-300

    @functools.cached_property
    def modifiers(self) -> np.ndarray:
        return terms.modifiers(self._given, self.terms.shape[1])

    @functools.cached_property
    def timeline(self) -> Timeline:
        return Timeline(self._episodes[self.rows])

    def masked(self, values: np.ndarray) -> np.ndarray:
        values[..., self._unused] = 0
        return values

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """(terms, K) those of (K, N) `values` in an orthonormal basis of the terms."""
        return _solved(self._factor, self.terms @ values.T)

    def combination(self, coordinates: np.ndarray) -> np.ndarray:
        return _solved(self._factor, coordinates, transposed=True).T @ self.terms

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """What the terms explain of values that are given only on `rows`."""
        everywhere = np.zeros(self.terms.shape[1])
        everywhere[self.rows] = values
        return self.combination(self.coordinates(everywhere))[self.rows]

    def left_of(self, values: np.ndarray) -> np.ndarray:
        return values - self.combination(self.coordinates(values))


class Extension:
    """A fit with more terms, each made orthogonal to all before it.

    Args:
        shadows: (S, N) terms that join the fit before those that are `tested`.

    Attributes:
        gains: (kinds, C) what the tested terms, up to the end of each kind, take off the sum of
            squares of each residual.
        freedoms: (kinds,) how many of those terms are no combination of the ones before.
        squares: (C,) the sums of squares before them, and `freedom` the rows less the terms.
    """

    def __init__(self, fit: Fit, tested: terms.Tested, shadows: np.ndarray | None = None) -> None:
        added = tested.terms if shadows is None else np.concatenate([shadows, tested.terms])
        self._fit, self._tested, self._added = fit, tested, fit.masked(added)
        self._start = start = len(added) - len(tested.terms)
        self._overlap = fit.coordinates(added)
        products = added @ added.T
        ridges = _NEW_RIDGE * (np.diag(products) + 1e-6)
        products += np.diag(ridges) - self._overlap.T @ self._overlap
        self._factor = np.linalg.cholesky(products)
        is_new = np.diag(self._factor) ** 2 > 100 * ridges
        self._loads = _solved(self._factor, added @ fit.residuals.T) * is_new[:, None]
        last = np.array(tested.ends) - 1
        self.gains = np.cumsum(self._loads[start:] ** 2, axis=0)[last]
        self.freedoms = is_new[start:].cumsum()[last]
        self.squares = fit.squares * (1 + 1e-9) - np.sum(self._loads[:start] ** 2, axis=0)
        self.freedom = fit.freedom - is_new[:start].sum()

    def split(self, kind: int, channel: int) -> tuple[np.ndarray, Effect]:
        """On the fit's rows, a residual after the shadows, and the effect of the tested terms."""
        fit, start, end = self._fit, self._start, self._start + self._tested.ends[kind]
        loads = np.zeros((end, 2))
        loads[:start, 0], loads[start:, 1] = np.split(self._loads[:end, channel], [start])
        weights = _solved(self._factor[:end, :end], loads, transposed=True)
        shadow, values = weights.T @ self._added[:end] - fit.combination(
            self._overlap[:, :end] @ weights
        )
        taken = weights[start:, 1] @ self._added[start:end] - values
        curves, slopes = [np.empty((0, len(values)))], [np.empty((0, len(values)))]
        for first, bases, modifiers in self._tested.modified:
            if start + first < end:
                own = weights[start + first :, 1][: len(bases) * len(modifiers)]
                curves.append(fit.left_of(fit.masked(bases.copy())))
                slopes.append(own.reshape(len(bases), -1) @ modifiers)
        parts = values, taken, np.vstack(curves), np.vstack(slopes)
        effect = Effect._make([*(p.take(fit.rows, axis=-1) for p in parts), self.freedoms[kind]])
        return (fit.residuals[channel] - shadow)[fit.rows], effect


def _solved(factor: np.ndarray, values: np.ndarray, transposed: bool = False) -> np.ndarray:
    """For a lower triangular factor. `solve_triangular` takes longer to check than to solve."""
    return dtrtrs(factor.T, values, lower=False, trans=not transposed)[0]


def _factored(products: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(products + np.diag(_RIDGE * (np.diag(products) + 1e-6)))


def _rank(factor: np.ndarray) -> int:
    return int(np.sum(np.diag(factor) ** 2 > 1e3 * _RIDGE * (np.vecdot(factor, factor) + 1e-6)))

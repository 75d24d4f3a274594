"""Finding features that matter only together, by the products of their values.

The products of every group are matched against a residual in one matrix product. To keep the cost
in proportion to the log's size, larger groups and wider logs are screened on fewer rows.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from vepm_envs.arguments import check_integer, check_number
from vepm_envs.errors import InputError

_MOST_GROUPS, _LARGEST = 1_000_000, 4
_FEWEST_ROWS, _MOST_ROWS = 1000, 12_000
# Multiplications for one residual's pairs: this many, or so many for each value in the log.
_LEAST_BUDGET, _BUDGET_PER_VALUE, _OVERRUN = 1e8, 100, 4


def thresholds(n_features: int, n_rows: int, alpha: float, largest: int | None) -> list[float]:
    """The log evidence needed by a group of each size: a union bound over groups and outcomes.

    Single features get half of `alpha`. By default, groups are as large as the budget allows.
    """
    if check_number("alpha", alpha, 0, 1) in (0, 1):
        raise InputError(f"alpha must be above 0 and below 1, not {alpha}")
    if largest is None:
        largest = 1
        while largest < _LARGEST and _is_affordable(n_features, n_rows, largest + 1):
            largest += 1
    largest = min(check_integer("max_group_size", largest, 1), n_features)
    counts = [math.comb(n_features, size) for size in range(1, largest + 1)]
    if max(counts[1:], default=0) > _MOST_GROUPS:
        raise InputError(
            f"{n_features} features make {max(counts):,} groups to test, and the limit is "
            f"{_MOST_GROUPS:,}; lower max_group_size"
        )
    shares = [2, *[2 * (largest - 1)] * (largest - 1)]
    n_outcomes = n_features + 3
    return [math.log(s * n * n_outcomes / alpha) for s, n in zip(shares, counts, strict=True)]


def promising_groups(
    standardised: np.ndarray, candidates: Sequence[int], weights: np.ndarray, size: int, n_each: int
) -> list[tuple[float, tuple[int, ...]]]:
    """The `n_each` best groups for each of the (Q, N) weights, with the nats that each may reach.

    `standardised` is (F, N), and `candidates` are some of its rows.
    """
    n_features, n_rows = standardised.shape
    affordable = max(_affordable(n_features, n_rows, size), _FEWEST_ROWS)
    # Pairs can matter through their squares, or through one of several categories.
    room = math.sqrt(affordable / min(n_rows, 2 * _FEWEST_ROWS))
    degree = int(np.clip(room, 1, 3)) if size == 2 else 1
    rows, weights = _sampled(
        weights, min(affordable // degree**2, max(_MOST_ROWS // 3 ** (size - 2), _FEWEST_ROWS))
    )
    values = _contrasts(standardised.take(rows, axis=1)[candidates], degree)
    owners = np.tile(candidates, degree)

    left, right = (_combinations(len(values), half) for half in (size // 2, size - size // 2))
    lefts, rights = (functools.reduce(np.multiply, (values[i] for i in h.T)) for h in (left, right))
    is_group = owners[left[:, -1], None] < owners[right[:, 0]]
    found: dict[tuple[int, ...], float] = {}
    chance = math.log(is_group.size)
    for weight in weights:
        loss = weight @ weight + 1e-30  # the variance, as a multiple of that from all the rows
        squares = (((lefts * weight) @ rights.T) ** 2 * is_group).ravel() / loss
        for _ in range(n_each):
            if squares[best := squares.argmax()] > 0:
                i, j = divmod(best, len(right))
                group = tuple(owners[[*left[i], *right[j]]].tolist())
                # What exceeds chance here would grow with the rows that were left out.
                nats = chance + (squares[best] / 2 - chance) * loss
                found[group], squares[best] = max(found.get(group, -math.inf), nats), 0
    return sorted(((nats, group) for group, nats in found.items()), reverse=True)


def _sampled(weights: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `n_rows` rows, likelier where (Q, N) `weights` are large, and (Q, n) weights for them
    that give the same sums on average as those scaled to length 1.
    """
    lengths = np.sqrt(np.vecdot(weights, weights))[:, None] + 1e-150
    chances = np.abs(weights[:2] / lengths[:2]).sum(axis=0)
    if n_rows >= np.count_nonzero(chances):
        chances = 1.0 * (chances > 0)
    else:
        chances = np.minimum(chances * (n_rows / chances.sum()), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return rows, (weights[:, rows] / lengths / chances[rows]).astype(np.float32)


def _is_affordable(n_features: int, n_rows: int, size: int) -> bool:
    """Pairs are so common that they may overrun the budget."""
    return _affordable(n_features, n_rows, size) * (_OVERRUN if size == 2 else 1) >= _FEWEST_ROWS


def _affordable(n_features: int, n_rows: int, size: int) -> int:
    """The rows on which all groups of this size can be screened."""
    budget = max(_LEAST_BUDGET, _BUDGET_PER_VALUE * n_features * n_rows / 2 ** (size - 2))
    budget /= 2 ** (size - 2)
    n_left, n_right = (math.comb(n_features, half) for half in (size // 2, size - size // 2))
    # Building a product costs as much as some 30 multiplications within a matrix product.
    return int(budget / (n_left * n_right + 30 * (n_left + n_right) + 1))


def _contrasts(values: np.ndarray, degree: int) -> np.ndarray:
    """(degree * F, n) orthogonal powers of each of (F, n) values, with variance 1, or else 0."""
    values, powers = values.clip(-2.5, 2.5), [np.ones_like(values)]
    for _ in range(degree):
        power = powers[-1] * values
        for lower in powers:
            power -= lower * (np.vecdot(power, lower) / values.shape[1])[:, None]
        deviation = np.sqrt(np.vecdot(power, power) / values.shape[1])[:, None]
        powers.append(power / np.where(deviation > 1e-2, deviation, np.inf))
    return np.concatenate(powers[1:])


@functools.lru_cache(maxsize=16)
def _combinations(n_items: int, size: int) -> np.ndarray:
    return np.array(list(itertools.combinations(range(n_items), size)))

"""Intervals over seeds, and the verdicts that follow from them."""

import enum
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from vepm_agents.estimate import Estimate

# The lowest and highest of n seeds miss the median 2 / 2^n of the time: 6% at this many.
ENOUGH_SEEDS = 5
_RESAMPLES, _RESAMPLED_AT_ONCE = 5_000, 2**22


class Verdict(enum.StrEnum):
    HELD = "held"
    NOT_HELD = "not held"
    UNCLEAR = "unclear"


def estimate(samples: ArrayLike, among: int = 1) -> Estimate:
    """Student's interval, from one value per seed. To compare, pass per-seed differences.

    If it is picked from `among` several, it is widened so that all hold together (Bonferroni).
    """
    values = np.asarray(samples, float)
    mean = values.mean()
    if len(values) < 2:
        return Estimate(mean, np.nan, np.nan)
    quantile = special.stdtrit(len(values) - 1, 1 - 0.025 / among)
    margin = quantile * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(mean, mean - margin, mean + margin)


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean without the lowest and highest quarter (Agarwal et al., *Deep Reinforcement Learning
    at the Edge of the Statistical Precipice*)."""
    ordered = np.moveaxis(np.sort(values, axis), axis, 0)
    cut = len(ordered) // 4
    return ordered[cut : len(ordered) - cut].mean(axis=0)


def bootstrap(samples: ArrayLike, statistic: Callable[..., np.ndarray] = np.mean) -> Estimate:
    """`statistic` of one value per seed, and an interval that stays within those values."""
    return Estimate(*bootstrap_each(np.reshape(samples, (1, -1)), statistic)[0].tolist())


def bootstrap_each(
    samples: np.ndarray, statistic: Callable[..., np.ndarray] = np.mean
) -> np.ndarray:
    """`bootstrap` of each row of (rows, seeds); returns (rows, 3).

    Percentiles of resamples are too close together for few seeds, so they are moved apart as
    Student's interval is wider than the normal one: the expanded percentile interval.
    """
    values = np.sort(samples.astype(float))  # so that the order of the seeds does not matter
    n = values.shape[1]
    lowest, highest = values[:, :1], values[:, -1:]
    if n < ENOUGH_SEEDS:
        ends = np.hstack([lowest, highest]) if n > 1 else np.full((len(values), 2), np.nan)
    else:
        tail = special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, 0.025))
        picks = np.random.default_rng(0).integers(n, size=(_RESAMPLES, n))
        chunk = max(1, _RESAMPLED_AT_ONCE // picks.size)
        resampled = [
            statistic(values[first : first + chunk, picks], axis=-1)
            for first in range(0, len(values), chunk)
        ]
        ends = np.quantile(np.concatenate(resampled), [tail, 1 - tail], axis=1).T
    # A mean of equal values can round to just outside them.
    return np.column_stack([statistic(values, axis=-1), ends]).clip(lowest, highest)


def above(measured: Estimate, threshold: float) -> Verdict:
    """Held or not only if the whole interval is on one side."""
    if measured.low > threshold:
        return Verdict.HELD
    return Verdict.NOT_HELD if measured.high <= threshold else Verdict.UNCLEAR


def below(measured: Estimate, threshold: float) -> Verdict:
    return above(Estimate(-measured.mean, -measured.high, -measured.low), -threshold)


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a claim made of several."""
    found = set(verdicts)
    return next((v for v in (Verdict.NOT_HELD, Verdict.UNCLEAR) if v in found), Verdict.HELD)

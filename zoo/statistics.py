"""Intervals over seeds, and the verdicts that follow from them."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A mean and its 95% interval, which is NaN with fewer than two seeds."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        interval = "" if np.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.mean:{spec}}{interval}"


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
    margin = (
        stats.t.ppf(1 - 0.025 / among, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    )
    return Estimate(mean, mean - margin, mean + margin)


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

"""What a policy is worth, by episodes that took no part in choosing it.

The estimate is the doubly robust one of Kallus and Uehara, "Double Reinforcement Learning for
Efficient Off-Policy Evaluation in Markov Decision Processes": the model's value of the first
states, corrected by its errors on held-out steps, each weighted by how much more often the policy
would take that step than the log did.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from vepm_agents.estimate import Estimate
from vepm_agents.offline.caution import Improvement, policy_of
from vepm_agents.offline.model import PartialModel
from vepm_agents.offline.steps import Steps

# The first that is stable gives the estimate, and the last shows how far the slopes move it.
_STIFFNESSES = (8, 32, 128)
# The returned policy saw more data than the folds' did. The model's own reckoning of what that is
# worth is shrunk, so it counts this many times.
_LEARNING = 2


class Score(NamedTuple):
    """Terms that add up over folds. A value is the sum of the first two, per episode.

    Attributes:
        starts: (episodes,) the model's values of the held-out first states.
        corrections: (units,) the weighted errors of the held-out steps.
        outside: The value that hangs on states which the model knows nothing of.
    """

    starts: np.ndarray
    corrections: np.ndarray
    outside: float

    @classmethod
    def total(cls, scores: Iterable[Self]) -> Self:
        starts, corrections, outside = zip(*scores, strict=True)
        return cls(np.sum(starts, axis=0), np.sum(corrections, axis=0), sum(outside))

    def less(self, other: Self) -> Score:
        starts, corrections = self.starts - other.starts, self.corrections - other.corrections
        return Score(starts, corrections, self.outside - other.outside)

    @property
    def mean(self) -> float:
        return float(self.starts.sum() + self.corrections.sum()) / len(self.starts)


class Fold(NamedTuple):
    """One fold's policy and the logged one, each scored at every stiffness.

    Attributes:
        surprises: The variance, had each region and action shown one outcome that it has not.
        expected_gain: By the model's own reckoning.
    """

    planned: list[Score]
    logged: list[Score]
    surprises: float
    expected_gain: float


class Worth(NamedTuple):
    value: Estimate
    logged_value: Estimate
    gain: Estimate


def score_fold(model: PartialModel, tried: Improvement) -> Fold:
    """Score a policy on the rows that `model` was not fitted to."""
    policy = policy_of(tried.choices, model.behaviour)
    planned, logged, surprises = [], [], 0.0
    for stiffness in _STIFFNESSES if model.has_slopes else _STIFFNESSES[:1]:
        score, weights, _ = _score(model, model.behaviour, model.behaviour, stiffness)
        logged.append(score)
        if (policy != model.behaviour).any():
            score, new_weights, errors = _score(model, policy, tried.shrunk, stiffness)
            shares = 1 / (1 + model.counts.take(model.pairs))
            surprises = (new_weights - weights) ** 2 @ shares * np.mean(errors**2)
        planned.append(score)
    repeats = len(_STIFFNESSES) // len(logged)
    return Fold(planned * repeats, logged * repeats, surprises, tried.expected_gain)


def worth_of_changes(steps: Steps, folds: list[Fold], expected_gain: float) -> Worth:
    """That of the policy fitted to the whole log, which its model expects to gain this much."""
    planned = _totals(fold.planned for fold in folds)
    logged = _totals(fold.logged for fold in folds)
    gains = [mine.less(theirs) for mine, theirs in zip(planned, logged, strict=True)]
    chosen = int(_margin(steps, planned[0]) > 2 * _margin(steps, planned[-1]))
    surprises = math.sqrt(sum(fold.surprises for fold in folds)) / len(steps.starts)
    # Each fold's luck also picks the other folds' policies, which can double the gain's variance.
    extra = math.hypot(_luck(steps, gains[chosen]), _quantile(steps.n_units) * surprises)
    learnt = _LEARNING * (expected_gain - np.mean([fold.expected_gain for fold in folds]))
    value, gain = (_estimate(steps, scores, chosen, extra, learnt) for scores in (planned, gains))
    return Worth(value, _estimate(steps, logged, chosen), gain)


def worth_of_imitation(steps: Steps, folds: list[Fold]) -> Worth:
    """That of the logged behaviour as far as the log shows it, which may differ from the truth."""
    scores = _totals(fold.logged for fold in folds)
    value = _estimate(steps, scores, 0)
    # The luck of the logged actions is a part of the luck that followed the first states.
    margin = _luck(steps, scores[0])
    return Worth(value, value, Estimate(0.0, -margin, margin))


def _score(
    model: PartialModel, policy: np.ndarray, shrunk: np.ndarray, stiffness: float
) -> tuple[Score, np.ndarray, np.ndarray]:
    """Also the (N,) weights of the held-out steps, and the model's errors.

    Values and visits are those of the `shrunk` policy. With its own, the luck that chose `policy`
    would be in both, and part of it would escape the correction.
    """
    steps, held_out, values = model.steps, ~model.fitted, model.values(shrunk, stiffness)
    shares = held_out * steps.weights * model.ratios(policy)
    visits = values.visits(steps.start_shares(model.fitted))
    weights = shares * visits
    outside = (shares * (visits - steps.discounts)) @ model.leads_outside
    score = Score(
        steps.start_shares(held_out) * values.of_rows[steps.starts],
        np.bincount(steps.units, weights * values.errors),
        outside * np.ptp(values.of_rows) / 2,
    )
    return score, weights, values.errors


def _totals(by_fold: Iterable[list[Score]]) -> list[Score]:
    return list(map(Score.total, zip(*by_fold, strict=True)))


def _estimate(
    steps: Steps, scores: list[Score], chosen: int, extra: float = 0, shift: float = 0
) -> Estimate:
    score = scores[chosen]
    # Outcomes that all agree do not rule out one that differs: the rule of three.
    unseen = 3 * np.ptp(steps.log.rewards) / steps.n_units
    outside = abs(score.outside) / len(steps.starts)
    margin = math.hypot(_margin(steps, score), extra, unseen) + outside
    # Loose slopes may have overshot as far as the stiffest fall short, or be a little stiff yet.
    stiffening = scores[-1].mean - score.mean
    doubts = np.array([stiffening, -stiffening / 3, shift])
    low, high = doubts.clip(max=0).sum() - margin, doubts.clip(min=0).sum() + margin
    return Estimate(score.mean, float(score.mean + low), float(score.mean + high))


def _luck(steps: Steps, score: Score) -> float:
    """The margin of what followed the first states."""
    return _margin(steps, score._replace(starts=np.zeros_like(score.starts)))


def _margin(steps: Steps, score: Score) -> float:
    """Half the width of Student's interval."""
    if steps.has_whole_units:
        parts = [score.starts + score.corrections]
    else:
        parts = [part for part in (score.starts, score.corrections) if len(part) > 1]
    margins = (_quantile(len(p)) * p.std(ddof=1) * math.sqrt(len(p)) for p in parts)
    return math.hypot(*margins) / len(steps.starts)


def _quantile(n_samples: int) -> float:
    return float(stdtrit(n_samples - 1, 0.975))

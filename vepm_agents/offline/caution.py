"""Policy iteration that leaves the logged behaviour only where the log supports it.

Falling back on the logged policy is from Laroche, Trichelair and Tachet des Combes, "Safe Policy
Improvement with Baseline Bootstrapping".
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from vepm_agents.offline.model import PartialModel

KEEP = -1  # in place of an action: do as the log did
# Nothing changes unless the actions' outcomes differ by more than chance, at this level.
_ALPHA = 0.01
# In that test an action counts half at this many tries, as rare ones would add only noise.
_WELL_TRIED = 100
_FEWEST_IMAGINED = 5
_MOST_ROUNDS = 12
# Margins in standard errors. The strictest is used that keeps this share of the expected gain.
_MARGINS, _KEPT_GAIN = (0.25, 0.5, 1, 2, 3), 0.95
_ROUNDING = 1e-7


class Improvement(NamedTuple):
    """For K regions and A actions.

    Attributes:
        choices: (K,) actions, or `KEEP`.
        advantages: (K, A) the expected gain from each action over the logged ones, for one step.
        uncertainties: (K, A) their standard errors.
        expected_gain: That of the whole policy, by the model's own reckoning.
        shrunk: The (K, A) policy that does as well in the log as the choices should do outside it.
    """

    choices: np.ndarray
    advantages: np.ndarray
    uncertainties: np.ndarray
    expected_gain: float
    shrunk: np.ndarray

    def evidence(self, choices: np.ndarray) -> list[np.ndarray]:
        """The (K,) advantages and uncertainties of (K,) `choices`; 0 for `KEEP`."""
        return [_at(table, choices) for table in (self.advantages, self.uncertainties)]


def policy_of(choices: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
    """The (K, A) probabilities of (K,) `choices`."""
    chosen = choices[:, None] == np.arange(behaviour.shape[1])
    return np.where(choices[:, None] == KEEP, behaviour, chosen)


def improve(model: PartialModel) -> Improvement:
    """The best of the actions that were tried, by outcomes shrunk towards those of their region.

    Each action is imagined to have had some more outcomes, all like the region's average. How many
    is estimated from how much the actions differ over the whole log (empirical Bayes).
    """
    logged = model.values(model.behaviour)
    imagined = _imagined_outcomes(model, logged.errors)
    trust = model.counts / (model.counts + max(imagined, _FEWEST_IMAGINED))
    negligible = _negligible(model)

    def evidence(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        advantages, variances = _advantages(model, errors)
        return trust * advantages, np.sqrt(trust * variances)

    def choose(scores: np.ndarray) -> np.ndarray:
        scores = np.where(model.was_tried, scores, 0)
        return np.where(scores.max(axis=1) > negligible, scores.argmax(axis=1), KEEP)

    def evaluate(choices: np.ndarray) -> tuple[np.ndarray, float]:
        values = model.values(_shrunk(model, choices, trust))
        return values.errors, float((values.of_rows - logged.of_rows)[model.steps.starts].mean())

    choices, errors, boldest = np.full(len(trust), KEEP), logged.errors, 0.0
    for _ in range(_MOST_ROUNDS):
        advantages, uncertainties = evidence(errors)
        if (choices == (choices := choose(advantages))).all():
            break
        errors, boldest = evaluate(choices)
    # The loose margins need evidence from the unsure regions together, without the sure ones.
    is_unsure = choose(advantages - _MARGINS[-1] * uncertainties) == KEEP
    margins = _MARGINS if _imagined_outcomes(model, errors, is_unsure) < np.inf else _MARGINS[-2:]
    gain = boldest
    for margin in margins:
        surer = choose(advantages - margin * uncertainties)
        kept = gain if (surer == choices).all() else evaluate(surer)[1]
        if margin > margins[0] and kept < _KEPT_GAIN * boldest:
            break
        choices, gain = surer, kept
    shrunk = _shrunk(model, choices, model.counts / np.maximum(model.counts + imagined, 1))
    return Improvement(choices, advantages, uncertainties, gain, shrunk)


def _shrunk(model: PartialModel, choices: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """To shrink an action's outcomes is to take the logged actions part of the time."""
    change = policy_of(choices, model.behaviour) - model.behaviour
    return model.behaviour + _at(trust, choices)[:, None] * change


def _at(table: np.ndarray, choices: np.ndarray) -> np.ndarray:
    return np.where(choices == KEEP, 0, table[np.arange(len(choices)), choices])


def _advantages(model: PartialModel, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, A) each action's mean error less its region's, and the variance of that difference."""
    counts, means = model.counts, model.means(errors)
    sizes = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    squares = counts * model.means((errors - means.take(model.pairs)) ** 2)
    freedom = np.maximum(counts - 1, 0)
    overall = squares.sum() / max(freedom.sum(), 1)
    # A few outcomes can agree by luck, so an action is taken to vary at least as its region does.
    pooled = (squares.sum(axis=1) + overall) / (freedom.sum(axis=1) + 1)
    spread = np.maximum(squares / np.maximum(freedom, 1), pooled[:, None])
    advantages = means - (counts * means).sum(axis=1, keepdims=True) / sizes
    return advantages, spread * (1 / np.maximum(counts, 1) - 1 / sizes)


def _imagined_outcomes(
    model: PartialModel, errors: np.ndarray, among: np.ndarray | bool = True
) -> float:
    """The variance within actions over that between them; infinite if they may all be alike.

    Only the regions of the (K,) mask `among` count.
    """
    counts, means = model.counts, model.means(errors)
    between = counts * _advantages(model, errors)[0] ** 2
    squares = (between + counts * model.means((errors - means.take(model.pairs)) ** 2)).sum(axis=1)
    varies = among & (squares > counts.sum(axis=1) * _negligible(model) ** 2)
    counts, sizes = counts[varies], counts[varies].sum(axis=1, keepdims=True)
    shares, weights = counts / sizes, counts / (counts + _WELL_TRIED)
    statistic = (weights * between[varies] * (sizes - 1) / squares[varies, None]).sum()
    # Its mean and half its variance, were the actions shuffled within each region.
    mean = (weights * (1 - shares)).sum()
    spread = (weights**2 * (1 - 2 * shares)).sum() + ((weights * shares).sum(axis=1) ** 2).sum()
    if not mean or chdtrc(mean**2 / spread, statistic * mean / spread) > _ALPHA:
        return np.inf
    # What it would be if the action decided the outcome.
    utmost = (weights * counts * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum()
    return max((utmost - statistic) / (statistic - mean), 0)


def _negligible(model: PartialModel) -> float:
    """A difference in value that is only rounding."""
    return _ROUNDING * float(np.abs(model.steps.log.rewards).max())

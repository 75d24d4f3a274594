"""A partial model of a log: its steps, grouped by region of the kept features and by action."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from vepm_agents.offline.kinds import kinds_of
from vepm_agents.offline.regions import as_states, find_regions
from vepm_agents.offline.steps import Steps
from vepm_agents.offline.values import Basis, Values

# The evidence, in standard errors, that the step within an episode matters.
_CLOCK_EVIDENCE = 4
_STIFFNESS = 16
FEWEST_TRIES = 5
# An action whose rows lie more standard deviations than this from the rest of their region's
# (Mahalanobis) was taken in one part of it, which says little of the other parts.
_FARTHEST = 1.4
_RIDGE = 1e-3


class PartialModel:
    """Fitted to the rows of the (N,) mask `fitted`. Its arrays of N cover the other rows too.

    A policy is (K, A) probabilities, for K regions. Outside them it acts as the log did.

    Attributes:
        pairs: (N,) each row's region and action, as a flat index into (K, A) tables.
        taken: (K, A) the fitted rows.
        counts: (K, A) those of them whose outcome is known.
        was_tried: (K, A) whether those are enough, and lie among those of other actions.
        behaviour: The logged policy.
        uses_clock: Whether outcomes depend on the step within the episode, as at a fixed horizon.
            Values then do too, though a policy cannot.
    """

    def __init__(self, steps: Steps, features: Sequence[str], fitted: np.ndarray) -> None:
        log = steps.log.select(features)
        self.steps, self.fitted, self.coder = steps, fitted, log.coder
        self._states = as_states(log.values), as_states(log.next_values)
        kinds = kinds_of(log, fitted)
        self.regions = find_regions(self._states[0][fitted], log.action_codes[fitted], kinds)
        self._places = list(map(self.regions.locate, self._states))
        self._is_covered = self.regions.covers(self._states[0], self._places[0])

        self._shape = len(self.regions.low), len(log.action_labels or ())
        self.pairs = self._places[0] * self._shape[1] + log.action_codes
        self._weights = steps.weights * fitted
        self.taken, self.counts = self.sums(fitted), self.sums(self._weights > 0)
        self._masses = self.sums(self._weights)
        self.behaviour = self.taken / self.taken.sum(axis=1, keepdims=True)

        self.uses_clock = False
        self._basis = self._new_basis()
        if self._clock_matters():
            self.uses_clock = True
            self._basis = self._new_basis()
        self.was_tried = self.counts >= FEWEST_TRIES
        if self.has_slopes:
            others = self.counts.sum(axis=1, keepdims=True) - self.counts
            self.was_tried &= (others >= FEWEST_TRIES) & self._are_mixed()

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        """The (K, A) sums of an (N,) array."""
        return np.bincount(self.pairs, by_row, math.prod(self._shape)).reshape(self._shape)

    def means(self, by_row: np.ndarray) -> np.ndarray:
        """Its (K, A) means over the fitted rows, and 0 where there are none."""
        return self.sums(by_row * self._weights) / np.maximum(self._masses, 1)

    def ratios(self, policy: np.ndarray) -> np.ndarray:
        """(N,) how many times likelier each row's action is under `policy` than in the log."""
        return np.where(self._is_covered, self._ratios(policy).take(self.pairs), 1)

    def values(self, policy: np.ndarray, stiffness: float = _STIFFNESS) -> Values:
        return Values(self._basis, self._ratios(policy), stiffness)

    @property
    def has_slopes(self) -> bool:
        return self._basis.width > 1

    @functools.cached_property
    def leads_outside(self) -> np.ndarray:
        """(N,) whether a row leads to a state that the model hardly knows, in an episode whose end
        will not show what that state was worth.
        """
        states, places = self._states[1], self._places[1]
        is_known = (
            self.regions.covers(states, places) & (self.counts.sum(axis=1) >= FEWEST_TRIES)[places]
        )
        return self.steps.log.has_next & self.steps.is_cut_short & ~is_known

    def _ratios(self, policy: np.ndarray) -> np.ndarray:
        ratios = policy * self._masses.sum(axis=1, keepdims=True) / np.maximum(self._masses, 1)
        return np.where((policy != self.behaviour).any(axis=1, keepdims=True), ratios, 1)

    def _new_basis(self) -> Basis:
        varying = np.flatnonzero(self.regions.widths.any(axis=0))
        terms = []
        for later, (states, places) in enumerate(zip(self._states, self._places, strict=True)):
            low, widths = (t[:, varying][places] for t in (self.regions.low, self.regions.widths))
            with np.errstate(all="ignore"):
                across = ((states[:, varying] - low) / widths).clip(-0.25, 1.25)
            trends = self.steps.trends(later) if self.uses_clock else []
            # Tripled, so that each term varies about as much as the prior on slopes supposes.
            terms.append(3 * np.column_stack([np.where(widths > 0, across - 0.5, 0), *trends]))
        return Basis(self.steps, self._weights, self._shape[0], self._places, terms)

    def _are_mixed(self) -> np.ndarray:
        """(K, A) whether an action's rows lie among its region's others, and not to one side."""
        rows, width = self._weights > 0, self._basis.width
        terms, (n_regions, n_actions) = self._basis.now[rows], self._shape
        gram = terms.T @ terms + _RIDGE * sparse.eye_array(n_regions * width)
        grams = sparse.bsr_array(gram, blocksize=(width, width)).data
        taken = np.eye(n_actions)[self.steps.log.action_codes[rows]]
        moments = (terms.T @ taken).reshape(n_regions, width, n_actions)
        # The variance of taking each action: in all, and after regressing it on the position.
        sizes = np.maximum(self.counts.sum(axis=1, keepdims=True), 2)
        spread = self.counts * (sizes - self.counts) / sizes / (sizes - 1)
        fitted = (moments * np.linalg.solve(grams, moments)).sum(axis=1)
        left = (self.counts - fitted) / np.maximum(sizes - width, 1)
        return spread <= left * (1 + _FARTHEST**2 * spread)

    def _clock_matters(self) -> bool:
        products = self._weights.copy()
        for by_row in (self.values(self.behaviour).errors, self.steps.clock):
            products *= by_row - self.means(by_row).take(self.pairs)
        return bool(products.sum() ** 2 > _CLOCK_EVIDENCE**2 * (products @ products))

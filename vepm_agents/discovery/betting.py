"""A test of whether an outcome depends on a candidate, given a context.

If it does not, the outcomes seen in one context come in a uniformly random order. So a gambler who
knows their counts, and bets on each in turn using the candidate, plays a fair game. The final
wealth is an e-value: by Markov's inequality it reaches 1 / alpha with probability at most alpha.
This holds at any sample size, which chi-squared tests do not manage on sparse tables.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from vepm_agents.discovery.codes import Codes
from vepm_envs.compilation import kernel, rule

# The most outcomes told apart in one context. More are merged: at random, or for amounts into bins.
_MOST_OUTCOMES, _MOST_AMOUNTS = 32, 8
# The bins are quantiles. Apart from them stand each amount that makes up this share of a context,
# and the amounts that lie this many standard deviations above or below the rest.
_QUANTILES, _COMMON_SHARE, _OUTLYING = 4, 1 / 3, 5
# The gambler hedges between a dependence in most contexts and one in very few.
_MANY_CONTEXTS, _FEW_CONTEXTS = 0.7, 0.01
# A thinned test keeps at least this many rows of each outcome in the contexts that it keeps.
_THINNED_CELL = 256


class _Scratch(NamedTuple):
    """Room for a kernel, which cannot allocate. `tilts` is all 0 between contexts."""

    tilts: np.ndarray  # (candidate values, outcomes)
    left: np.ndarray  # (outcomes,)
    rarity: np.ndarray  # (outcomes,)


class Game:
    """The rows of the contexts in which the outcome varies, ready to be tested against candidates.

    Attributes:
        rows: Those rows, by context and then in their original order, unless shuffled.
        unexplained: The log evidence, in nats, that a candidate would get if it foretold every
            outcome.
        share_alone: The share of the contexts that were seen only once. Where it is high, many
            more were never seen.
        n_cells: The pairs of a context and an outcome, less one for each context.
    """

    def __init__(
        self, rows: np.ndarray, context: Codes, outcome: Codes, amounts: np.ndarray | None = None
    ) -> None:
        """`context` and `outcome` have one entry for each of `rows`.

        So has `amounts`, the real numbers that the outcome's codes stand for, if they do.
        """
        codes = _codes_within_contexts(context, outcome, amounts)
        sizes, highest = np.zeros((2, context.size), np.intp)
        _tally(context.codes, codes, sizes, highest)
        varies = highest > 0
        self._starts = np.concatenate([[0], np.cumsum(sizes[varies])])
        cursors, kept = np.full(context.size, -1), np.empty(self._starts[-1], np.intp)
        cursors[varies] = self._starts[:-1]
        _sort_into(context.codes, cursors, kept)

        self.rows, self.n_cells = rows.take(kept), int(highest.sum())
        self.share_alone = float(np.count_nonzero(sizes == 1) / (np.count_nonzero(sizes) or 1))
        self._outcomes = Codes(codes.take(kept), int(highest.max(initial=0)) + 1)

    @functools.cached_property
    def _contexts(self) -> Codes:
        sizes = np.diff(self._starts)
        return Codes(np.repeat(np.arange(len(sizes)), sizes), len(sizes))

    @property
    def unexplained(self) -> float:
        cells = np.bincount(Codes.joint([self._contexts, self._outcomes]).codes)
        return gammaln(np.diff(self._starts) + 1).sum() - gammaln(cells + 1).sum()

    def surprises(self) -> np.ndarray:
        """For each of `rows`, its outcome's code less the mean code of its context."""
        means = np.bincount(self._contexts.codes, self._outcomes.codes) / np.diff(self._starts)
        return self._outcomes.codes - means[self._contexts.codes]

    def random_signs(self) -> np.ndarray:
        """For each of `rows`, -1 or 1, the same throughout a context."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], self._contexts.size)
        return signs[self._contexts.codes]

    def log_evidence(self, candidate: Codes) -> float:
        """The log e-value, in nats, for dependence on `candidate`, which has `rows`' entries."""
        size = self._outcomes.size
        scratch = _Scratch(np.zeros((candidate.size, size)), np.empty(size), np.empty(size))
        return _bet(self._starts, self._outcomes.codes, candidate.codes, scratch)

    def shuffle_if_order_tells(self, threshold: float) -> None:
        """Shuffle each context if a gambler with no candidate wins `threshold` nats.

        In a sorted or drifting log, the outcomes so far foretell the next, and every candidate
        would take the credit. Otherwise the order of play is the safer one, since in it a
        candidate that records past outcomes says nothing of those to come.
        """
        if self.log_evidence(Codes(np.zeros(len(self.rows), np.int32), 1)) >= threshold:
            order = np.random.default_rng(0).permutation(len(self.rows))
            order = order[np.argsort(self._contexts.codes[order], kind="stable")]
            self.rows, self._outcomes = self.rows[order], self._outcomes.take(order)

    def thinned(self, n_rows: int) -> Game:
        """A test on about `n_rows` of the rows, for screening. Rare outcomes are kept first."""
        if len(self.rows) <= n_rows:
            return self
        rng = np.random.default_rng(0)
        cells = Codes.joint([self._contexts, self._outcomes]).codes
        counts = np.bincount(cells)
        per_cell = max(n_rows / np.count_nonzero(counts), _THINNED_CELL)
        kept = np.flatnonzero(rng.random(len(cells)) * counts[cells] < per_cell)
        # Whole contexts go next, since a few full ones show more than many sparse ones.
        is_drawn = rng.random(self._contexts.size) * len(kept) < n_rows
        is_drawn[self._contexts.codes[rng.choice(kept)]] = True
        kept = kept[is_drawn[self._contexts.codes[kept]]]
        return Game(self.rows[kept], self._contexts.take(kept), self._outcomes.take(kept))


def _codes_within_contexts(
    context: Codes, outcome: Codes, amounts: np.ndarray | None
) -> np.ndarray:
    """(N,) small codes for the outcomes, all 0 in a context where the outcome never varies.

    They depend only on each context's counts, so the game stays fair.
    """
    cells = Codes.of(context.codes * np.int64(outcome.size) + outcome.codes)
    owners = np.empty(cells.size, np.intp)
    owners[cells.codes] = context.codes
    firsts = np.searchsorted(owners, owners)
    codes, n_outcomes = np.arange(cells.size) - firsts, np.bincount(owners)[owners]
    if amounts is None:
        merged = np.random.default_rng(0).integers(_MOST_OUTCOMES, size=cells.size)
        codes = np.where(n_outcomes > _MOST_OUTCOMES, merged, codes)
    elif n_outcomes.max(initial=0) > _MOST_AMOUNTS:
        cell_amounts = np.empty(cells.size)
        cell_amounts[cells.codes] = amounts
        binned = _bins(cell_amounts, np.bincount(cells.codes), owners, firsts)
        codes = np.where(n_outcomes > _MOST_AMOUNTS, binned, codes)
    return codes.astype(np.int32).take(cells.codes)


def _bins(
    amounts: np.ndarray, counts: np.ndarray, owners: np.ndarray, firsts: np.ndarray
) -> np.ndarray:
    """A bin for each distinct amount of each context, which come sorted by context and amount.

    Quantiles alone would put all that a sparse reward pays into one bin, and a rare jackpot into
    the same bin as ordinary noise. `owners` holds each amount's context, and `firsts` its start.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values)[owners]

    def total_before(values: np.ndarray) -> np.ndarray:
        before = np.cumsum(values) - values
        return before - before[firsts]

    is_common = counts > _COMMON_SHARE * total(counts)
    rest = np.where(is_common, 0, counts)
    n_rest = np.maximum(total(rest), 1)
    deviations = amounts - total(rest * amounts) / n_rest
    is_outlier = deviations**2 > _OUTLYING**2 * total(rest * deviations**2) / n_rest
    return np.select(
        [is_common, is_outlier],
        [_QUANTILES + 2 + total_before(is_common), _QUANTILES + (deviations > 0)],
        (total_before(rest) + rest / 2) / n_rest * _QUANTILES,
    )


@kernel
def _tally(contexts: np.ndarray, codes: np.ndarray, sizes: np.ndarray, highest: np.ndarray) -> None:
    for row in range(len(contexts)):
        sizes[contexts[row]] += 1
        highest[contexts[row]] = max(highest[contexts[row]], codes[row])


@kernel
def _sort_into(contexts: np.ndarray, cursors: np.ndarray, rows: np.ndarray) -> None:
    """List each context's rows from its cursor on, unless that is negative."""
    for row in range(len(contexts)):
        context = contexts[row]
        if cursors[context] >= 0:
            rows[cursors[context]] = row
            cursors[context] += 1


@kernel
def _bet(
    starts: np.ndarray, outcomes: np.ndarray, candidate: np.ndarray, scratch: _Scratch
) -> float:
    """The gambler's log wealth over all contexts."""
    many = few = 0.0
    for context in range(len(starts) - 1):
        start, end = starts[context], starts[context + 1]
        gain = _bet_in_context(outcomes[start:end], candidate[start:end], scratch)
        many += np.logaddexp(math.log(1 - _MANY_CONTEXTS), math.log(_MANY_CONTEXTS) + gain)
        few += np.logaddexp(math.log(1 - _FEW_CONTEXTS), math.log(_FEW_CONTEXTS) + gain)
    return np.logaddexp(many, few) - math.log(2)


@rule
def _bet_in_context(outcomes: np.ndarray, candidate: np.ndarray, scratch: _Scratch) -> float:
    """The log of the mean wealth of a bold and a cautious gambler.

    A fair bet on an outcome is in proportion to how many of it are left. Each gambler scales that
    by `tilt + caution`, where the tilt grows whenever the outcome comes with this candidate value.
    """
    tilts, left, rarity = scratch
    n_rows, n_outcomes = len(outcomes), 0
    left[:] = 0
    for outcome in outcomes:
        left[outcome] += 1
        n_outcomes = max(n_outcomes, outcome + 1)
    for outcome in range(n_outcomes):
        rarity[outcome] = n_rows / left[outcome]

    # The more rows each value of the candidate has, the weaker the effect worth betting on.
    caution = 5 * math.sqrt(1 + n_rows / len(tilts))
    bold = cautious = 1.0
    log_bold = log_cautious = 0.0
    for row in range(n_rows):
        value, outcome = np.uint32(candidate[row]), np.uint32(outcomes[row])
        total = 0.0
        for other in range(n_outcomes):
            total += left[other] * tilts[value, other]
        tilt, mean_tilt = tilts[value, outcome], total / (n_rows - row)
        bold *= (tilt + 1) / (mean_tilt + 1)
        cautious *= (tilt + caution) / (mean_tilt + caution)
        tilts[value, outcome] += rarity[outcome]
        left[outcome] -= 1
        # Logarithms are slow, so they are taken only often enough to prevent overflow.
        if row % 16 == 15 and not (1e-100 < bold < 1e100 and 1e-100 < cautious < 1e100):
            log_bold, log_cautious = log_bold + math.log(bold), log_cautious + math.log(cautious)
            bold = cautious = 1.0

    for row in range(n_rows):
        tilts[np.uint32(candidate[row]), np.uint32(outcomes[row])] = 0
    wealth = np.logaddexp(log_bold + math.log(bold), log_cautious + math.log(cautious))
    return wealth - math.log(2)

"""Values that are linear within each region, fitted by least-squares temporal differences.

After Bradtke and Barto, "Linear Least-Squares Algorithms for Temporal Difference Learning". Where
each region is one state, they are the exact values of the model of the counts.
"""

import numpy as np
from scipy import sparse

from vepm_agents.offline.steps import Steps
from vepm_agents.tabular.linear import solve_sparse

# Imagined rows in each region that say that its value is the average. They keep a loop that a few
# rows closed by chance from being worth infinitely much.
_LEVEL_PRIOR = 0.1
_PRECISION = 1e-8


class Basis:
    """The P terms that a value is a weighted sum of: a level and T slopes for each of K regions.

    Args:
        weights: (N,) those of the rows to fit, and 0 for the others.
        places: The (N,) regions of the rows' states, and of their next states.
        terms: The (N, T) positions within those regions, likewise.

    Attributes:
        now: (N, P) at each row's state.
        drops: (N, P) that, less the discounted terms of the next state.
        equations, payments: (A * P, P) and (A * P,) the least-squares system of each action's rows.
        masses, squares: (A, K) the sums of their weights, and of the squares of those.
    """

    def __init__(
        self,
        steps: Steps,
        weights: np.ndarray,
        n_regions: int,
        places: list[np.ndarray],
        terms: list[np.ndarray],
    ) -> None:
        log, self.steps, self.weights = steps.log, steps, weights
        self.width, n_pairs = 1 + terms[0].shape[1], len(log.action_labels or ()) * n_regions
        self.pairs = log.action_codes * n_regions + places[0]
        self.now = _spread(np.ones(len(log)), terms[0], places[0], n_regions)
        self.drops = self.now - _spread(steps.gamma * log.has_next, terms[1], places[1], n_regions)
        by_pair = sparse.csr_array(_spread(weights, terms[0], self.pairs, n_pairs).T)
        self.equations, self.payments = by_pair @ self.drops, by_pair @ log.rewards
        self.masses, self.squares = (
            np.bincount(self.pairs, w, n_pairs).reshape(-1, n_regions)
            for w in (weights, weights**2)
        )


class Values:
    """The values of a policy.

    Args:
        ratios: (K, A) how many times likelier it makes each action than the log did.
        stiffness: Imagined rows in each region that say that its slopes are 0. Too few let the
            values run away, and too many blur the dynamics.

    Attributes:
        of_rows: (N,) the value of each row's state.
        errors: (N,) by how much each step did better than these values expect.
    """

    def __init__(self, basis: Basis, ratios: np.ndarray, stiffness: float) -> None:
        self._basis, self._ratios = basis, ratios.T
        masses = (self._ratios * basis.masses).sum(axis=0)
        one_row = np.maximum(
            (self._ratios**2 * basis.squares).sum(axis=0) / np.maximum(masses, 1), 1
        )
        prior = np.outer(one_row, [_LEVEL_PRIOR] + [stiffness] * (basis.width - 1))
        self._sizes = (masses[:, None] + prior).ravel()

        # Each equation is divided by its size, which makes the system that of a Markov chain.
        shares = self._ratios.repeat(basis.width, axis=1) / self._sizes
        actions, terms = np.nonzero(shares)
        mix = sparse.csr_array(
            (shares[actions, terms], (terms, actions * prior.size + terms)),
            (prior.size, shares.size),
        )
        self._system = mix @ basis.equations + sparse.diags_array(prior.ravel() / self._sizes)
        imagined = prior * np.eye(basis.width)[0] * basis.steps.average_value
        paid = mix @ basis.payments + imagined.ravel() / self._sizes
        [coefficients] = solve_sparse(self._system, paid, precision=_PRECISION)
        self.of_rows = basis.now @ coefficients
        self.errors = basis.steps.log.rewards - basis.drops @ coefficients

    def visits(self, start_shares: np.ndarray) -> np.ndarray:
        """(N,) the policy's discounted visits to each row's state, for each visit in the log.

        They balance: what leaves a region is what flows in, plus the (episodes,) `start_shares`.
        """
        basis, steps = self._basis, self._basis.steps
        leaving = (basis.weights * self._ratios.take(basis.pairs) * steps.discounts) @ basis.drops
        unbalanced = start_shares @ basis.now[steps.starts] - leaving
        [correction] = solve_sparse(self._system.T, unbalanced, precision=_PRECISION)
        return steps.discounts + basis.now @ (correction / self._sizes)


def _spread(
    factors: np.ndarray, slopes: np.ndarray, groups: np.ndarray, n_groups: int
) -> sparse.csr_array:
    """A row for each of the (N,) `factors`, times 1 and its slopes, in the columns of its group."""
    width = 1 + slopes.shape[1]
    entries = np.column_stack([factors, factors[:, None] * slopes]).ravel()
    columns = (groups[:, None] * width + np.arange(width)).ravel()
    starts = np.arange(len(groups) + 1) * width
    return sparse.csr_array((entries, columns, starts), (len(groups), n_groups * width))

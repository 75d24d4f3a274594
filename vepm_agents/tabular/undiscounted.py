"""Discount 1: policy iteration among the policies that end every episode.

After Bertsekas and Tsitsiklis, "An Analysis of Stochastic Shortest Path Problems".
"""

import numpy as np
from scipy import sparse

from vepm_agents.tabular.bellman import BellmanOperator
from vepm_agents.tabular.endings import Endings
from vepm_agents.tabular.iteration import ROUNDING, ConvergenceError, FixedPoint
from vepm_agents.tabular.linear import solve_sparse
from vepm_envs.mdp import Block

# An action must be better by this share of the largest value, or rounding would break ties.
_TIE = 1e-12


def undiscounted_fixed_point(
    block: Block, bellman: BellmanOperator, policy: np.ndarray, max_iterations: int
) -> FixedPoint:
    """The best values of `block` under the rewards of `bellman`, from a guess at the (S,) `policy`.

    Raises:
        InputError: If an episode cannot end, or does better by never ending.
    """
    endings, states = Endings(block, bellman.rewards), np.arange(block.n_states)
    actions = np.arange(block.n_actions)[:, None]
    lasts = np.where(endings.idle, 0.0, 1.0)
    ways_out = endings.ways_out(endings.allowed)
    endings.refuse(ways_out < 0, "no ending can be reached")
    policy = np.where(endings.ways_out(actions == policy) < 0, ways_out, policy)

    for iteration in range(1, max_iterations + 1):
        moves = sparse.csr_array(block.transitions[policy * block.n_states + states])
        system = sparse.eye_array(block.n_states) - sparse.diags_array(lasts) @ moves
        values, steps = solve_sparse(system, bellman.rewards[policy, states], lasts)
        q_values = bellman.backup(values)
        best, greedy = bellman.greedy(q_values)
        tie = _TIE * np.abs(values).max()
        improves = best > q_values[policy, states] + tie
        if not improves.any():
            is_free = (q_values >= values - tie) & (values < -tie)
            endings.refuse(endings.traps(is_free), "going on for ever costs less than any ending")
            residual = max(np.abs(each - values).max() for each in (best, q_values[policy, states]))
            error_bound = (residual + ROUNDING * np.abs(values).max()) * (1 + steps.max())
            return FixedPoint(values, q_values.T, policy, error_bound, iteration)
        policy = np.where(improves, greedy, policy)
        # A strict improvement can close a loop only if the loop pays.
        endings.refuse(endings.ways_out(actions == policy) < 0, "a loop pays without limit")
    raise ConvergenceError(
        f"policy iteration did not converge in {max_iterations:,} iterations; raise max_iterations"
    )

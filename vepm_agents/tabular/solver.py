"""Optimal values and policies, and the values of a given policy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vepm_agents.tabular.bellman import BellmanOperator, DenseBellmanOperator
from vepm_agents.tabular.iteration import ConvergenceError, FixedPoint, Method, find_fixed_point
from vepm_agents.tabular.projection import lift, restrict, varying_features, without_inert_blocks
from vepm_agents.tabular.sparse_bellman import SparseBellmanOperator
from vepm_agents.tabular.undiscounted import undiscounted_fixed_point
from vepm_envs.arguments import check_integer, check_list, check_number
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.mdp import Block, FactoredMDP
from vepm_envs.mdp.block import float_array

type State = Mapping[str, int] | Sequence[int] | np.ndarray | int

_DEFAULT_TOLERANCE = 1e-7
# Planning at this discount gives the policy that planning at discount 1 starts from.
_NEARLY_ONE = 0.9999
# Wide enough for probabilities that were computed in float32.
_SUM_TOLERANCE = 1e-5


class Solution:
    """Optimal values and a greedy policy. Tables over all states are built when first asked for.

    Attributes:
        error_bound: No value or Q-value is further than this from the optimal one, and the policy
            loses at most twice this.
        iterations: The number of backups of every state and action.
    """

    def __init__(self, mdp: FactoredMDP, solved: FactoredMDP, point: FixedPoint) -> None:
        self.error_bound = point.error_bound
        self.iterations = point.iterations
        self._features = mdp.features
        self._solved_features = solved.features
        self._point = point

    @cached_property
    def values(self) -> np.ndarray:
        """(S,) optimal values."""
        return lift(self._point.values, self._solved_features, self._features)

    @cached_property
    def q_values(self) -> np.ndarray:
        """(S, A) optimal action values."""
        return lift(self._point.q_values, self._solved_features, self._features)

    @cached_property
    def policy(self) -> np.ndarray:
        """(S,) greedy actions. Of several that tie, the first; at discount 1, one that ends."""
        return lift(self._point.policy, self._solved_features, self._features)

    def value_at(self, state: State) -> float:
        """The value of one state: feature values by name or in order, or a state index.

        By name, features of blocks that neither pay nor end the episode may be left out.
        """
        return float(self._point.values[self._index(state)])

    def action_at(self, state: State) -> int:
        """The policy's action in one state, given as for `value_at`."""
        return int(self._point.policy[self._index(state)])

    def __repr__(self) -> str:
        return f"Solution(error_bound={self.error_bound:.3g}, iterations={self.iterations})"

    def _index(self, state: State) -> int:
        named = _by_name(state, self._features)
        for name, value in named.items():
            check_choice("feature", name, self._features)
            check_integer(name, value, 0, self._features[name] - 1)
        index = 0
        for name, size in self._solved_features.items():
            if name not in named:
                raise InputError(f"the state needs a value for {name!r}")
            index = index * size + int(named[name])
        return index


def solve(
    mdp: FactoredMDP,
    gamma: float,
    *,
    allowed: ArrayLike | None = None,
    method: Method = "modified_policy_iteration",
    tolerance: float | None = None,
    initial_values: ArrayLike | None = None,
    max_iterations: int = 1_000_000,
) -> Solution:
    """Solve `mdp`, leaving out the blocks that neither pay nor end the episode.

    Args:
        mdp: Pass `mdp.flatten()` to solve without using its block structure.
        gamma: The discount, in [0, 1]. At 1, episodes must be able to end, and gain nothing by
            going on for ever.
        allowed: (S, A) booleans, false where an action is forbidden. Its Q-value is then -inf.
        method: The default is the fastest. "q_value_iteration" is the paper's Algorithm 1.
        tolerance: The largest error allowed in any value. By default 1e-7 (times the largest
            reward, if that is under 1), or as near to that as float64 can certify.
        initial_values: (S,) values to start from, such as those of a similar MDP.
        max_iterations: The most backups allowed.

    Raises:
        ConvergenceError: If the tolerance is not reached.
    """
    check_choice("method", method, get_args(Method))
    check_integer("max_iterations", max_iterations, 1)
    if allowed is None:
        solved, rewards = without_inert_blocks(mdp), None
    else:
        solved, mask = _seen_by(_checked_mask(allowed, mdp), mdp)
        rewards = np.where(mask, solved.rewards, -np.inf)
    start = None
    if initial_values is not None:
        start = float_array("initial_values", initial_values, (mdp.n_states,))
        if not np.isfinite(start).all():
            raise InputError("initial_values must be finite")
        start = restrict(start, mdp.features, solved.features)
    if tolerance is not None:
        check_number("tolerance", tolerance, 0)
    point = fixed_point(solved, gamma, rewards, tolerance, method, start, max_iterations)
    if tolerance is not None and point.error_bound > tolerance:
        raise ConvergenceError(
            f"float64 cannot certify a tolerance of {tolerance:.3g} for these values at discount "
            f"{gamma}; the best bound is {point.error_bound:.3g}"
        )
    return Solution(mdp, solved, point)


def policy_values(mdp: FactoredMDP, policy: ArrayLike, gamma: float) -> np.ndarray:
    """The (S,) values of `policy`, to the default tolerance of `solve`.

    Args:
        policy: (S,) actions, or (S, A) probabilities.
        gamma: The discount, in [0, 1]. At 1, the policy must end every episode, or stop paying.
    """
    solved, table = _seen_by(_checked_policy(policy, mdp), mdp)
    if table.ndim == 1:
        chosen = table[:, None] == np.arange(mdp.n_actions)
        point = fixed_point(solved, gamma, np.where(chosen, solved.rewards, -np.inf))
    else:
        point = fixed_point(_chain_of(solved, table), gamma)
    return lift(point.values, solved.features, mdp.features)


def fixed_point(
    mdp: FactoredMDP,
    gamma: float,
    rewards: np.ndarray | None = None,
    tolerance: float | None = None,
    method: Method = "modified_policy_iteration",
    initial_values: np.ndarray | None = None,
    max_iterations: int = 1_000_000,
) -> FixedPoint:
    """`solve` over all the states of `mdp`, with the `rewards` of `bellman_operator`."""
    is_discounted = check_number("gamma", gamma, 0, 1) < 1
    bellman = bellman_operator(mdp, gamma if is_discounted else _NEARLY_ONE, rewards)
    point = find_fixed_point(
        bellman,
        tolerance=_default_tolerance(bellman) if tolerance is None else tolerance,
        method=method,
        initial_values=initial_values,
        max_iterations=max_iterations,
    )
    if is_discounted:
        return point
    flat = mdp.flatten()
    bellman = bellman_operator(flat, 1, rewards)
    last = undiscounted_fixed_point(flat.blocks[0], bellman, point.policy, max_iterations)
    return last._replace(iterations=point.iterations + last.iterations)


def bellman_operator(
    mdp: FactoredMDP, gamma: float, rewards: np.ndarray | None = None
) -> BellmanOperator:
    """The fastest operator over all the states of `mdp`; its `q_values(values)` is one sweep.

    (S, A) `rewards` replace the MDP's own, and minus infinity in them forbids an action.
    """
    if len(mdp.blocks) > 1:
        kind = BellmanOperator
    elif isinstance(mdp.blocks[0].transitions, np.ndarray):
        kind = DenseBellmanOperator
    else:
        kind = SparseBellmanOperator
    shape = (mdp.n_states, mdp.n_actions)
    table = mdp.rewards if rewards is None else float_array("rewards", rewards, shape)
    return kind(mdp, check_number("gamma", gamma, 0, 1), table)


def _seen_by(table: np.ndarray, mdp: FactoredMDP) -> tuple[FactoredMDP, np.ndarray]:
    """The blocks that matter to the MDP or to an (S, ...) table, and the table over those."""
    varying = varying_features(table, mdp.features) if len(mdp.blocks) > 1 else []
    solved = without_inert_blocks(mdp, keep=varying)
    return solved, restrict(table, mdp.features, solved.features)


def _checked_mask(allowed: ArrayLike, mdp: FactoredMDP) -> np.ndarray:
    mask, shape = np.asarray(allowed), (mdp.n_states, mdp.n_actions)
    if mask.shape != shape or mask.dtype.kind not in "biu" or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"allowed must be booleans of shape {shape}, not {mask.dtype} of shape {mask.shape}"
        )
    if not (has_action := mask.any(axis=1)).all():
        raise InputError(f"allowed leaves no action in state {has_action.argmin()}")
    return mask.astype(np.int8)


def _checked_policy(policy: ArrayLike, mdp: FactoredMDP) -> np.ndarray:
    table, shape = np.asarray(policy), (mdp.n_states, mdp.n_actions)
    if table.shape == shape:
        table = float_array("policy", table)
        sums = table.sum(axis=1, keepdims=True)
        if not (valid := ((table >= 0) & (np.abs(sums - 1) <= _SUM_TOLERANCE)).all(axis=1)).all():
            state = valid.argmin()
            raise InputError(
                f"policy[{state}] must be probabilities that sum to 1, not {table[state].tolist()}"
            )
        return table / sums
    if table.shape != shape[:1] or table.dtype.kind not in "iu":
        raise InputError(
            f"policy must hold one integer action for each of {mdp.n_states:,} states, or "
            f"probabilities of shape {shape}, not be {table.dtype} of shape {table.shape}"
        )
    for state in (table.argmin(), table.argmax()):
        check_integer(f"the action in state {state}", int(table[state]), 0, mdp.n_actions - 1)
    return table


def _chain_of(mdp: FactoredMDP, probabilities: np.ndarray) -> FactoredMDP:
    """The MDP of one action, which is to draw from the (S, A) `probabilities`."""
    block = mdp.flatten().blocks[0]
    states, actions = np.nonzero(probabilities)
    draw = sparse.csr_array(
        (probabilities[states, actions], (states, actions * mdp.n_states + states)),
        shape=(mdp.n_states, probabilities.size),
    )
    rewards, ends = (draw @ table.T.reshape(-1, 1) for table in (block.rewards, block.terminations))
    moves = draw @ block.transitions
    return FactoredMDP([Block(block.features, moves, rewards, ends, block.initial_distribution)])


def _default_tolerance(bellman: BellmanOperator) -> float:
    rewards = bellman.rewards
    largest = max(rewards.max(), -rewards.min(initial=0, where=rewards > -np.inf))
    return _DEFAULT_TOLERANCE * min(largest, 1.0)


def _by_name(state: State, features: dict[str, int]) -> Mapping[str, int]:
    if isinstance(state, Mapping):
        return state
    if isinstance(state, Integral):
        named, rest = {}, int(state)
        for name, size in reversed(features.items()):
            rest, named[name] = divmod(rest, size)
        if rest:
            raise InputError(f"there is no state {state}")
        return named
    values = check_list("state", state, allow_empty=True)
    if len(values) != len(features):
        raise InputError(f"a state has {len(features)} feature values, not {len(values)}")
    return dict(zip(features, values, strict=True))

"""Optimal values and policies, and the values of a given policy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from vepm_agents.tabular.bellman import BellmanOperator, DenseBellmanOperator
from vepm_agents.tabular.iteration import ConvergenceError, FixedPoint, Method, find_fixed_point
from vepm_agents.tabular.projection import lift, restrict, varying_features, without_inert_blocks
from vepm_agents.tabular.sparse_bellman import SparseBellmanOperator
from vepm_envs.arguments import check_discount, check_integer, check_list, check_number
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.mdp import FactoredMDP
from vepm_envs.mdp.block import float_array

type State = Mapping[str, int] | Sequence[int] | np.ndarray | int

_DEFAULT_TOLERANCE = 1e-7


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
        """(S,) greedy actions; the first where several tie."""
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
    method: Method = "modified_policy_iteration",
    tolerance: float | None = None,
    initial_values: ArrayLike | None = None,
    max_iterations: int = 1_000_000,
) -> Solution:
    """Solve `mdp`, leaving out the blocks that neither pay nor end the episode.

    Args:
        mdp: Pass `mdp.flatten()` to solve without using its block structure.
        gamma: The discount, in [0, 1).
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
    solved = without_inert_blocks(mdp)
    bellman = bellman_operator(solved, gamma)
    start = None
    if initial_values is not None:
        start = float_array("initial_values", initial_values, (mdp.n_states,))
        if not np.isfinite(start).all():
            raise InputError("initial_values must be finite")
        start = restrict(start, mdp.features, solved.features)
    if tolerance is None:
        goal = _default_tolerance(bellman)
    else:
        goal = check_number("tolerance", tolerance, 0)
    point = find_fixed_point(
        bellman, tolerance=goal, method=method, initial_values=start, max_iterations=max_iterations
    )
    if tolerance is not None and point.error_bound > tolerance:
        raise ConvergenceError(
            f"float64 cannot certify a tolerance of {tolerance:.3g} for these values at discount "
            f"{gamma}; the best bound is {point.error_bound:.3g}"
        )
    return Solution(mdp, solved, point)


def policy_values(mdp: FactoredMDP, policy: ArrayLike, gamma: float) -> np.ndarray:
    """The (S,) values of (S,) actions `policy`, to the default tolerance of `solve`."""
    actions = np.asarray(policy)
    if actions.shape != (mdp.n_states,) or actions.dtype.kind not in "iu":
        raise InputError(
            f"policy must hold one integer action for each of {mdp.n_states:,} states, "
            f"not be {actions.dtype} of shape {actions.shape}"
        )
    for state in (actions.argmin(), actions.argmax()):
        check_integer(f"the action in state {state}", int(actions[state]), 0, mdp.n_actions - 1)
    solved = without_inert_blocks(mdp, keep=varying_features(actions, mdp.features))
    chosen = restrict(actions, mdp.features, solved.features)[:, None] == np.arange(mdp.n_actions)
    bellman = bellman_operator(solved, gamma, np.where(chosen, solved.rewards, -np.inf))
    point = find_fixed_point(bellman, tolerance=_default_tolerance(bellman))
    return lift(point.values, solved.features, mdp.features)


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
    return kind(mdp, check_discount(gamma), table)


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

"""What is lost by planning in a partial model, or in one estimated from samples."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vepm_agents.tabular.endings import Endings
from vepm_agents.tabular.iteration import FixedPoint
from vepm_agents.tabular.projection import Distribution, lift, partial_model, without_inert_blocks
from vepm_agents.tabular.solver import fixed_point, policy_values, solve
from vepm_envs.errors import InputError
from vepm_envs.mdp import FactoredMDP

# Ties between actions are judged from values this accurate, and more so for rewards under 1. It
# does not grow with the rewards: a huge penalty on one action would make all the others tie.
_PRECISION = 1e-11


class PlanningLoss(NamedTuple):
    """The loss of value over states. The paper's planning loss is `largest`."""

    largest: float
    mean: float


def value_loss(
    mdp: FactoredMDP, features: Iterable[str], gamma: float, distribution: Distribution = None
) -> float:
    """The largest loss, over the states of `mdp`, from planning in its partial model.

    Wherever actions tie in the partial model, the one that does worst in `mdp` is taken. The loss
    is therefore zero only if every optimal policy of the partial model is optimal in `mdp`.
    `features` and `distribution` are those of `partial_model`.
    """
    if not (distribution is None or isinstance(distribution, Mapping)):
        # A joint distribution can tie an inert block to the others.
        mdp = mdp.flatten()
    optimum = Optimum(mdp, gamma)
    return optimum.loss_of(partial_model(mdp, features, distribution))


def planning_loss(mdp: FactoredMDP, estimate: FactoredMDP, gamma: float) -> PlanningLoss:
    """The loss in `mdp` of the policy that `solve` finds in `estimate`, a model of the same MDP."""
    if (list(estimate.features.items()), estimate.n_actions) != (
        list(mdp.features.items()),
        mdp.n_actions,
    ):
        raise InputError(
            f"the estimate must have the features and actions of {mdp}, not {estimate}"
        )
    achieved = policy_values(mdp, solve(estimate, gamma).policy, gamma)
    losses = np.maximum(solve(mdp, gamma).values - achieved, 0)
    return PlanningLoss(float(losses.max()), float(losses.mean()))


class Optimum:
    """An MDP without its inert blocks, solved closely enough to tell which actions tie."""

    def __init__(self, mdp: FactoredMDP, gamma: float) -> None:
        self.mdp = without_inert_blocks(mdp)
        self.gamma = gamma
        self._rewards = self.mdp.rewards
        if gamma == 1:
            # Going round in circles loses value with no regret at any step, so none may.
            endings = Endings(self.mdp.flatten().blocks[0], self._rewards.T)
            endings.refuse(endings.traps(endings.allowed), "some policy goes on for ever")
        self.point = self._solve(self._rewards)

    @cached_property
    def regrets(self) -> np.ndarray:
        """(S, A) V* - Q*, with 0 for actions that the error bound cannot tell from the best."""
        gaps = self.point.values[:, None] - self.point.q_values
        return np.where(gaps > 2 * self.point.error_bound, gaps, 0.0)

    def loss_of(self, partial: FactoredMDP) -> float:
        """The largest loss over states when always taking the worst of `partial`'s best actions."""
        planned = Optimum(partial, self.gamma)
        allowed = lift(planned.regrets == 0, planned.mdp.features, self.mdp.features)
        if not self.regrets[allowed].any():
            return 0.0
        # A policy loses its discounted sum of regrets, so the worst one maximises that sum.
        return float(self._solve(np.where(allowed, self.regrets, -np.inf)).values.max())

    def _solve(self, rewards: np.ndarray) -> FixedPoint:
        scale = min(np.abs(self._rewards).max(), 1.0)
        return fixed_point(self.mdp, self.gamma, rewards, _PRECISION * scale)

"""Tabular and linear learning, from transitions to a table of action values."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from scipy.spatial.distance import cdist
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.data.logged_arrays import FINITE_SPACES, checked_within
from vepm_agents.data.transitions import Transitions
from vepm_agents.model_learning import PoorFitWarning
from vepm_agents.model_learning.finite.aggregation import (
    Aggregation,
    aggregate,
    lstd_policy_iteration,
)
from vepm_agents.model_learning.finite.counts import Counts, counts_of, feature_sizes, state_indices
from vepm_agents.model_learning.finite.fit import FiniteFit, unlimited_transitions
from vepm_agents.model_learning.finite.linear_dqn import linear_double_dqn
from vepm_agents.model_learning.finite.low_rank import (
    LowRankBellman,
    LowRankTransitions,
    value_iteration,
)
from vepm_agents.model_learning.finite.plan_check import PlanCheck, check_plan, preferring_tried
from vepm_agents.model_learning.finite.value_sets import fit_to_own_values, random_policy_values
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_agents.model_learning.stopping import Poll
from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError
from vepm_envs.mdp import check_table_size

_AUTO_RANKS = (20, 80, 320)
_MOST_FITTED, _MOST_COUNTED = 10**6, 5 * 10**6  # entries in a factor, for a rank that auto raises


class FiniteLearner:
    """A model over the S states in the data, and the plan made in it.

    Attributes:
        states: (S,) their row-major indices, ascending.
        model: Its rows are in the order of `states`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        n_actions: int,
        settings: ModelLearnerSettings,
        device: torch.device,
    ) -> None:
        if not isinstance(observation_space, FINITE_SPACES):
            raise InputError(
                f"a {settings.model} model needs Discrete or MultiDiscrete observations, not a "
                f"{type(observation_space).__name__}; vepm's finite worlds give them under "
                "FactoredObservation, and model='neural' takes a Box"
            )
        self.settings, self._space, self._device = settings, observation_space, device
        self._sizes = feature_sizes(observation_space)
        self.states = np.empty(0, np.int64)
        self.model = LowRankTransitions(*np.empty((2, n_actions, 0, 0)))
        # A row for each of `states`, then one for each centroid, which serves the states not seen.
        self._q_values, self._centroids = np.zeros((1, n_actions)), np.zeros((1, len(self._sizes)))

    def fit(
        self, data: Transitions, loss: str, seed: list[int], env: VecEnv | None, poll: Poll
    ) -> Tree:
        """Fit a new model and plan in it. Returns the figures to log."""
        counts = counts_of(data)
        aggregation = self._aggregation(counts, seed)
        for rank in _ranks_to_try(self.settings.rank, counts):
            rng = np.random.default_rng([*seed, 0])
            if rank is None:
                self.model, report = unlimited_transitions(counts), {}
            else:
                fit = FiniteFit(counts, rank, self.settings, rng, self._device, poll)
                report = self._descend(fit, loss, counts, aggregation, rng)
                self.model = fit.transitions()
            planned, check = self._plan(counts, aggregation, seed, poll)
            if not check.is_poor:
                break
        self._warn_if_poor(check)
        return report | planned

    def plan(self, data: Transitions, seed: list[int], env: VecEnv | None, poll: Poll) -> Tree:
        """Plan again in the model that was fitted to `data`."""
        counts = counts_of(data)
        report, check = self._plan(counts, self._aggregation(counts, seed), seed, poll)
        self._warn_if_poor(check)
        return report

    def q_values(self, obs: np.ndarray) -> np.ndarray:
        """(B, A). A state that is not in the data gets the mean of the nearest cluster."""
        indices = state_indices(checked_within("obs", obs, self._space), self._space)
        rows = np.searchsorted(self.states, indices)
        unseen = rows == np.searchsorted(self.states, indices, side="right")
        if unseen.any():
            nearest = cdist(self._coordinates(indices[unseen]), self._centroids).argmin(axis=1)
            rows[unseen] = len(self.states) + nearest
        return self._q_values[rows]

    def get_state(self) -> Tree:
        tables = {"states": self.states, "q_values": self._q_values, "centroids": self._centroids}
        return tables | self.model._asdict()

    def set_state(self, state: Tree) -> None:
        self.states, self._centroids = state["states"], state["centroids"]
        self._q_values = state["q_values"]
        self.model = LowRankTransitions(state["left"], state["right"])

    def _descend(
        self,
        fit: FiniteFit,
        loss: str,
        counts: Counts,
        aggregation: Aggregation,
        rng: np.random.Generator,
    ) -> Tree:
        settings = self.settings
        if loss == "mle":
            return {"model/loss": fit.to_likelihood()}
        if settings.model == "linear":
            return {"model/loss": fit.to_values(aggregation.features)}
        empirical = counts.empirical_mdp(settings.gamma)
        if settings.value_set == "iterated":
            last_loss, n_rounds = fit_to_own_values(fit, empirical, settings)
            return {"model/loss": last_loss, "model/rounds": n_rounds}
        n_targets = counts.visits.size * settings.n_values
        check_table_size("the expected values", n_targets, "lower n_values")
        return {"model/loss": fit.to_values(random_policy_values(empirical, settings, rng))}

    def _plan(
        self, counts: Counts, aggregation: Aggregation, seed: list[int], poll: Poll
    ) -> tuple[Tree, PlanCheck]:
        settings, empirical = self.settings, counts.empirical_mdp(self.settings.gamma)
        bellman = LowRankBellman(empirical, settings.gamma, self.model, poll)
        report: Tree = {
            "model/states": len(counts.states),
            "model/rank": self.model.left.shape[2],
            "model/untried_pairs": np.count_nonzero(counts.visits == 0),
        }
        if settings.planner == "value_iteration":
            q_values = value_iteration(bellman)
        elif settings.planner == "lstd":
            q_values, report["planning/converged"] = lstd_policy_iteration(bellman, aggregation)
        else:
            rng = np.random.default_rng([*seed, 1])
            q_values = linear_double_dqn(bellman, counts, aggregation, settings, rng)
        values, visits = (
            np.vstack([x, aggregation.means @ x]) for x in (q_values, counts.visits.T)
        )
        self.states, self._centroids = counts.states, aggregation.centroids
        self._q_values = preferring_tried(values, visits > 0)
        policy = self._q_values[: len(q_values)].argmax(axis=1)
        check = check_plan(policy, counts, empirical, settings.gamma)
        report["planning/value_in_data"], report["planning/best_value_in_data"], _ = check
        return report, check

    def _warn_if_poor(self, check: PlanCheck) -> None:
        if check.is_poor:
            other = "n_features" if self.settings.model == "linear" else "fit_steps"
            warnings.warn(
                f"the model of rank {self.model.left.shape[2]} does not fit the data: in the "
                f"logged transitions its plan is worth {check.value:.3g}, and the best plan "
                f"{check.best_value:.3g}. Raise rank or {other}, or try a tabular VE model with "
                "value_set='iterated'",
                PoorFitWarning,
                skip_file_prefixes=(str(Path(__file__).parents[2]),),
            )

    def _aggregation(self, counts: Counts, seed: list[int]) -> Aggregation:
        n_clusters = self.settings.n_features if self.settings.model == "linear" else 1
        n_entries = counts.visits.size * min(n_clusters, len(counts.states))
        check_table_size("the expected features", n_entries, "lower n_features")
        coordinates, visits = self._coordinates(counts.states), counts.visits.sum(axis=0)
        return aggregate(coordinates, visits, n_clusters, np.random.default_rng([*seed, 2]))

    def _coordinates(self, indices: np.ndarray) -> np.ndarray:
        return np.stack(np.unravel_index(indices, self._sizes), axis=1)


def _ranks_to_try(rank: int | str, counts: Counts) -> Iterator[int | None]:
    """In rising order. None is the counts themselves."""
    if isinstance(rank, int):
        yield rank
        return
    n_states, n_pairs = len(counts.states), counts.visits.size
    first, *higher = _AUTO_RANKS
    yield first
    # From half the states on, two factors would be larger than the matrix that they stand for.
    yield from (k for k in higher if 2 * k < n_states and n_pairs * k <= _MOST_FITTED)
    if n_pairs * n_states <= _MOST_COUNTED:
        yield None

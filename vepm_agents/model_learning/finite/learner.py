"""Tabular and linear learning, from transitions to a table of action values."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from scipy.spatial.distance import cdist
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.data.transitions import (
    FINITE_SPACES,
    Transitions,
    checked_within,
    feature_sizes,
    state_indices,
)
from vepm_agents.model_learning.finite.aggregation import (
    Aggregation,
    aggregate,
    lstd_policy_iteration,
)
from vepm_agents.model_learning.finite.counts import Counts
from vepm_agents.model_learning.finite.fit import FiniteFit
from vepm_agents.model_learning.finite.linear_dqn import linear_double_dqn
from vepm_agents.model_learning.finite.low_rank import (
    LowRankBellman,
    LowRankTransitions,
    value_iteration,
)
from vepm_agents.model_learning.finite.value_sets import fit_to_own_values, random_policy_values
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError
from vepm_envs.mdp import check_table_size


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

    def fit(self, data: Transitions, loss: str, seed: list[int], env: VecEnv | None) -> Tree:
        """Fit a new model and plan in it. Returns the figures to log."""
        settings, counts = self.settings, data.counts
        empirical = counts.empirical_mdp(settings.gamma)
        aggregation = self._aggregation(counts, seed)
        rng = np.random.default_rng([*seed, 0])
        fit, report = FiniteFit(counts, settings, rng, self._device), {}
        if loss == "mle":
            report["model/loss"] = fit.to_likelihood()
        elif settings.model == "linear":
            report["model/loss"] = fit.to_values(aggregation.features)
        elif settings.value_set == "iterated":
            report["model/loss"], report["model/rounds"] = fit_to_own_values(
                fit, empirical, settings
            )
        else:
            n_targets = counts.visits.size * settings.n_values
            check_table_size("the expected values", n_targets, "lower n_values")
            report["model/loss"] = fit.to_values(random_policy_values(empirical, settings, rng))
        return report | self._adopt(fit.transitions(), counts, aggregation, seed)

    def plan(self, data: Transitions, seed: list[int], env: VecEnv | None) -> Tree:
        """Plan again in the model that was fitted to `data`."""
        return self._adopt(self.model, data.counts, self._aggregation(data.counts, seed), seed)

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

    def _adopt(
        self, model: LowRankTransitions, counts: Counts, aggregation: Aggregation, seed: list[int]
    ) -> Tree:
        settings = self.settings
        bellman = LowRankBellman(counts.empirical_mdp(settings.gamma), settings.gamma, model)
        report: Tree = {
            "model/states": len(counts.states),
            "model/rank": model.left.shape[2],
            "model/untried_pairs": np.count_nonzero(counts.visits == 0),
        }
        if settings.planner == "value_iteration":
            q_values = value_iteration(bellman)
        elif settings.planner == "lstd":
            q_values, report["planning/converged"] = lstd_policy_iteration(bellman, aggregation)
        else:
            rng = np.random.default_rng([*seed, 1])
            q_values = linear_double_dqn(bellman, counts, aggregation, settings, rng)
        self.states, self.model, self._centroids = counts.states, model, aggregation.centroids
        self._q_values = np.vstack([q_values, aggregation.means @ q_values])
        return report

    def _aggregation(self, counts: Counts, seed: list[int]) -> Aggregation:
        n_clusters = self.settings.n_features if self.settings.model == "linear" else 1
        n_entries = counts.visits.size * min(n_clusters, len(counts.states))
        check_table_size("the expected features", n_entries, "lower n_features")
        coordinates, visits = self._coordinates(counts.states), counts.visits.sum(axis=0)
        return aggregate(coordinates, visits, n_clusters, np.random.default_rng([*seed, 2]))

    def _coordinates(self, indices: np.ndarray) -> np.ndarray:
        return np.stack(np.unravel_index(indices, self._sizes), axis=1)

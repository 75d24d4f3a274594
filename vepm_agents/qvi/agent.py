"""The agent of Question 4 in Alver and Precup, "Minimal Value-Equivalent Partial Models for
Scalable and Robust Planning in Lifelong Reinforcement Learning"."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy

import vepm_envs
from vepm_agents.base.agent import Agent
from vepm_agents.data.transitions import Transitions
from vepm_agents.env_checks import name_of
from vepm_agents.qvi.planning import best_actions
from vepm_agents.qvi.policy import TablePolicy
from vepm_agents.qvi.settings import AUTO, QValueIterationSettings
from vepm_agents.storage.archive import Tree
from vepm_agents.vec_env import gymnasium_env
from vepm_envs.errors import InputError
from vepm_envs.world import WorldView
from vepm_envs.wrappers import vector
from vepm_envs.wrappers.selection import FeatureSelection

_DISCRETE = (spaces.Discrete, spaces.MultiDiscrete)


class QValueIteration(Agent):
    """Counts transitions over chosen features, and replans in that model after each episode.

    Args:
        policy: `"MlpPolicy"`, as for the other agents, though this one holds tables.
        env: A Gymnasium env, a `VecEnv` or a vector env that resets in the same step, with Discrete
            or MultiDiscrete observations; or an id, which gets `FactoredObservation` if need be.
        n_envs: How many copies to make of an id; 1 by default.
        **hyperparams: The fields of `QValueIterationSettings`.
    """

    algorithm = "qvi"
    settings_type = QValueIterationSettings
    uses_device = False  # tables gain nothing from an accelerator
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": TablePolicy}
    settings: QValueIterationSettings
    policy: TablePolicy

    def _make_envs(self, env_id: str, n_envs: int) -> Any:
        envs = super()._make_envs(env_id, n_envs)
        is_world = isinstance(envs.unwrapped, WorldView) and envs.unwrapped.world.features
        if is_world and not isinstance(envs.single_observation_space, _DISCRETE):
            return vector.FactoredObservation(envs)
        return envs

    def _setup_model(self) -> None:
        assert self.env is not None
        if not isinstance(self.observation_space, _DISCRETE):
            raise InputError(
                "qvi needs Discrete or MultiDiscrete observations, not the "
                f"{type(self.observation_space).__name__} of {name_of(self.env)}; vepm's finite "
                "worlds give them under "
                "FactoredObservation. Otherwise use minimal, or cut a Box into bins with "
                "gymnasium.wrappers.DiscretizeObservation"
            )
        env, choice = gymnasium_env(self.env), self.settings.features
        modelled = FeatureSelection(env, None if choice == AUTO else choice).features
        self._build_policy(vepm_envs.features(env), list(modelled))

    def _setup_to_load(self) -> None:
        """The policy must wait for the saved features."""

    def _build_policy(self, features: dict[str, int], modelled: list[str]) -> None:
        policy_class: Any = self.policy_class
        self.policy = policy_class(
            self.observation_space, self.action_space, features, modelled, self.settings
        )

    @property
    def features(self) -> list[str]:
        """The features modelled; with `features="auto"`, those found so far."""
        names = list(self.policy.features)
        return [names[column] for column in self.policy.learner.model.columns]

    def _explore(self, obs: np.ndarray) -> np.ndarray:
        return self.policy.learner.explore(self.policy.read(obs), self._rng)

    def _learn_from(self, step: Transitions, callback: BaseCallback) -> None:
        values, next_values = map(self.policy.read, (step.obs, step.next_obs))
        self._n_updates += self.policy.learner.record(
            values, step.actions, step.rewards, next_values, step.terminations, step.dones
        )

    def _choose(self, observation: Any, deterministic: bool) -> np.ndarray:
        """Ties go to the first action if `deterministic`, and otherwise to a random one."""
        q_values = self.q_values(observation)
        batch = np.atleast_2d(q_values)
        draws = np.zeros(len(batch)) if deterministic else self._predict_rng.random(len(batch))
        return best_actions(batch, draws).reshape(q_values.shape[:-1])

    def q_values(self, observation: Any) -> np.ndarray:
        """The optimal action values in the count model, with no optimism: (A,) or (B, A)."""
        obs, batched = self._as_batch(observation)
        values = self.policy.q_values(obs)
        return values if batched else values[0]

    def dump_logs(self) -> None:
        self.logger.record("model/states", self.policy.learner.model.n_states)
        self.logger.record("model/features", len(self.features))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        super().dump_logs()

    def model_state(self) -> Tree:
        return {**super().model_state(), "features": list(self.policy.features.items())}

    def set_model_state(self, state: Tree) -> None:
        saved = QValueIterationSettings.parse(state["settings"]).features
        if saved != self.settings.features:
            raise InputError(f"these counts are over features={saved!r}, which cannot be changed")
        features = dict(state["features"])
        self._build_policy(features, list(features))
        super().set_model_state(state)

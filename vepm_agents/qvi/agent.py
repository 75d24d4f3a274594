"""The agent of Question 4 in Alver and Precup, "Minimal Value-Equivalent Partial Models for
Scalable and Robust Planning in Lifelong Reinforcement Learning"."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback

import vepm_envs
from vepm_agents.base.agent import Agent
from vepm_agents.qvi.planning import best_actions
from vepm_agents.qvi.policy import TablePolicy
from vepm_agents.qvi.settings import AUTO, QValueIterationSettings
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import Tree
from vepm_agents.vec_env import gymnasium_env
from vepm_envs.errors import InputError
from vepm_envs.wrappers import vector
from vepm_envs.wrappers.selection import FeatureSelection

_DISCRETE = (spaces.Discrete, spaces.MultiDiscrete)


class QValueIteration(Agent):
    """Counts transitions over chosen features, and replans in that model after each episode.

    Args:
        policy: `"MlpPolicy"`, as for the other agents, though this one holds tables.
        env: A Gymnasium env, a `VecEnv` or a vector env that resets in the same step, with Discrete
            or MultiDiscrete observations; or an id, which gets `FactoredObservation` if need be.
        n_envs: How many copies to make of an id.
        **hyperparams: The fields of `QValueIterationSettings`.
    """

    algorithm = "qvi"
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": TablePolicy}
    settings: QValueIterationSettings
    policy: TablePolicy

    def __init__(
        self,
        policy: str | type[TablePolicy],
        env: Any,
        *,
        n_envs: int = 1,
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        _init_setup_model: bool = True,
        **hyperparams: Any,
    ) -> None:
        self.settings = QValueIterationSettings.parse(hyperparams)
        if isinstance(env, str):
            env = make_same_step_envs(env, n_envs)
            if not isinstance(env.single_observation_space, _DISCRETE):
                env = vector.FactoredObservation(env)
        super().__init__(
            policy,
            env,
            n_envs=n_envs,
            seed=seed,
            device="cpu",  # tables gain nothing from an accelerator
            verbose=verbose,
            tensorboard_log=tensorboard_log,
        )
        if _init_setup_model:
            self._setup_from_env()

    def _setup_from_env(self) -> None:
        assert self.env is not None
        if not isinstance(self.observation_space, _DISCRETE):
            raise InputError(
                "qvi needs Discrete or MultiDiscrete observations, not a "
                f"{type(self.observation_space).__name__}; vepm's finite worlds give them under "
                "FactoredObservation"
            )
        env, choice = gymnasium_env(self.env), self.settings.features
        modelled = FeatureSelection(env, None if choice == AUTO else choice).features
        self._build_policy(vepm_envs.features(env), list(modelled))

    def _setup_model(self) -> None:
        """Only `load` calls this, and the policy must wait for the saved features."""

    def _build_policy(self, features: dict[str, int], modelled: list[str]) -> None:
        policy_class: Any = self.policy_class
        self.policy = policy_class(
            self.observation_space, self.action_space, features, modelled, self.settings
        )

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    @property
    def features(self) -> list[str]:
        """The features modelled; with `features="auto"`, those found so far."""
        names = list(self.policy.features)
        return [names[column] for column in self.policy.learner.model.columns]

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str = "QValueIteration",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Explore for `total_timesteps` env steps, logging every `log_interval` episodes."""
        if self.env is None:
            raise InputError("this agent has no env to learn from: pass env= to load")
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        callback.on_training_start(locals(), globals())
        going_on, read = True, self.policy.read
        while going_on and self.num_timesteps < total_timesteps:
            callback.on_rollout_start()
            learner, episodes_before = self.policy.learner, self._episode_num

            values = read(np.asarray(self._last_obs))
            actions = learner.explore(values, self._rng)
            obs, actions, rewards, next_obs, terminated, dones = self._step_envs(actions)
            replanned = learner.record(values, actions, rewards, read(next_obs), terminated, dones)
            self._n_updates += replanned

            going_on = self._close_step(callback, locals(), log_interval, episodes_before)
        callback.on_training_end()
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """The best action by `q_values`, for one observation or a batch. It never explores.

        Ties go to the first action with `deterministic=True`, and otherwise to a random one.
        """
        q_values = self.q_values(observation)
        batch = np.atleast_2d(q_values)
        draws = np.zeros(len(batch)) if deterministic else self._predict_rng.random(len(batch))
        actions = best_actions(batch, draws) + self.action_space.start
        return actions.reshape(q_values.shape[:-1]), state

    def q_values(self, observation: Any) -> np.ndarray:
        """The optimal action values in the count model, with no optimism: (A,) or (B, A)."""
        obs, batched = self._as_batch(observation)
        values = self.policy.learner.q_values(self.policy.read(obs))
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

"""The idea of Alver and Precup, "Minimal Value-Equivalent Partial Models for Scalable and Robust
Planning in Lifelong Reinforcement Learning", as an agent that needs no tuning."""

import warnings
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy

from vepm_agents.base.agent import Agent, setting
from vepm_agents.data.transitions import Transitions
from vepm_agents.inputs.relevance import Relevance
from vepm_agents.minimal.learner import Learner
from vepm_agents.minimal.policy import MinimalPolicy
from vepm_agents.minimal.replay import Steps
from vepm_agents.minimal.settings import MinimalSettings
from vepm_agents.storage.archive import Tree


class NotLearntWarning(UserWarning):
    """Training has ended, and its episodes do not show that the task was learnt."""


class MinimalAgent(Agent):
    """Keeps the features that matter, learns a model of them, and explores and plans in it.

    Args:
        policy: `"MlpPolicy"`. `"CnnPolicy"` and `"MultiInputPolicy"` mean the same.
        env: A Gymnasium env, a `VecEnv`, a vector env that resets in the same step, or an id.
        n_envs: How many copies to make of an id; 4 by default.
        **hyperparams: The fields of `MinimalSettings`. The defaults are meant for any env.
    """

    algorithm = "minimal"
    settings_type = MinimalSettings
    default_n_envs = 4
    log_name = "Minimal"
    uses_device = False
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ["CnnPolicy", "MultiInputPolicy", "MlpPolicy"], MinimalPolicy
    )
    observation_spaces = (*Agent.observation_spaces, spaces.Dict)
    counters = (*Agent.counters, "_horizon")
    settings: MinimalSettings
    policy: MinimalPolicy

    search_budget: int = setting("search_budget")
    learning_rate: float = setting("learning_rate")

    def _setup_model(self) -> None:
        self._horizon = 0  # the steps over which the schedules run; `learn` sets it
        self._input_names = self._feature_names()
        policy_class: Any = self.policy_class
        self.policy = policy_class(
            self.observation_space, self.action_space, self.n_envs, self.settings
        )

    @property
    def _learner(self) -> Learner:
        """With the settings as they are now, since some may be assigned."""
        self.policy.learner.experience.settings = self.settings
        return self.policy.learner

    # Learning

    def _begin_learning(self, total_timesteps: int, restarted: bool, new_episodes: bool) -> None:
        if new_episodes:
            self._learner.end_episodes()
        if restarted or not self._horizon:
            self._horizon = self.settings.schedule_steps or total_timesteps

    def _explore(self, obs: np.ndarray) -> np.ndarray:
        return self._learner.explore(obs, self._rng)

    def _learn_from(self, step: Transitions, callback: BaseCallback) -> None:
        rows, next_rows = map(self._learner.columns, (step.obs, step.next_obs))
        steps = Steps(rows, step.actions, step.rewards, next_rows, step.terminations, step.dones)
        self._learner.record(steps, self.num_timesteps / self._horizon, self._rng)

    def _end_learning(self, callback: BaseCallback, log_interval: int | None) -> None:
        if self.num_timesteps >= self._horizon:
            for doubt in self.doubts:
                message = f"After {self.num_timesteps:,} steps, {doubt}."
                warnings.warn(message, NotLearntWarning, stacklevel=3)

    def dump_logs(self) -> None:
        if (method := self._learner.method) is not None:
            for tag, value in method.measurements().items():
                self.logger.record(tag, value)
        self.relevance().record(self.logger)
        super().dump_logs()

    # Acting

    def _choose(self, observation: Any, deterministic: bool) -> np.ndarray:
        return self.plan(observation, None if deterministic else self._predict_rng).argmax(axis=-1)

    def plan(self, observation: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """The action values after search: (A,) for one observation, and (B, A) for a batch.

        The model draws from `rng`, or with None makes the same draws at every call.
        """
        obs, batched = self._as_batch(observation)
        values = self._learner.plan(obs, rng or np.random.default_rng(0))
        return values if batched else values[0]

    def q_values(self, observation: Any) -> np.ndarray:
        """The action values with no search: (A,) for one observation, and (B, A) for a batch."""
        obs, batched = self._as_batch(observation)
        values = self._learner.q_values(obs)
        return values if batched else values[0]

    def relevance(self) -> Relevance:
        """Which inputs are kept. A dropped one has no effect on the values or the model."""
        maps, pooled = self._learner.strengths(), self._learner.columns.has_pictures
        return Relevance(maps, self._input_names, extracted=pooled, doubts=self.doubts)

    @property
    def doubts(self) -> list[str]:
        """Why the agent may not have learnt its task, judged by its training episodes."""
        return self._learner.doubts()

    # Storing

    def model_state(self) -> Tree:
        return super().model_state() | {"names": self._input_names}

    def set_model_state(self, state: Tree) -> None:
        super().set_model_state(state)
        self._input_names = self._input_names or state["names"]

    def training_state(self) -> Tree:
        experience = self._learner.experience
        return {
            **super().training_state(),
            "replay": experience.replay.get_state(),
            "in_progress": experience.episodes.get_progress(),
        }

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self._learner.experience.replay.set_state(state["replay"])
        self._learner.experience.episodes.set_progress(state["in_progress"])

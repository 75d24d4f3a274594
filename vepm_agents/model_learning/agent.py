"""The agents of Grimm et al., "The Value Equivalence Principle for Model-Based Reinforcement
Learning": collect transitions, fit a rank-limited model, and plan in it."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback

from vepm_agents.base.agent import Agent
from vepm_agents.data.growing import TransitionLog
from vepm_agents.data.transitions import Transitions
from vepm_agents.model_learning.finite.low_rank import LowRankTransitions
from vepm_agents.model_learning.neural.networks import LowRankNetwork
from vepm_agents.model_learning.policy import PlannedPolicy
from vepm_agents.model_learning.settings import MLESettings, ModelLearnerSettings, Planner
from vepm_agents.model_learning.stopping import FitStopped, Poll, poll_of
from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError
from vepm_envs.world import WorldView
from vepm_envs.wrappers import vector


class ModelLearner(Agent):
    """All that the two learners share, which is everything but the loss.

    Args:
        policy: `"MlpPolicy"`, as for the other agents, whatever the model.
        env: A Gymnasium env, a `VecEnv`, a vector env that resets in the same step, or an id. One
            of vepm's ids gets `FactoredObservation` if the model needs it.
        n_envs: How many copies to make of an id; by default 8, or more of a compiled world.
        **hyperparams: The fields of `ModelLearnerSettings`.

    Attributes:
        report: What the last fit logged, by tag.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": PlannedPolicy}
    counters = (*Agent.counters, "_fit_seed", "report")
    log_name = "ModelLearner"
    settings_type: ClassVar[type[ModelLearnerSettings]]
    settings: ModelLearnerSettings
    policy: PlannedPolicy

    @classmethod
    def from_transitions(cls, transitions: Transitions, **arguments: Any) -> Self:
        """An agent with no env, fitted to `transitions`. `arguments` are the constructor's.

        Its `q_values` are the model's own. For what a plan from a log is really worth, see
        `vepm_agents.offline.plan_from_log`.
        """
        agent = cls("MlpPolicy", None, _init_setup_model=False, **arguments)
        coding = cls._coding_for(
            (_checked(transitions).observation_space, transitions.action_space)
        )
        agent.observation_space, agent.action_space = coding.observation_space, coding.action_space  # type: ignore[assignment]
        agent._coding, agent.n_envs = coding, 1
        agent._setup_model()
        return agent.fit(transitions)

    def _setup_model(self) -> None:
        self._fit_seed = int(self._rng.integers(2**63))
        self.report: Tree = {}
        policy_class: Any = self.policy_class
        spaces = self.observation_space, self.action_space
        self.policy = policy_class(*spaces, self.settings, self.device)
        self._log = TransitionLog(*spaces)
        self._fitted_to: Transitions | None = None

    def _n_envs_for(self, env_id: str) -> int:
        """A compiled world steps many copies for the price of one."""
        return 8 if "vepm/" not in env_id else 32 if self.settings.model == "neural" else 250

    def _adopt_env(self, env: Any) -> Any:
        if env is None:
            raise InputError("with no env, use from_transitions")
        return super()._adopt_env(env)

    def _make_envs(self, env_id: str, n_envs: int) -> Any:
        envs = super()._make_envs(env_id, n_envs)
        is_finite = isinstance(envs.unwrapped, WorldView) and envs.unwrapped.world.features
        return (
            vector.FactoredObservation(envs)
            if is_finite and self.settings.model != "neural"
            else envs
        )

    @property
    def transitions(self) -> Transitions:
        """What the agent has collected or been given. `save` leaves them out."""
        return self._log.transitions

    @property
    def fitted_model(self) -> LowRankTransitions | LowRankNetwork:
        return self.policy.learner.model

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        fit: bool = True,
    ) -> Self:
        """Add `total_timesteps` uniformly random steps to `transitions`, and then `fit` them all.

        A neural model's planner takes env steps of its own, which callbacks do not see. But a
        callback's `on_fit_step()`, if it has one, is called throughout a fit, and drops that fit
        and ends `learn` by returning False.
        """
        self._fitting = fit
        return super().learn(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )

    def _begin_learning(self, total_timesteps: int, restarted: bool, new_episodes: bool) -> None:
        self._log.reserve(max(int(total_timesteps) - self.num_timesteps, 0) + self.n_envs)

    def _explore(self, obs: np.ndarray) -> np.ndarray:
        return self._rng.integers(self.action_space.n, size=self.n_envs)

    def _learn_from(self, step: Transitions, callback: BaseCallback) -> bool:
        actions = step.actions + self.action_space.start
        self._log.add(step.obs, actions, step.rewards, step.next_obs, step.terminations)
        refit_freq = self.settings.refit_freq
        is_due = refit_freq is not None and self.num_timesteps % refit_freq < self.n_envs
        if self._fitting and (is_due or self.num_timesteps >= self._total_timesteps):
            self._fitting = self._fit_unless_stopped(callback)
            return self._fitting
        return True

    def _end_learning(self, callback: BaseCallback, log_interval: int | None) -> None:
        if self._fitting and len(self._log) and self._fitted_to is not self.transitions:
            self._fit_unless_stopped(callback)  # `learn` was stopped early
        if log_interval:
            self.dump_logs()

    def fit(self, transitions: Transitions | None = None) -> Self:
        """Fit a new model and plan in it. Any `transitions` given replace the agent's own."""
        if transitions is not None:
            self._log.replace(self._numbered(_checked(transitions)))
        self._fit(poll=lambda: None)
        return self

    def replan(self, planner: Planner) -> Self:
        """Plan with another `planner` in the model that has just been fitted."""
        data, learner = self._fitted_to, self.policy.learner
        if data is None:
            raise InputError("replan needs the transitions of the last fit: call learn or fit")
        vars(self)["settings"] = learner.settings = self.settings.replace(planner=planner)
        kept = {tag: value for tag, value in self.report.items() if tag.startswith("model/")}
        self._adopt(lambda: kept | learner.plan(data, self._seed_for(data), self.env, lambda: None))
        return self

    def q_values(self, observation: Any) -> np.ndarray:
        """The action values in the fitted model, (A,) or (B, A). Before the first fit they are 0.

        They are no estimate of the plan's return: it favours whatever the data flatter by chance.
        """
        obs, batched = self._as_batch(observation)
        values = self.policy.learner.q_values(obs)
        return values if batched else values[0]

    def dump_logs(self) -> None:
        for tag, value in self.report.items():
            self.logger.record(tag, value)
        super().dump_logs()

    def training_state(self) -> Tree:
        columns = self.transitions.columns if len(self._log) else None
        return {**super().training_state(), "transitions": columns}

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self._log = TransitionLog(self.observation_space, self.action_space)
        if columns := state["transitions"]:
            self._log.replace(Transitions(*columns, self.observation_space, self.action_space))  # type: ignore[call-arg, arg-type]

    def _numbered(self, log: Transitions) -> Transitions:
        """A log numbers the actions of several parts that it has seen, and an agent all of them."""
        labels, given = log.action_labels, self._coding.given[1]
        is_in_parts = not isinstance(log.action_space, spaces.Discrete)
        if labels and (is_in_parts or (isinstance(labels[0], tuple) and given.shape)):
            numbers = self._indices_of(np.array(labels)) + self.action_space.start
            log = copy.copy(log)
            log.actions, log.action_space = numbers[log.action_codes], given
        return log

    def _seed_for(self, data: Transitions) -> list[int]:
        """A fit depends on the data, and not on the fits before it."""
        return [self._fit_seed, len(data)]

    def _fit_unless_stopped(self, callback: BaseCallback) -> bool:
        try:
            self._fit(poll_of(callback))
        except FitStopped:
            return False
        return True

    def _fit(self, poll: Poll) -> None:
        data, fit = self.transitions, self.policy.learner.fit
        self._adopt(lambda: fit(data, self.algorithm, self._seed_for(data), self.env, poll))
        self._fitted_to, self._n_updates = data, self._n_updates + 1

    def _adopt(self, plan: Callable[[], Tree]) -> None:
        """Take the new plan and its report, or keep the old ones whole if it does not finish."""
        before = self.policy.state_dict()
        try:
            self.report = {tag: float(value) for tag, value in plan().items()}
        except BaseException:
            self.policy.load_state_dict(before)
            raise
        finally:
            if self.env is not None and self.settings.model == "neural":  # its planner played
                self._last_obs = self.env.reset()  # type: ignore[assignment]


class VEModelLearner(ModelLearner):
    """Fits its model to predict the next values of a set of value functions."""

    algorithm = "ve"
    settings_type = ModelLearnerSettings


class MLEModelLearner(ModelLearner):
    """Fits its model to predict the next state, by maximum likelihood."""

    algorithm = "mle"
    settings_type = MLESettings


def _checked(transitions: object) -> Transitions:
    if not isinstance(transitions, Transitions):
        raise InputError("pass Transitions(obs, actions, rewards, next_obs, terminations)")
    return transitions

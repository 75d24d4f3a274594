"""Algorithm 2 of Alver and Precup, "Minimal Value-Equivalent Partial Models for Scalable and
Robust Planning in Lifelong Reinforcement Learning"."""

import functools
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy

from vepm_agents.base.agent import Agent, setting
from vepm_agents.data.transitions import Transitions
from vepm_agents.inputs.relevance import Relevance
from vepm_agents.search import SearchRule
from vepm_agents.search.loop import Prediction, SearchResult
from vepm_agents.search.tree import RULES, Strategy
from vepm_agents.storage.archive import Tree
from vepm_agents.tree_search.compiled import CompiledNetworks
from vepm_agents.tree_search.eager import EagerNetworks
from vepm_agents.tree_search.exploration import RepeatedExploration
from vepm_agents.tree_search.learner import schedule, update
from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import SequenceReplay
from vepm_agents.tree_search.settings import TreeSearchSettings
from vepm_agents.tree_search.trust import MeasuredTrust
from vepm_envs.errors import InputError


class TreeSearchAgent(Agent):
    """Learns an encoder, Q values and a latent model, and acts by searching in that model.

    Args:
        policy: `"MlpPolicy"`, or a subclass of `TreeSearchPolicy`. `"CnnPolicy"` and
            `"MultiInputPolicy"` are the same with `convolve_pictures=True`.
        env: A Gymnasium env, a `VecEnv`, a vector env that resets in the same step, or an id.
        n_envs: How many copies to make of an id; 64 by default.
        **hyperparams: The fields of `TreeSearchSettings`.
    """

    algorithm = "tree_search"
    settings_type = TreeSearchSettings
    default_n_envs = 64
    log_name = "TreeSearch"
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ["CnnPolicy", "MultiInputPolicy", "MlpPolicy"], TreeSearchPolicy
    )
    observation_spaces = (*Agent.observation_spaces, spaces.Dict)
    counters = (*Agent.counters, "_horizon")
    settings: TreeSearchSettings
    policy: TreeSearchPolicy

    search_rule: SearchRule = setting("search_rule")
    search_budget: int = setting("search_budget")
    learning_rate: float = setting("learning_rate")
    gamma: float = setting("gamma")
    training_search_rule: SearchRule = setting("training_search_rule")
    model_trust: float | str = setting("model_trust")
    exploration_initial_eps: float = setting("exploration_initial_eps")
    exploration_final_eps: float = setting("exploration_final_eps")
    exploration_fraction: float = setting("exploration_fraction")

    def _implied_by(self, policy: object) -> dict[str, Any]:
        return {"convolve_pictures": True} if policy in ("CnnPolicy", "MultiInputPolicy") else {}

    def _setup_model(self) -> None:
        self._horizon = 0  # the steps over which the schedules run; `learn` sets it
        self._trust, self._input_names = MeasuredTrust(), self._feature_names()
        settings = self.settings
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._rng.integers(2**63)))
            policy_class: Any = self.policy_class
            policy = policy_class(self.observation_space, self.action_space, settings)
        self.policy = policy.to(self.device)
        self._route: CompiledNetworks | EagerNetworks | None = None
        self.replay = SequenceReplay(settings.buffer_size, self.n_envs, self.observation_space)
        self._exploration = RepeatedExploration(
            self.n_envs, int(self.action_space.n), settings.exploration_max_repeat
        )

    # Learning

    def _begin_learning(self, total_timesteps: int, restarted: bool, new_episodes: bool) -> None:
        """The schedules span `schedule_steps`, by default the first call of `learn`."""
        if new_episodes:
            self.replay.end_episodes()
            self._exploration.end_episodes(True)
        if restarted or not self._horizon:
            self._horizon = self.settings.schedule_steps or total_timesteps

    def _learn_from(self, step: Transitions, callback: BaseCallback) -> None:
        self.replay.add(
            step.obs, step.actions, step.rewards, step.next_obs, step.terminations, step.dones
        )
        self._exploration.end_episodes(step.dones)
        self.policy.model.track_rewards(step.rewards.min(), step.rewards.max())
        for _ in range(self._updates_due()):
            self._update()

    def _explore(self, obs: np.ndarray) -> np.ndarray:
        """Epsilon-greedy, on the values that search finds."""
        settings = self.settings
        first, last = settings.exploration_initial_eps, settings.exploration_final_eps
        epsilon = schedule(first, last, self._progress(), until=settings.exploration_fraction)
        self.logger.record("rollout/exploration_rate", epsilon)
        actions, exploring = self._exploration.step(epsilon, self._rng)
        if not exploring.all():
            obs = obs[~exploring]
            q_values, result = self._search(obs, settings.training_search_rule, self._rng)
            actions[~exploring] = chosen = result.action_values.argmax(axis=1)
            gains = result.action_values.max(axis=1) - q_values.max(axis=1)
            self.logger.record_mean("search/depth", result.depths.mean())
            self.logger.record_mean("search/value_gain", gains.mean())
            self.logger.record_mean("search/overrules_q", (chosen != q_values.argmax(1)).mean())
        return actions

    def _updates_due(self) -> int:
        added, every = self.replay.n_added, self.settings.steps_per_update
        if added < self.settings.learning_starts:
            return 0
        return added // every - (added - self.n_envs) // every

    def _update(self) -> None:
        parts = self.policy, self.replay, self._trust, self.settings, self._rng
        logged = update(*parts, self._n_updates, self._progress())
        self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/learning_rate", logged.pop("learning_rate"))
        for name, value in logged.items():
            self.logger.record_mean(f"train/{name}", value)

    def _progress(self) -> float:
        return self.num_timesteps / max(self._horizon, 1)

    def dump_logs(self) -> None:
        self.logger.record("search/measured_trust", self._trust.weight())
        if self.settings.select_inputs:
            self.relevance().record(self.logger)
        super().dump_logs()

    # Acting

    def _choose(self, observation: Any, deterministic: bool) -> np.ndarray:
        return self.plan(observation, None if deterministic else self._predict_rng).argmax(axis=-1)

    def plan(self, observation: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """The search's action values, (A,) or (B, A).

        The random rule draws from `rng`, or with None makes the same draws for every observation.
        """
        obs, batched = self._as_batch(observation)
        values = self._search(obs, self.search_rule, rng)[1].action_values
        return values if batched else values[0]

    def q_values(self, observation: Any) -> np.ndarray:
        """The Q estimator's action values, with no search: (A,) or (B, A)."""
        latents = self.encode(observation)
        values = self._networks().q_values(np.atleast_2d(latents))
        return values if latents.ndim == 2 else values[0]

    def encode(self, observation: Any) -> np.ndarray:
        """The latent, (L,) or (B, L)."""
        obs, batched = self._as_batch(observation)
        latents = self._networks().encode(obs)
        return latents if batched else latents[0]

    def relevance(self) -> Relevance:
        """Which inputs the encoder keeps. Without `select_inputs` that is all that ever varied."""
        return self.policy.selector.relevance(self._input_names)

    def imagine(self, observations: np.ndarray, actions: np.ndarray) -> Prediction:
        """What the model expects of `actions` (K, B) from `observations` (B, *shape).

        Each field of the result has a leading axis K.
        """
        networks, latents = self._networks(), np.atleast_2d(self.encode(observations))
        actions = np.asarray(actions)
        if actions.shape[1:2] != (len(latents),):
            raise InputError(f"actions must have shape (K, {len(latents)}), not {actions.shape}")
        steps: list[Prediction] = []
        for step_actions in map(self._indices_of, actions):
            steps.append(networks.step(steps[-1].latents if steps else latents, step_actions))
        return Prediction(*map(np.stack, zip(*steps, strict=True)))

    def _search(
        self, obs: np.ndarray, rule: SearchRule, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, SearchResult]:
        """The Q values at `obs` (B, *shape), and what searching from there finds."""
        networks, settings = self._networks(), self.settings
        latents = networks.encode(obs)
        q_values = networks.q_values(latents)
        if rng is None:
            draws = _fixed_draws(settings.search_budget).repeat(len(obs), axis=1)
        else:
            draws = rng.random((settings.search_budget, len(obs)))
        trust = self._trust.weight() if settings.model_trust == "auto" else settings.model_trust
        strategy = Strategy(RULES.index(rule), settings.gamma, trust)
        return q_values, networks.search(latents, q_values, strategy, draws)

    def _networks(self) -> CompiledNetworks | EagerNetworks:
        """The fastest route that can run the policy."""
        if self._route is None or not self._route.is_current():
            route = CompiledNetworks if CompiledNetworks.can_run(self.policy) else EagerNetworks
            self._route = route(self.policy)
        return self._route

    # Storing

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_route": None}

    def model_state(self) -> Tree:
        return super().model_state() | {"trust": self._trust.moments, "names": self._input_names}

    def set_model_state(self, state: Tree) -> None:
        super().set_model_state(state)
        self._trust.moments = state["trust"]
        self._input_names = self._input_names or state["names"]

    def training_state(self) -> Tree:
        return {
            **super().training_state(),
            "replay": self.replay.get_state(),
            "exploration": self._exploration.get_state(),
        }

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self.replay.set_state(state["replay"])
        self._exploration.set_state(state["exploration"])

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []


@functools.lru_cache(maxsize=16)
def _fixed_draws(budget: int) -> np.ndarray:
    return np.random.default_rng(0).random((budget, 1))

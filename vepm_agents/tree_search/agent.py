"""Algorithm 2 of Alver and Precup, "Minimal Value-Equivalent Partial Models for Scalable and
Robust Planning in Lifelong Reinforcement Learning"."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback

from vepm_agents.archive import Tree
from vepm_agents.base import Agent, setting
from vepm_agents.tree_search.compiled import CompiledNetworks
from vepm_agents.tree_search.exploration import RepeatedExploration
from vepm_agents.tree_search.losses import compute_losses, total_loss
from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import SequenceReplay
from vepm_agents.tree_search.search import Prediction, SearchResult, search
from vepm_agents.tree_search.settings import SearchRule, TreeSearchSettings

_STATISTICS_MOMENTUM = 0.01
_CALIBRATION_SIZE = 1024
_NODES_PER_CHUNK = 2**16  # bounds the trees' memory, whatever the batch and the budget


class TreeSearchAgent(Agent):
    """Learns an encoder, Q values and a latent model, and acts by searching in that model.

    Args:
        policy: `"MlpPolicy"`, or a subclass of `TreeSearchPolicy`.
        env: A Gymnasium env, a `VecEnv`, a vector env that resets in the same step, or an id.
        n_envs: How many copies to make of an id.
        **hyperparams: The fields of `TreeSearchSettings`.
    """

    algorithm = "tree_search"
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": TreeSearchPolicy}
    counters = (*Agent.counters, "_horizon")
    settings: TreeSearchSettings
    policy: TreeSearchPolicy

    search_rule: SearchRule = setting("search_rule")
    search_budget: int = setting("search_budget")
    learning_rate: float = setting("learning_rate")
    gamma: float = setting("gamma")

    def __init__(
        self,
        policy: str | type[TreeSearchPolicy],
        env: Any,
        *,
        n_envs: int = 64,
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        _init_setup_model: bool = True,
        **hyperparams: Any,
    ) -> None:
        self.settings = TreeSearchSettings.parse(hyperparams)
        super().__init__(
            policy,
            env,
            n_envs=n_envs,
            seed=seed,
            device=device,
            verbose=verbose,
            tensorboard_log=tensorboard_log,
        )
        self._horizon = 0  # the steps over which the schedules run; `learn` sets it
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        settings = self.settings
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._rng.integers(2**63)))
            policy_class: Any = self.policy_class
            policy = policy_class(self.observation_space, self.action_space, settings)
        self.policy = policy.to(self.device)
        self.replay = SequenceReplay(settings.buffer_size, self.n_envs, self.observation_space)
        self._exploration = RepeatedExploration(
            self.n_envs, int(self.action_space.n), settings.exploration_max_repeat
        )

    # Learning

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str = "TreeSearch",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Act and learn for `total_timesteps` env steps, logging every `log_interval` episodes.

        The schedules span `schedule_steps`, by default this call. A later call with
        `reset_num_timesteps=False` goes on along the same schedules and does not stretch them.
        """
        if self.env is None:
            raise ValueError("this agent has no env to learn from: pass env= to load")
        if reset_num_timesteps or self._last_obs is None:
            self.replay.end_episodes()
            self._exploration.end_episodes(True)
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        if reset_num_timesteps or not self._horizon:
            self._horizon = self.settings.schedule_steps or total_timesteps
        callback.on_training_start(locals(), globals())

        going_on = True
        while going_on and self.num_timesteps < total_timesteps:
            callback.on_rollout_start()
            episodes_before = self._episode_num

            actions = self._epsilon_greedy_search()
            obs, actions, rewards, next_obs, terminated, dones = self._step_envs(actions)
            self.replay.add(obs, actions, rewards, next_obs, terminated, dones)
            self._exploration.end_episodes(dones)
            self.policy.model.track_rewards(rewards.min(), rewards.max())
            for _ in range(self._updates_due()):
                self._update()

            going_on = self._close_step(callback, locals(), log_interval, episodes_before)

        callback.on_training_end()
        return self

    def _epsilon_greedy_search(self) -> np.ndarray:
        settings = self.settings
        epsilon = self._schedule(
            settings.exploration_initial_eps,
            settings.exploration_final_eps,
            until=settings.exploration_fraction,
        )
        self.logger.record("rollout/exploration_rate", epsilon)
        actions, exploring = self._exploration.step(epsilon, self._rng)
        if not exploring.all():
            obs = np.asarray(self._last_obs)[~exploring]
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
        settings, policy = self.settings, self.policy
        if self._n_updates == 0:
            sample = self.replay.sample(_CALIBRATION_SIZE, 1, self._rng, self.device)
            with torch.no_grad():
                compute_losses(policy, sample, settings, momentum=1.0)
        if self._n_updates % settings.updates_per_target == 0:
            policy.update_target()

        # The encoder and Q slow down first, so that the model ends by fitting a steady target.
        rate = settings.learning_rate
        final_rate = rate * settings.final_learning_rate_fraction
        value_rate = self._schedule(rate, final_rate, until=1 - settings.settle_fraction)
        policy.set_learning_rates(value_rate, model=self._schedule(rate, final_rate, until=1))

        batch = self.replay.sample(
            settings.batch_size, settings.unroll_steps, self._rng, self.device
        )
        losses = compute_losses(policy, batch, settings, _STATISTICS_MOMENTUM)
        loss = total_loss(losses, settings)
        if not loss.isfinite():
            raise ValueError(f"the loss diverged at step {self.num_timesteps}: lower learning_rate")
        policy.optimizer.zero_grad()
        loss.backward()
        policy.optimizer.step()
        self._n_updates += 1

        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/learning_rate", value_rate)
        self.logger.record_mean("train/loss", loss.item())
        for name, part in losses.items():
            self.logger.record_mean(f"train/{name}_loss", part.item())

    def _schedule(self, first: float, last: float, until: float) -> float:
        """Linear from `first` to `last`, reached at the fraction `until` of the horizon."""
        return first + (last - first) * min(self.num_timesteps / max(until * self._horizon, 1), 1)

    # Acting

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """The action that search prefers, for one observation or a batch. It never explores.

        With `deterministic=True` the action depends on the observation alone.
        """
        values = self.plan(observation, None if deterministic else self._predict_rng)
        return np.asarray(values.argmax(axis=-1) + self.action_space.start), state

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
        values = CompiledNetworks(self.policy).q_values(np.atleast_2d(latents))
        return values if latents.ndim == 2 else values[0]

    def encode(self, observation: Any) -> np.ndarray:
        """The latent, (L,) or (B, L)."""
        obs, batched = self._as_batch(observation)
        latents = CompiledNetworks(self.policy).encode(obs)
        return latents if batched else latents[0]

    def imagine(self, observations: np.ndarray, actions: np.ndarray) -> Prediction:
        """What the model expects of `actions` (K, B) from `observations` (B, *shape).

        Each field of the result has a leading axis K.
        """
        networks, latents = CompiledNetworks(self.policy), np.atleast_2d(self.encode(observations))
        indices = np.asarray(actions, np.int64) - self.action_space.start
        if indices.shape[1:] != (len(latents),):
            raise ValueError(f"actions must have shape (K, {len(latents)}), not {indices.shape}")
        if ((indices < 0) | (indices >= self.action_space.n)).any():
            raise ValueError(f"an action is outside {self.action_space}")
        steps: list[Prediction] = []
        for step_actions in indices:
            steps.append(networks.step(steps[-1].latents if steps else latents, step_actions))
        return Prediction(*map(np.stack, zip(*steps, strict=True)))

    def _search(
        self, obs: np.ndarray, rule: SearchRule, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, SearchResult]:
        """The Q values at `obs` (B, *shape), and what searching from there finds."""
        networks, budget = CompiledNetworks(self.policy), self.search_budget
        latents = networks.encode(obs)
        q_values = networks.q_values(latents)
        if rng is None:
            draws = np.random.default_rng(0).random((budget, 1)).repeat(len(obs), axis=1)
        else:
            draws = rng.random((budget, len(obs)))
        size = _NODES_PER_CHUNK // (budget + 1)
        results = [
            search(
                latents[chunk],
                q_values[chunk],
                networks.step,
                gamma=self.settings.gamma,
                budget=budget,
                rule=rule,
                draws=draws[:, chunk],
            )
            for chunk in (slice(start, start + size) for start in range(0, len(obs), size))
        ]
        return q_values, SearchResult(*map(np.concatenate, zip(*results, strict=True)))

    # Storing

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

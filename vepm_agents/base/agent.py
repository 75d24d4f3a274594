"""What vepm's own agents share: their random stream, and the frames of `learn` and `predict`."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

import vepm_envs
from vepm_agents.base import episodes
from vepm_agents.base.algorithm import checked_seed
from vepm_agents.base.storable import StorableAgent
from vepm_agents.data.agent_spaces import Coding, sizes_and_starts
from vepm_agents.data.spaces import as_array
from vepm_agents.data.transitions import Transitions
from vepm_agents.storage.archive import Tree
from vepm_agents.vec_env import gymnasium_env
from vepm_envs.choices import check_choice
from vepm_envs.entries import given_names
from vepm_envs.errors import InputError


class _Adjustable(property):
    pass


def setting(name: str) -> Any:
    """A hyperparameter that may be assigned, since the agent reads it afresh at each use."""

    def change(agent: StorableAgent, value: Any) -> None:
        vars(agent)["settings"] = agent.settings.replace(**{name: value})

    return _Adjustable(lambda agent: getattr(agent.settings, name), change)


class Agent(StorableAgent):
    """An agent with discrete actions. It neither reads nor seeds any global random state.

    A subclass names its `settings_type`, and writes `_setup_model`, `_explore`, `_learn_from` and
    `q_values`.
    """

    log_name: ClassVar[str | None] = None  # of its TensorBoard folders, if not the class's
    default_n_envs: ClassVar[int] = 1
    action_space: spaces.Discrete

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: Any,
        *,
        n_envs: int | None = None,
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        _init_setup_model: bool = True,
        **hyperparams: Any,
    ) -> None:
        self.settings = self.settings_type.parse(self._implied_by(policy) | hyperparams)
        if isinstance(policy, str):
            check_choice("policy", policy, self.policy_aliases)
            policy = self.policy_aliases[policy]  # by name, "MlpPolicy" would refuse a Dict
        if isinstance(env, str):
            env = self._make_envs(env, self._n_envs_for(env) if n_envs is None else n_envs)
        if env is not None or _init_setup_model:
            env, self._coding = self._adopt_env(env)
        super().__init__(
            policy,
            env,
            learning_rate=getattr(self.settings, "learning_rate", 0.0),
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=self._device_for(device),
            support_multi_env=True,
            seed=checked_seed(seed),
        )
        self.set_random_seed(self.seed)
        self._is_built = True
        if _init_setup_model:
            self._setup_model()

    def _implied_by(self, policy: object) -> dict[str, Any]:
        """The hyperparameters that the name of a policy stands for."""
        return {}

    def _n_envs_for(self, env_id: str) -> int:
        return self.default_n_envs

    def _feature_names(self) -> list[str] | None:
        """Those of a MultiDiscrete observation, or of a vector whose env names its entries."""
        if self.env is None:
            return None
        space, env = self.observation_space, gymnasium_env(self.env)
        if isinstance(space, spaces.MultiDiscrete):
            return list(vepm_envs.features(env))
        return given_names(env) if len(space.shape or ()) == 1 else None

    def __setattr__(self, name: str, value: Any) -> None:
        settings = vars(self).get("settings")
        is_fixed = name in getattr(settings, "__dict__", ()) and not isinstance(
            getattr(type(self), name, None), _Adjustable
        )
        if not is_fixed:
            super().__setattr__(name, value)
        elif self.settings.replace(**{name: value}) != settings:
            self._refuse_change(name)

    if not TYPE_CHECKING:  # where it would hide every misspelt attribute

        def __getattr__(self, name: str) -> Any:
            """Hyperparameters read as attributes."""
            values = getattr(vars(self).get("settings"), "__dict__", {})
            return values[name] if name in values else object.__getattribute__(self, name)

    def _adopt_env(self, env: Any) -> tuple[VecEnv, Coding]:
        env, coding = super()._adopt_env(env)
        if (normalizer := unwrap_vec_normalize(env)) and normalizer.norm_obs:
            raise InputError(
                "leave out VecNormalize, or give it norm_obs=False: this agent scales observations "
                "itself, and those stored under VecNormalize would go stale"
            )
        return env, coding

    def set_random_seed(self, seed: int | None = None) -> None:
        # Predicting has a stream of its own, so that evaluation cannot change training.
        self._rng, self._predict_rng = np.random.default_rng(seed).spawn(2)
        if self.env is not None and seed is not None:
            self.env.seed(int(self._rng.spawn(1)[0].integers(2**31)))

    # Learning

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Act and learn for `total_timesteps` env steps, logging every `log_interval` episodes.

        A rollout, as callbacks see it, is one step of every env. A later call with
        `reset_num_timesteps=False` goes on along the same schedules, and does not stretch them.
        """
        self._check_has_env()
        new_episodes = reset_num_timesteps or self._last_obs is None
        total_timesteps, callback = self._setup_learn(
            total_timesteps,
            callback,
            reset_num_timesteps,
            tb_log_name or self.log_name or type(self).__name__,
            progress_bar,
        )
        self._begin_learning(total_timesteps, reset_num_timesteps, new_episodes)
        callback.on_training_start(locals(), globals())
        going_on = True
        while going_on and self.num_timesteps < total_timesteps:
            callback.on_rollout_start()
            episodes_before = self._episode_num
            obs = as_array(self._last_obs, self.n_envs)
            step, infos = self._step_envs(obs, self._explore(obs))
            if self._learn_from(step, callback) is False:
                break
            callback.update_locals(vars(step) | {"new_obs": self._last_obs, "infos": infos})
            going_on = callback.on_step()
            callback.on_rollout_end()
            if log_interval and self._episode_num // log_interval > episodes_before // log_interval:
                self.dump_logs()
        self._end_learning(callback, log_interval)
        callback.on_training_end()
        return self

    def _begin_learning(self, total_timesteps: int, restarted: bool, new_episodes: bool) -> None:
        """`total_timesteps` is where this call ends. `restarted`: the count is back at 0.
        `new_episodes`: the envs were reset, so that the episodes in progress were cut short."""

    def _explore(self, obs: np.ndarray) -> np.ndarray:
        """The indices of the actions to take while learning, (n_envs,)."""
        raise NotImplementedError

    def _learn_from(self, step: Transitions, callback: BaseCallback) -> bool | None:
        """`step` has a row for each env, and actions as indices. Returning False ends `learn`."""
        raise NotImplementedError

    def _end_learning(self, callback: BaseCallback, log_interval: int | None) -> None:
        """Called also when a callback has stopped `learn` early."""

    def _step_envs(
        self, obs: np.ndarray, actions: np.ndarray
    ) -> tuple[Transitions, list[dict[str, Any]]]:
        """An episode's last step has that episode's `next_obs`. A time limit is no termination."""
        assert self.env is not None
        new_obs, rewards, dones, infos = self.env.step(actions + self.action_space.start)
        next_obs, terminations = as_array(new_obs, len(dones)).copy(), dones.copy()
        for i in dones.nonzero()[0].tolist():
            last, keys = infos[i]["terminal_observation"], next_obs.dtype.names
            next_obs[i] = tuple(last[key] for key in keys) if keys else last
            terminations[i] = not infos[i].get("TimeLimit.truncated", False)
        self._last_obs = new_obs  # type: ignore[assignment]
        self._update_info_buffer(infos, dones)
        self._episode_num += int(np.count_nonzero(dones))
        self.num_timesteps += self.n_envs
        step = Transitions.unchecked(obs=obs, actions=actions, rewards=rewards, next_obs=next_obs)
        step.terminations, step.dones = terminations, dones
        return step, infos

    def dump_logs(self) -> None:
        episodes.dump_logs(self)

    # Acting

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """The best action for one observation, or for each of a batch. It never explores.

        With `deterministic=True` the action depends on the observation alone.
        """
        return self.actions_of(self._choose(observation, deterministic)), state

    def actions_of(self, indices: np.ndarray) -> Any:
        """The env's actions for positions in `q_values`: one, or a batch (B,)."""
        actions = np.atleast_1d(indices) + self.action_space.start
        return self._for_env(actions, batched=np.ndim(indices) > 0)

    def _indices_of(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `actions_of`, for a batch."""
        space = self._coding.given[1]
        sizes, starts = sizes_and_starts(space)
        if actions.size != len(actions) * len(sizes):
            raise InputError(f"an action of shape {actions.shape[1:]} is not in {space}")
        parts = actions.reshape(-1, len(sizes)) - starts
        if ((parts < 0) | (parts >= sizes) | (parts % 1 != 0)).any():
            raise InputError(f"an action is outside {space}")
        return np.ravel_multi_index(tuple(parts.T.astype(np.int64)), tuple(sizes))

    def q_values(self, observation: Any) -> np.ndarray:
        """(A,) for one observation, and (B, A) for a batch."""
        raise NotImplementedError

    def _choose(self, observation: Any, deterministic: bool) -> np.ndarray:
        """The index of the best action, () or (B,), for `observation` as the user gave it."""
        return self.q_values(observation).argmax(axis=-1)

    def _as_batch(self, observation: Any) -> tuple[np.ndarray, bool]:
        """Observations as (B, *shape), and whether they came as a batch."""
        obs, size = self._coded_batch(observation)
        return as_array(obs, 1 if size is None else size), size is not None

    # Storing

    def training_state(self) -> Tree:
        return {**super().training_state(), "rng": self._rng.bit_generator.state}

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self._rng.bit_generator.state = state["rng"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy"], []

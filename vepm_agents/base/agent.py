"""What vepm's own agents share: their envs, their random stream and their logs."""

import time
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from vepm_agents.base.storable import StorableAgent
from vepm_agents.data.spaces import ARRAY_SPACES, all_finite, as_array, check_storable
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import Tree
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.introspection import observation_space_of_one


def setting(name: str) -> Any:
    """An attribute that reads a hyperparameter, and checks a new value before it takes it."""

    def change(agent: StorableAgent, value: Any) -> None:
        agent.settings = agent.settings.replace(**{name: value})

    return property(lambda agent: getattr(agent.settings, name), change)


def before_reset(
    new_obs: Any, dones: np.ndarray, infos: list[dict[str, Any]]
) -> tuple[np.ndarray, np.ndarray]:
    """Where a `VecEnv`'s step really led, and which episodes ended other than by a time limit."""
    next_obs, terminated = as_array(new_obs, len(dones)).copy(), dones.copy()
    for i in np.flatnonzero(dones):
        last = infos[i]["terminal_observation"]
        keys = next_obs.dtype.names
        next_obs[i] = tuple(last[key] for key in keys) if keys else last
        terminated[i] = not infos[i].get("TimeLimit.truncated", False)
    return next_obs, terminated


class Agent(StorableAgent):
    """An agent with discrete actions. It neither reads nor seeds any global random state."""

    observation_spaces: ClassVar[tuple[type, ...]] = ARRAY_SPACES
    action_space: spaces.Discrete

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: Any,
        *,
        n_envs: int,
        seed: int | None,
        device: torch.device | str,
        verbose: int,
        tensorboard_log: str | None,
    ) -> None:
        """`n_envs` copies are made where `env` is an id."""
        if isinstance(policy, str):
            check_choice("policy", policy, self.policy_aliases)
            policy = self.policy_aliases[policy]  # by name, "MlpPolicy" would refuse a Dict
        if isinstance(env, str):
            env = make_same_step_envs(env, n_envs)
        if env is not None:
            check_storable(observation_space_of_one(env), self.observation_spaces)
            env = self._wrap_env(env, verbose)
            check_storable(env.action_space, [spaces.Discrete], "action")
            if unwrap_vec_normalize(env) is not None:
                raise InputError("leave out VecNormalize: what was stored under it would go stale")
        super().__init__(
            policy,
            env,
            learning_rate=getattr(self.settings, "learning_rate", 0.0),
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=device,
            support_multi_env=True,
            seed=seed,
        )
        self.set_random_seed(seed)

    def set_random_seed(self, seed: int | None = None) -> None:
        # Predicting has a stream of its own, so that evaluation cannot change training.
        self._rng, self._predict_rng = np.random.default_rng(seed).spawn(2)
        if self.env is not None and seed is not None:
            self.env.seed(int(self._rng.spawn(1)[0].integers(2**31)))

    def training_state(self) -> Tree:
        return {**super().training_state(), "rng": self._rng.bit_generator.state}

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self._rng.bit_generator.state = state["rng"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy"], []

    def dump_logs(self) -> None:
        """Write what has been recorded, with Stable-Baselines3's usual tags."""
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        record = self.logger.record
        if self.ep_info_buffer:
            record("rollout/ep_rew_mean", np.mean([info["r"] for info in self.ep_info_buffer]))
            record("rollout/ep_len_mean", np.mean([info["l"] for info in self.ep_info_buffer]))
        if self.ep_success_buffer:
            record("rollout/success_rate", np.mean(self.ep_success_buffer))
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(step=self.num_timesteps)

    def _step_envs(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Step with action indices (n_envs,), and keep the books on steps and episodes.

        Returns the transition: obs, actions, rewards, next obs, terminated and dones. The next obs
        of an episode's last step is that episode's, and a time limit is done but not terminated.
        """
        assert self.env is not None
        obs = as_array(self._last_obs, self.n_envs)
        new_obs, rewards, dones, infos = self.env.step(actions + self.action_space.start)
        next_obs, terminated = before_reset(new_obs, dones, infos)
        if not (all_finite(rewards) and all_finite(next_obs)):
            raise InputError(f"the env gave a NaN or an infinity at step {self.num_timesteps}")
        self._last_obs, self._last_infos = new_obs, infos  # type: ignore[assignment]
        self._update_info_buffer(infos, dones)
        self._episode_num += int(dones.sum())
        self.num_timesteps += self.n_envs
        return obs, actions, rewards, next_obs, terminated, dones

    def _close_step(
        self,
        callback: BaseCallback,
        learn_locals: dict[str, Any],
        log_interval: int | None,
        episodes_before: int,
    ) -> bool:
        """End a rollout of one step, log if that is due, and say whether to go on."""
        callback.update_locals(
            learn_locals | {"new_obs": self._last_obs, "infos": self._last_infos}
        )
        going_on = callback.on_step()
        callback.on_rollout_end()
        if log_interval and self._episode_num // log_interval > episodes_before // log_interval:
            self.dump_logs()
        return going_on

    def _as_batch(self, observation: Any) -> tuple[np.ndarray, bool]:
        """Observations as (B, *shape), and whether they came as a batch."""
        if isinstance(observation, tuple) and isinstance(observation[-1], dict):
            raise InputError("pass the observation alone, not the (obs, info) that reset returns")
        return _as_batch(observation, self.observation_space)


def _as_batch(observation: Any, space: spaces.Space[Any]) -> tuple[np.ndarray, bool]:
    if isinstance(space, spaces.Dict):
        if not isinstance(observation, dict) or observation.keys() != space.keys():
            raise InputError(f"an observation must be a dict with the keys {list(space)}")
        parts = {key: _as_batch(observation[key], part) for key, part in space.items()}
        (size, batched), *others = {(len(part), batched) for part, batched in parts.values()}
        if others:
            raise InputError("the parts of the observation have different batch sizes")
        return as_array({key: part for key, (part, _) in parts.items()}, size), batched
    obs = np.asarray(observation)
    if not all_finite(obs):
        raise InputError("an observation has a NaN or an infinity")
    obs = maybe_transpose(obs, space)
    batched = obs.shape != space.shape
    if batched and (obs.ndim == 0 or obs.shape[1:] != space.shape):
        raise InputError(
            f"expected an observation of shape {space.shape}, or a batch, not {obs.shape}"
        )
    return np.ascontiguousarray(obs if batched else obs[None]), batched

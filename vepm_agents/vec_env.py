"""Any Gymnasium vector env as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from vepm_agents.storage.archive import Tree
from vepm_envs import state as env_state
from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv


class SB3VecEnv(VecEnv):
    """Wraps a vector env that resets in the same step. It does `VecMonitor`'s job too.

    An env's info is empty until its episode ends. It then holds `terminal_observation`,
    `TimeLimit.truncated`, `episode` and the env's own last info, such as `is_success`.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise InputError(
                "Stable-Baselines3 needs a vector env that resets in the same step: build it with "
                "vepm_agents.same_step.make_same_step_envs(env_id, num_envs)"
            )
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._returns = np.zeros(self.num_envs)
        self._started_at = np.zeros(self.num_envs, np.int64)
        self._clock = 0

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        # Stable-Baselines3's seed + i would give neighbouring seeds mostly the same episodes.
        self._seeds = np.random.SeedSequence(seed).generate_state(self.num_envs).tolist()
        return self._seeds

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise InputError("a Gymnasium vector env takes the same reset options for every env")
        seeds: Any = None if self._seeds[0] is None else self._seeds
        obs, _ = self.envs.reset(seed=seeds, options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._started_at[:] = self._clock
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        self._returns += rewards
        self._clock += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for i in dones.nonzero()[0].tolist():
            infos[i] = {
                **_info_of(info.get("final_info", {}), i),
                "terminal_observation": info["final_obs"][i],
                "TimeLimit.truncated": not terminated[i],
                "episode": {
                    "r": self._returns.item(i),
                    "l": self._clock - self._started_at.item(i),
                },
            }
            self._returns[i] = 0
            self._started_at[i] = self._clock
        return obs, rewards.astype(np.float32), dones, infos

    def get_state(self) -> Tree | None:
        """Everything needed to go on mid-episode, or None where the env cannot be stored."""
        state = env_state.get_state(self.envs)
        if state is None:
            return None
        lengths = self._clock - self._started_at
        return {"envs": state, "returns": self._returns.copy(), "lengths": lengths}

    def set_state(self, state: Tree) -> None:
        self.reset()
        env_state.set_state(self.envs, state["envs"])
        self._returns[:] = state["returns"]
        self._started_at[:] = self._clock - state["lengths"]

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.envs.unwrapped, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the envs are one object: set attributes on `.envs`")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise NotImplementedError("the envs are one object: call methods on `.envs`")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def gymnasium_env(env: VecEnv) -> AnyEnv:
    """The env that can name the features; a nameless one if it is out of reach."""
    inner = env.unwrapped
    if inner.observation_space == env.observation_space:
        if isinstance(inner, SB3VecEnv):
            return inner.envs
        if isinstance(inner, DummyVecEnv):
            return inner.envs[0]
    nameless: gym.Env = gym.Env()
    nameless.observation_space = env.observation_space
    return nameless


def _info_of(batched: dict[str, Any], i: int) -> dict[str, Any]:
    """Env `i`'s part of a Gymnasium vector info, in which `_key` marks the envs that have `key`."""
    return {
        key: _info_of(values, i) if isinstance(values, dict) else values[i]
        for key, values in batched.items()
        if f"_{key}" in batched and batched[f"_{key}"][i]
    }

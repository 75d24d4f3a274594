"""The `VecEnv`s that agents put round an env, or in place of one."""

from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecTransposeImage
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from vepm_agents.env_checks import borrowed
from vepm_agents.vec_env import SB3VecEnv
from vepm_envs.errors import InputError
from vepm_envs.introspection import observation_space_of_one

type Spaces = tuple[spaces.Space[Any], spaces.Space[Any]]


class Translation(Protocol):
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]

    def observations(self, obs: Any) -> Any: ...

    def actions(self, actions: np.ndarray) -> np.ndarray: ...


class Translated(VecEnvWrapper):
    """`venv` in the spaces of `translation`."""

    def __init__(self, venv: VecEnv, translation: Translation) -> None:
        super().__init__(venv, translation.observation_space, translation.action_space)
        self._translation = translation

    def reset(self) -> Any:
        return self._translation.observations(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._translation.actions(actions))

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.venv.step_wait()
        translate = self._translation.observations
        for i in np.flatnonzero(dones):
            if "terminal_observation" in infos[i]:
                infos[i]["terminal_observation"] = translate(infos[i]["terminal_observation"])
        return translate(obs), rewards, dones, infos


class StandIn(DummyVecEnv):
    """Has an env's spaces, and cannot be stepped."""

    def __init__(self, env_spaces: Spaces, n_envs: int = 1) -> None:
        def blank() -> gym.Env:
            env: gym.Env = gym.Env()
            env.observation_space, env.action_space = env_spaces
            return env

        super().__init__([blank] * n_envs)


def spaces_of(env: Any) -> Spaces:
    """Those of one copy, for any kind of env."""
    if not isinstance(env, gym.Env | VectorEnv | VecEnv):
        raise InputError(
            f"env should be an id, a Gymnasium env or vector env, or a VecEnv, not {env!r}"
        )
    actions = env.single_action_space if isinstance(env, VectorEnv) else env.action_space
    return observation_space_of_one(env), actions  # type: ignore[arg-type]


def as_vec_env(env: gym.Env | VectorEnv | VecEnv) -> VecEnv:
    """Any kind of env as a `VecEnv` that checks what it returns."""
    env = borrowed(env)
    if isinstance(env, VectorEnv):
        return SB3VecEnv(env)
    if isinstance(env, gym.Env):
        monitored = env if is_wrapped(env, Monitor) else Monitor(env)
        return DummyVecEnv([lambda: monitored])
    return env


def storable_env(env: VecEnv | None) -> SB3VecEnv | None:
    """The layer that holds all of `env`'s state, if there is one."""
    while isinstance(env, Translated | VecTransposeImage):
        env = env.venv
    return env if isinstance(env, SB3VecEnv) else None


def with_channels_first(env: VecEnv) -> VecEnv:
    """Pictures as Stable-Baselines3 holds them."""
    return BaseAlgorithm._wrap_env(env)

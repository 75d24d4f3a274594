"""Stable-Baselines3's interface as all agents keep it: one rule for envs, settings and devices."""

import functools
import numbers
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from vepm_agents.base.batches import as_batch
from vepm_agents.base.envs import (
    Spaces,
    StandIn,
    Translated,
    as_vec_env,
    spaces_of,
    with_channels_first,
)
from vepm_agents.base.episodes import record_episodes
from vepm_agents.data.agent_spaces import Coding
from vepm_agents.data.spaces import ARRAY_SPACES, check_storable
from vepm_agents.env_checks import name_of
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.settings import Settings
from vepm_envs.errors import InputError


class CheckedAlgorithm(BaseAlgorithm):
    """Every env, however it comes, goes through `_adopt_env`.

    Attributes:
        observation_spaces, action_spaces: The kinds that it takes, once `Coding` has done its part.
        uses_device: False if it runs on the CPU whatever `device` is.
        takes_action_masks: Whether `predict` wants the env's `action_masks()`.
    """

    algorithm: ClassVar[str]
    observation_spaces: ClassVar[tuple[type, ...]] = ARRAY_SPACES
    action_spaces: ClassVar[tuple[type, ...]] = (spaces.Discrete,)
    uses_device: ClassVar[bool] = True
    takes_action_masks: ClassVar[bool] = False
    settings_type: ClassVar[type[Settings]]
    settings: Settings
    _is_built = False

    _update_info_buffer = record_episodes

    def __setattr__(self, name: str, value: Any) -> None:
        """No back door: a new env goes through `set_env`, and new settings go one by one."""
        if self._is_built and name == "env" and value is not None:
            self.set_env(value, force_reset=value is not self.env)
        elif self._is_built and name == "settings":
            for field, new in value:
                if new != getattr(self.settings, field):
                    setattr(self, field, new)
        else:
            super().__setattr__(name, value)

    def fits(self, env: Any) -> bool:
        """Whether `predict` can act in `env`."""
        try:
            coding = self._coding_for(spaces_of(env))
        except InputError:
            return False
        coded = StandIn((coding.observation_space, coding.action_space))
        seen = (coded.observation_space, with_channels_first(coded).observation_space)
        return coding.given[1] == self._coding.given[1] and self._coded_spaces[0] in seen

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Go on in another env with the same spaces and the same number of copies."""
        env = self._make_envs(env, self.n_envs) if isinstance(env, str) else env
        if env is not self.env:
            env, coding = self._adopt_env(env)
            self._check_same_spaces(env, coding)
        if env.num_envs != self.n_envs:
            raise InputError(
                f"this agent steps {self.n_envs} envs, not {env.num_envs}: save it, and pass the "
                "new env to load"
            )
        vars(self)["env"], self._vec_normalize_env = env, unwrap_vec_normalize(env)
        if force_reset:
            self._last_obs = None

    @functools.cached_property
    def _coding(self) -> Coding:
        """The constructor and `load` set this and the next, where they have an env's spaces."""
        return Coding(self.observation_space, self.action_space)

    @functools.cached_property
    def _coded_spaces(self) -> Spaces:
        return self.observation_space, self.action_space

    def _make_envs(self, env_id: str, n_envs: int) -> Any:
        """What an id stands for."""
        return make_same_step_envs(env_id, n_envs)

    def _adopt_env(self, env: Any) -> tuple[VecEnv, Coding]:
        """`env` as a checked `VecEnv` in spaces that this agent takes, and how they were coded."""
        env_spaces = spaces_of(env)
        try:
            coding = self._coding_for(env_spaces)
        except InputError as error:
            raise InputError(f"{self.algorithm} cannot learn in {name_of(env)}: {error}") from None
        env = as_vec_env(env)
        if coding.changes_anything:
            env = Translated(env, coding)
        return with_channels_first(env), coding

    @classmethod
    def _coding_for(cls, env_spaces: Spaces) -> Coding:
        coding = Coding(
            *env_spaces,
            takes_dicts=spaces.Dict in cls.observation_spaces,
            numbers_actions=cls.action_spaces == (spaces.Discrete,),
        )
        check_storable(coding.observation_space, cls.observation_spaces)
        check_storable(coding.action_space, cls.action_spaces, "action")
        return coding

    def _check_same_spaces(self, env: VecEnv, coding: Coding) -> None:
        pairs = {
            "Observation": (env.observation_space, self._coded_spaces[0]),
            "Action": (coding.given[1], self._coding.given[1]),
        }
        for role, (theirs, ours) in pairs.items():
            if theirs != ours:
                raise InputError(
                    f"{role} spaces do not match: {name_of(env)} has {theirs}, and the agent {ours}"
                    "; give the env the wrappers that the agent's own had"
                )

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        """`_adopt_env` has done this."""
        return env

    def _coded_batch(self, observation: Any) -> tuple[Any, int | None]:
        """`as_batch`, for observations as the env gives them."""
        if isinstance(observation, tuple) and observation and isinstance(observation[-1], dict):
            raise InputError("pass the observation alone, not the (obs, info) that reset returns")
        return as_batch(self._coding.observations(observation), self._coded_spaces[0])

    def _for_env(self, actions: np.ndarray, batched: bool) -> Any:
        """A batch of actions as the env takes them. One Discrete action is a number, not an array,
        since many envs look it up in a dict."""
        actions = self._coding.actions(actions)
        return actions if batched else actions[0]

    def _check_has_env(self) -> None:
        if self.env is None:
            raise InputError("this agent has no env to learn from: pass env= to load")

    def _refuse_change(self, name: str) -> None:
        raise InputError(
            f"{name} cannot be changed once the agent is built: give it to the constructor, or to "
            f"load, as in load(path, env, {name}=...)"
        )

    @classmethod
    def _device_for(cls, device: torch.device | str) -> torch.device | str:
        """These small networks are quicker on the CPU, and repeatable only there."""
        if device == "auto" or not cls.uses_device:
            return "cpu"
        try:
            return torch.device(device)
        except RuntimeError, TypeError:
            raise InputError(
                f"unknown device {device!r}; choose auto, cpu, cuda or cuda:N"
            ) from None


def checked_seed(seed: object, limit: int | None = None) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, numbers.Integral) or seed < 0 or (limit and int(seed) >= limit):
        span = f"from 0 to {limit - 1}" if limit else "of 0 or more"
        raise InputError(f"seed should be None or an integer {span}, not {seed!r}")
    return int(seed)

"""The wrappers for single envs. `roles` has their arguments."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from vepm_envs.errors import InputError
from vepm_envs.wrappers.roles import Distracting, Keeping, Selecting, Sequencing
from vepm_envs.wrappers.selection import StateIndex


class _Wrapper(gym.Wrapper, RecordConstructorArgs):
    def _wrap(self, env: gym.Env, **arguments: Any) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(
                f"{type(self).__name__} wraps a single env, not {env}; "
                "those for vector envs are in vepm_envs.wrappers.vector"
            )
        RecordConstructorArgs.__init__(self, **arguments)
        gym.Wrapper.__init__(self, env)

    def _set_observation_space(self, space: gym.Space) -> None:
        self.observation_space = space


class FactoredObservation(Selecting, _Wrapper, gym.ObservationWrapper):
    """Observe chosen features as a MultiDiscrete."""

    def observation(self, observation: Any) -> Any:
        source = self._base.live_state if self._select.reads_state else observation
        return self._select(source)[0]


class StateIndexObservation(FactoredObservation):
    """Observe the row-major index over chosen features as a Discrete."""

    selection_type = StateIndex


class KeepFeatures(Keeping, FactoredObservation):
    """Observe only these features: as a MultiDiscrete if all are discrete, or else a flat Box."""


class Distractors(Distracting, _Wrapper):
    """Append features that no action affects: Markov chains, or drifting noise beside a Box."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._distraction.start(seed)
        return self._distraction.append_to(np.asarray(observation))[0], info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._distraction.advance()
        observation = self._distraction.append_to(np.asarray(observation))[0]
        return observation, reward, terminated, truncated, info


class TaskSequence(Sequencing, _Wrapper):
    """Move through a list of world settings. The end of a task truncates the running episode."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        self._schedule.before_reset(seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, self._schedule.count_step() or truncated, info

"""The data that a model is fitted to: a user's transitions, and those that an agent adds."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.logged_arrays import check_log_size, require
from vepm_agents.data.transitions import Transitions
from vepm_envs.errors import InputError

_COLUMNS = ("obs", "actions", "rewards", "next_obs", "terminations")


class TransitionLog:
    """Transitions that grow a step at a time."""

    def __init__(self, observation_space: spaces.Space[Any], action_space: spaces.Discrete) -> None:
        self._spaces = observation_space, action_space
        obs = np.empty((0, *(observation_space.shape or ())), observation_space.dtype)
        self._columns = [
            obs,
            np.empty(0, np.int64),
            np.empty(0, np.float32),
            obs,
            np.empty(0, bool),
        ]
        self._size = 0
        self._checked: Transitions | None = None

    def __len__(self) -> int:
        return self._size

    @property
    def transitions(self) -> Transitions:
        if not self._size:
            raise InputError("this agent has no transitions: call learn, or pass some to fit")
        if self._checked is None:
            obs, actions, rewards, next_obs, ended = (c[: self._size] for c in self._columns)
            self._checked = Transitions(obs, actions, rewards, next_obs, ended, *self._spaces)
        return self._checked

    def replace(self, transitions: Transitions) -> None:
        self._checked = _within(transitions, *self._spaces)
        self._columns, self._size = list(self._checked.columns), len(self._checked)

    def reserve(self, n_more: int) -> None:
        """Make room for `add`, in new arrays, since the present ones may be a user's."""
        size = self._size + n_more
        check_buffer_size(size, self._spaces[0], "total_timesteps", copies=2)
        check_log_size(size, math.prod(self._spaces[0].shape or ()))
        grown = []
        for name, column in zip(_COLUMNS, self._columns, strict=True):
            envs = {"actions": np.int64, "rewards": np.float32, "terminations": bool}
            dtype = np.result_type(column, envs.get(name, self._spaces[0].dtype))
            grown.append(np.empty((size, *column.shape[1:]), dtype))
            grown[-1][: self._size] = column[: self._size]
        self._columns = grown

    def add(self, *step: np.ndarray) -> None:
        """One batch of each of the five arrays."""
        end = self._size + len(step[0])
        for column, values in zip(self._columns, step, strict=True):
            column[self._size : end] = values
        self._size, self._checked = end, None


def _within(log: Transitions, observation_space: Any, action_space: Any) -> Transitions:
    """The steps whose outcome is known, checked against an agent's spaces."""
    if log.action_labels is None:
        raise InputError("a model learner needs discrete actions, and these are continuous")
    is_known = log.has_next | log.terminations
    log = log if is_known.all() else log.take(is_known)
    next_obs = log.next_obs
    if not np.isfinite(next_obs[log.terminations]).all():
        next_obs = next_obs.copy()
        next_obs[log.terminations] = log.obs[log.terminations]
    for name, values in (("obs", log.obs), ("next_obs", next_obs)):
        require(name, values, np.isfinite(values), "finite")
    given = observation_space, action_space
    if next_obs is log.next_obs and given == (log.observation_space, log.action_space):
        return log
    return Transitions(log.obs, log.actions, log.rewards, next_obs, log.terminations, *given)

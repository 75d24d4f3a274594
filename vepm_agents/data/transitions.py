"""The data that a model is fitted to: a user's own arrays, or the steps that an agent took."""

import functools
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.logged_arrays import checked_integers, checked_numbers, require
from vepm_agents.data.spaces import check_storable
from vepm_agents.model_learning.finite.counts import Counts
from vepm_envs.errors import InputError

FINITE_SPACES = (spaces.Discrete, spaces.MultiDiscrete)
COLUMNS = ("obs", "actions", "rewards", "next_obs", "terminations")


class Transitions:
    """N steps, in any order. The arrays are checked once and not copied, so leave them unchanged.

    Args:
        obs: (N, *shape).
        actions: (N,) as the env takes them.
        rewards: (N,).
        next_obs: (N, *shape). After an episode's last step, that episode's last observation.
        terminations: (N,) whether the episode ended. A time limit does not count.
        observation_space: By default an unbounded Box for floats, and for integers the smallest
            Discrete or MultiDiscrete that holds them and 0.
        action_space: By default the smallest Discrete that holds the actions and 0.
    """

    def __init__(
        self,
        obs: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_obs: ArrayLike,
        terminations: ArrayLike,
        observation_space: spaces.Space[Any] | None = None,
        action_space: spaces.Discrete | None = None,
    ) -> None:
        obs = checked_numbers("obs", obs, None)
        if obs.ndim == 0 or obs.size == 0:
            raise InputError(f"obs must hold at least one observation, not have shape {obs.shape}")
        next_obs = checked_numbers("next_obs", next_obs, obs.shape)
        actions = checked_integers("actions", actions, obs.shape[:1])
        self.rewards = checked_numbers("rewards", rewards, obs.shape[:1])
        ended = checked_numbers("terminations", terminations, obs.shape[:1])
        require("terminations", ended, (ended == 0) | (ended == 1), "true or false")
        self.terminations = ended.astype(bool, copy=False)

        if observation_space is None:
            observation_space = _smallest_space(np.concatenate([obs, next_obs]))
        self.observation_space = observation_space
        self.action_space: Any = _smallest_space(actions) if action_space is None else action_space
        check_storable(self.observation_space)
        check_storable(self.action_space, [spaces.Discrete], "action")
        self.obs = checked_within("obs", obs, self.observation_space)
        self.next_obs = checked_within("next_obs", next_obs, self.observation_space)
        self.actions = checked_within("actions", actions, self.action_space)

    def __len__(self) -> int:
        return len(self.obs)

    @property
    def columns(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in COLUMNS]

    def within(self, observation_space: spaces.Space[Any], action_space: Any) -> Transitions:
        """The same steps, checked against other spaces."""
        if (observation_space, action_space) == (self.observation_space, self.action_space):
            return self
        return Transitions(*self.columns, observation_space, action_space)  # type: ignore[call-arg, arg-type]

    @functools.cached_property
    def counts(self) -> Counts:
        """All that a finite model needs. Agents that share these transitions count them once."""
        return Counts(
            state_indices(self.obs, self.observation_space),
            self.actions - self.action_space.start,
            self.rewards,
            state_indices(self.next_obs, self.observation_space),
            self.terminations,
            int(self.action_space.n),
        )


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
            arguments: list[Any] = [column[: self._size] for column in self._columns]
            self._checked = Transitions(*arguments, *self._spaces)  # type: ignore[call-arg]
        return self._checked

    def replace(self, transitions: Transitions) -> None:
        self._checked = transitions.within(*self._spaces)
        self._columns, self._size = self._checked.columns, len(transitions)

    def reserve(self, n_more: int) -> None:
        """Make room for `add`, in new arrays, since the present ones may be a user's."""
        size = self._size + n_more
        check_buffer_size(size, self._spaces[0], "total_timesteps", copies=2)
        grown = []
        for name, column in zip(COLUMNS, self._columns, strict=True):
            envs = {"actions": np.int64, "rewards": np.float32, "terminations": bool}
            dtype = np.result_type(column, envs.get(name, self._spaces[0].dtype))
            grown.append(np.empty((size, *column.shape[1:]), dtype))
            grown[-1][: self._size] = column[: self._size]
        self._columns = grown

    def add(self, *step: np.ndarray) -> None:
        """One batch of each of `COLUMNS`."""
        end = self._size + len(step[0])
        for column, values in zip(self._columns, step, strict=True):
            column[self._size : end] = values
        self._size, self._checked = end, None


def checked_within(name: str, values: np.ndarray, space: Any) -> np.ndarray:
    """(N, *shape) `values`. A Box's bounds are left unchecked, as many envs overstep theirs."""
    if values.shape[1:] != space.shape:
        raise InputError(f"each of {name} has shape {values.shape[1:]}, so it is not in {space}")
    if not isinstance(space, FINITE_SPACES):
        return values
    values = checked_integers(name, values)
    end = space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec)
    require(name, values, (values >= space.start) & (values < end), f"in {space}")
    return values


def feature_sizes(space: Any) -> list[int]:
    """The number of values of each feature of a Discrete or a MultiDiscrete."""
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    if math.prod(sizes) > np.iinfo(np.int64).max:
        raise InputError(f"these {len(sizes)} features have too many states for a 64-bit index")
    return sizes


def state_indices(obs: np.ndarray, space: Any) -> np.ndarray:
    """The (N,) row-major indices of observations that are in a Discrete or a MultiDiscrete."""
    sizes = feature_sizes(space)
    strides = np.array([math.prod(sizes[i + 1 :]) for i in range(len(sizes))])
    return (obs - space.start).reshape(len(obs), len(sizes)).astype(np.int64, copy=False) @ strides


def _smallest_space(values: np.ndarray) -> spaces.Space[Any]:
    if values.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, values.shape[1:], np.float32)
    start = np.minimum(values.min(axis=0).astype(np.int64), 0)
    sizes = values.max(axis=0).astype(np.int64) - start + 1
    kind: Any = spaces.Discrete if values.ndim == 1 else spaces.MultiDiscrete
    return kind(sizes, start=start)

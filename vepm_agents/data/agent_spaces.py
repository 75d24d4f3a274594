"""Spaces that an agent does not take, recoded as ones that it does."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_envs.errors import InputError

MAX_ACTIONS = 2**16
_COUNTED = (spaces.Discrete, spaces.MultiDiscrete)


class Coding:
    """A Tuple of discrete parts becomes a MultiDiscrete, and any other Tuple a Dict.

    Args:
        takes_dicts: If false, a Dict of discrete parts becomes a MultiDiscrete too.
        numbers_actions: Whether MultiDiscrete and MultiBinary actions become a Discrete over their
            combinations, in row-major order.

    Attributes:
        given: The env's observation space and action space.
        observation_space, action_space: The agent's.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        takes_dicts: bool = True,
        numbers_actions: bool = True,
    ) -> None:
        self.given = observation_space, action_space
        self.observation_space, self.action_space = self.given
        self._parts: dict[Any, Any] = {}
        if isinstance(observation_space, spaces.Tuple):
            self._parts = dict(enumerate(observation_space))
            self.observation_space = spaces.Dict([(str(i), p) for i, p in self._parts.items()])
        elif isinstance(observation_space, spaces.Dict) and not takes_dicts:
            self._parts = dict(observation_space)
        if self._parts and all(type(part) in _COUNTED for part in self._parts.values()):
            sizes, starts = zip(*map(sizes_and_starts, self._parts.values()), strict=True)
            self.observation_space = spaces.MultiDiscrete(
                np.concatenate(sizes), start=np.concatenate(starts)
            )

        if isinstance(action_space, (*_COUNTED, spaces.MultiBinary)):
            self._sizes, self._starts = sizes_and_starts(action_space)
            count = (math.prod if numbers_actions else sum)(self._sizes.tolist())
            if count > MAX_ACTIONS:
                way_out = "; ppo and a2c choose each part of an action by itself"
                raise InputError(
                    f"{count:,} actions are over the limit of {MAX_ACTIONS:,}"
                    + way_out * (len(self._sizes) > 1 and numbers_actions)
                )
            if numbers_actions and not isinstance(action_space, spaces.Discrete):
                self.action_space = spaces.Discrete(count)

    @property
    def changes_anything(self) -> bool:
        observations, actions = self.given
        is_cast = not isinstance(actions, spaces.Box) and actions.dtype != np.int64
        return (
            self.observation_space is not observations
            or self.action_space is not actions
            or is_cast
        )

    def observations(self, obs: Any) -> Any:
        """One of the env's observations or a batch, as the agent's. Its own pass as they are."""
        kind = tuple if isinstance(self.given[0], spaces.Tuple) else dict
        if self.observation_space is self.given[0] or not isinstance(obs, kind):
            return obs
        try:
            if len(obs) != len(self._parts):
                raise IndexError(f"it has {len(obs)} parts")
            if isinstance(self.observation_space, spaces.Dict):
                return {str(i): np.asarray(part) for i, part in enumerate(obs)}
            columns = [(np.asarray(obs[key]), len(part.shape)) for key, part in self._parts.items()]
            flat = [x.reshape(*x.shape[: x.ndim - ndim], -1) for x, ndim in columns]
            return np.concatenate(flat, axis=-1)
        except (LookupError, ValueError) as error:
            raise InputError(f"the observation does not fit {self.given[0]} ({error})") from None

    def actions(self, actions: np.ndarray) -> np.ndarray:
        """A batch of the agent's actions, as the env's. The env's own pass as they are."""
        given: Any = self.given[1]
        if self.action_space is not given and np.ndim(actions) == 1:
            parts = np.stack(np.unravel_index(actions, self._sizes), axis=1) + self._starts
            actions = parts.reshape(-1, *given.shape)
        return actions if isinstance(given, spaces.Box) else np.asarray(actions, given.dtype)


def sizes_and_starts(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The number of values, and the first, of each entry of a discrete space, flattened."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(math.prod(space.shape), 2), np.zeros(math.prod(space.shape), np.int64)
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(sizes).astype(np.int64), np.ravel(space.start).astype(np.int64)

"""The env as a Stable-Baselines3 algorithm sees it while it learns, and nobody else does."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from vepm_agents.base.envs import Translated
from vepm_agents.data.agent_spaces import sizes_and_starts


class FromZero:
    """Stable-Baselines3 needs discrete spaces flat and counted from 0, and a Box with an axis."""

    def __init__(self, env: VecEnv) -> None:
        self._given: Any = env.observation_space, env.action_space
        self.observation_space, self.action_space = map(_from_zero, self._given)
        if isinstance(actions := env.action_space, spaces.MultiBinary) and len(actions.shape) > 1:
            self.action_space = spaces.MultiBinary(spaces.flatdim(actions))
        self.changes_anything = (self.observation_space, self.action_space) != self._given

    def observations(self, obs: Any) -> Any:
        """One observation, or a batch."""
        return _shifted(obs, self._given[0]) if self.changes_anything else obs

    def actions(self, actions: np.ndarray) -> np.ndarray:
        """A batch, as the env takes it."""
        space = self._given[1]
        if self.action_space is space:
            return actions
        return actions.reshape(-1, *space.shape) + getattr(space, "start", 0)


def inner_env(env: VecEnv, normalize: Any, gamma: float) -> tuple[VecEnv, FromZero]:
    """`normalize` is False, True or arguments of `VecNormalize`."""
    from_zero = FromZero(env)
    if from_zero.changes_anything or normalize:  # VecNormalize writes in the space below it
        env = Translated(env, from_zero)
    if normalize:
        space, arguments = env.observation_space, {"gamma": gamma}
        if isinstance(space, spaces.Dict):  # only a Box can be normalised
            keys = [key for key in space if isinstance(space[key], spaces.Box)]
            arguments |= {"norm_obs_keys": keys}  # type: ignore[dict-item]
        else:
            arguments |= {"norm_obs": isinstance(space, spaces.Box)}
        env = VecNormalize(env, **arguments | ({} if normalize is True else normalize))  # type: ignore[arg-type]
    return env, from_zero


def _from_zero(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _from_zero(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box):
        return space if space.shape else spaces.flatten_space(space)
    sizes, starts = sizes_and_starts(space)
    if isinstance(space, spaces.MultiBinary) or (len(space.shape) <= 1 and not starts.any()):
        return space
    return spaces.MultiDiscrete(sizes) if space.shape else spaces.Discrete(sizes[0])


def _shifted(obs: Any, space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _shifted(obs[key], part) for key, part in space.items()}
    if isinstance(space, spaces.Box):
        return obs if space.shape else np.expand_dims(obs, -1)
    if isinstance(space, spaces.MultiBinary):
        return obs
    obs = np.subtract(obs, space.start, dtype=np.int64, casting="unsafe")
    return obs.reshape(*obs.shape[: obs.ndim - len(space.shape)], -1) if space.shape else obs

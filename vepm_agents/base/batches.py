"""What a user passes to `predict`, as a checked batch."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose

from vepm_agents.data.spaces import all_finite
from vepm_envs.errors import InputError


def as_batch(observation: Any, space: spaces.Space[Any]) -> tuple[Any, int | None]:
    """Observations as (B, *shape) or a dict of such, and B if they came as a batch."""
    if isinstance(space, spaces.Dict):
        if not isinstance(observation, dict) or observation.keys() != space.keys():
            raise InputError(f"an observation must be a dict with the keys {list(space)}")
        parts = {key: as_batch(observation[key], part) for key, part in space.items()}
        size, *others = {size for _, size in parts.values()}
        if others:
            raise InputError("the parts of the observation have different batch sizes")
        return {key: part for key, (part, _) in parts.items()}, size
    obs = np.asarray(observation)
    if obs.dtype.kind not in "biuf":
        raise InputError(f"an observation must be numeric, and in {space}")
    if not all_finite(obs):
        raise InputError("an observation has a NaN or an infinity")
    if obs.ndim in (3, 4):
        obs = maybe_transpose(obs, space)
    if obs.shape == space.shape:
        return _inside(obs[None], space), None
    if obs.ndim and obs.shape[1:] == space.shape:
        return _inside(obs, space), len(obs)
    message = f"expected an observation of shape {space.shape}, or a batch, not {obs.shape}"
    if isinstance(space, spaces.MultiDiscrete):
        message += (
            "; if the agent was built from one of vepm's ids, it sees that world through "
            "vepm_envs.wrappers.FactoredObservation, so wrap this env in it too"
        )
    raise InputError(message)


def _inside(obs: np.ndarray, space: spaces.Space[Any]) -> np.ndarray:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        offsets = obs - np.int64(space.start)
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        outside = (offsets < 0) | (offsets >= sizes)
        if obs.dtype.kind == "f":
            outside |= offsets % 1 != 0
        if outside.any():
            raise InputError(f"the observation {obs[outside.nonzero()[0][0]]} is not in {space}")
    return np.ascontiguousarray(obs)

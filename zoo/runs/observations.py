"""What the zoo does to an env's observations: stacking frames, and coding Minigrid's."""

import sys
import zlib
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, TransformObservation

from vepm_envs.errors import InputError

_MISSION_WORDS, _WORD_CODES = 32, 251
_LARGEST_CELL = (10, 5, 3)  # Minigrid's object, colour, and state or direction


def stack_frames(env: gym.Env, n: int) -> gym.Env:
    """The last `n` observations, oldest first, joined on the last axis as by `VecFrameStack`."""
    space = _stacked(env.observation_space, n)
    return TransformObservation(FrameStackObservation(env, n), _join, space)


def _stacked(space: spaces.Space[Any], n: int) -> spaces.Space[Any]:
    def repeated(values: Any) -> np.ndarray:
        return np.tile(values, n)

    match space:
        case spaces.Dict():
            return spaces.Dict({key: _stacked(part, n) for key, part in space.items()})
        case spaces.Tuple():
            return spaces.Tuple(_stacked(part, n) for part in space)
        case spaces.Box():
            return spaces.Box(repeated(space.low), repeated(space.high), dtype=space.dtype)
        case spaces.Discrete():
            return spaces.MultiDiscrete(repeated(space.n), space.dtype, start=repeated(space.start))
        case spaces.MultiDiscrete():
            return spaces.MultiDiscrete(
                repeated(space.nvec), space.dtype, start=repeated(space.start)
            )
        case spaces.MultiBinary():
            shape = repeated(np.zeros(space.shape)).shape
            return spaces.MultiBinary(shape if len(shape) > 1 else shape[0])
    raise InputError(f"frame_stack cannot stack a {type(space).__name__} observation")


def _join(frames: Any) -> Any:
    if isinstance(frames, dict):
        return {key: _join(part) for key, part in frames.items()}
    if isinstance(frames, tuple):
        return tuple(map(_join, frames))
    return np.concatenate(frames, axis=-1) if frames.ndim > 1 else frames


def without_text(env: gym.Env) -> gym.Env:
    """A Minigrid env as its view alone; with a code for each word, where the mission varies.

    Any other env is left as it is.
    """
    missions, space = sys.modules.get("minigrid.core.mission"), env.observation_space
    mission: Any = space.spaces.get("mission") if isinstance(space, spaces.Dict) else None
    if missions is None or not isinstance(mission, missions.MissionSpace):
        return env
    view: Any = space["image"]  # type: ignore[index]
    base: Any = env.unwrapped
    shapes = (base.agent_view_size,) * 2 + (3,), (base.width, base.height, 3)
    if view.shape in shapes and view.high.max() == 255:
        # With Minigrid's own bound of 255, these codes would be taken for pixels.
        view = spaces.Box(0, np.broadcast_to(_LARGEST_CELL, view.shape), dtype=view.dtype)
    if type(mission) is missions.MissionSpace and mission.ordered_placeholders is None:
        return TransformObservation(env, lambda obs: obs["image"], view)
    words = spaces.MultiDiscrete([_WORD_CODES + 1] * _MISSION_WORDS)
    return TransformObservation(env, _with_words, spaces.Dict(image=view, mission=words))


def _with_words(obs: dict[str, Any]) -> dict[str, Any]:
    words = obs["mission"].replace(",", " ").split()[:_MISSION_WORDS]
    codes = np.zeros(_MISSION_WORDS, np.int64)
    codes[: len(words)] = [1 + zlib.crc32(word.encode()) % _WORD_CODES for word in words]
    return {"image": obs["image"], "mission": codes}

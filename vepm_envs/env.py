"""One Gymnasium environment for all worlds."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from vepm_envs.arguments import check_array, check_integer
from vepm_envs.errors import InputError
from vepm_envs.screen import Screen
from vepm_envs.streams import new_stream
from vepm_envs.world import World, WorldView, frozen_copy


class WorldEnv(WorldView, gym.Env):
    """Runs one episode at a time. Subclasses set `world_type`; `gym.make` adds the time limit."""

    def __init_subclass__(cls) -> None:
        # gym.make reads the render modes from the class.
        cls.metadata = {"render_modes": list(cls.world_type.render_modes)}

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self._open_world(arguments, render_mode)
        self.observation_space = self.world.observation_space
        self.action_space = gym.spaces.Discrete(self.world.n_actions)
        self._screen = Screen(render_mode)
        self.live_state = self.world.blank_states(1)[0]
        self._stream = np.zeros(1, np.uint64)
        self._stream_source: np.random.Generator | None = None
        self._started = False

    @property
    def state(self) -> np.ndarray:
        """A read-only copy of `live_state`, which the compiled rules follow without looking."""
        return frozen_copy(self.live_state)

    @state.setter
    def state(self, state: ArrayLike) -> None:
        given, live = check_array("state", state), self.live_state
        if given.shape != live.shape or not np.can_cast(given.dtype, live.dtype, "same_kind"):
            raise InputError(
                f"state must be {live.dtype} of shape {live.shape}, not {given.dtype} of shape "
                f'{given.shape}; to set parts by name, use reset(options={{"features": ...}})'
            )
        self.world.check_states(given.astype(live.dtype)[None])
        live[:] = given

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        gym.Env.reset(self, seed=None if seed is None else check_integer("seed", seed, 0))
        stream = self._stream
        if self._stream_source is not self.np_random:
            stream = new_stream(self.np_random)
        self.world.start(self.live_state[None], stream[None], options)
        self._stream, self._stream_source = stream, self.np_random
        self._started = True
        if self.render_mode == "human":
            self.render()
        return self.world.observe(self.live_state[None])[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        world = self.world
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < world.n_actions:
            raise InputError(f"action {action!r} is not in {self.action_space}")
        if not self._started:
            raise gym.error.ResetNeeded("call reset before step")
        observation = np.empty(world.observation_space.shape, world.observation_space.dtype)
        reward, terminated = world.kernels.step_one(
            world.settings, self.live_state, self._stream, index, observation
        )
        if self.render_mode == "human":
            self.render()
        # A time limit outside this env may end the episode on any step, so every step reports.
        success = world.is_success(reward, terminated)
        info = {} if success is None else {"is_success": bool(success)}
        return observation, reward, terminated, False, info

    def render(self) -> Any:
        frames = self._screen.render(self.world, self.live_state[None])
        return frames and frames[0]

    def close(self) -> None:
        self._screen.close()

    def live(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        return self.live_state, self._stream

    def change_world(self, world: World) -> None:
        self.world, self.live_state, self._started = world, world.blank_states(1)[0], False

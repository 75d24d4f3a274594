"""Two Rooms as a `MiniGridEnv`: a view on the compiled state, with no rules of its own."""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from minigrid.core.actions import Actions
from minigrid.core.constants import TILE_PIXELS
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.minigrid_env import MiniGridEnv

from vepm_envs.arguments import check_flag, check_list
from vepm_envs.env import WorldEnv
from vepm_envs.errors import InputError
from vepm_envs.worlds.two_rooms import AGENT_X, AGENT_Y, DIRECTION, TwoRooms


def _mission() -> str:
    return "get to the green goal square"


class TwoRoomsEnv(WorldEnv, MiniGridEnv):
    """With `minigrid_obs=True` it gives the Dict observation that Minigrid's wrappers expect."""

    world_type = TwoRooms
    world: TwoRooms

    # Minigrid's constructor would overwrite the views below, so its other attributes are set here.
    actions = Actions
    mission = _mission()
    agent_view_size = 7
    see_through_walls = True  # Otherwise the agent's view would never show the bottom room.
    carrying = None
    highlight = False
    agent_pov = False
    tile_size = TILE_PIXELS

    def __init__(
        self, render_mode: str | None = None, minigrid_obs: bool = False, **arguments: Any
    ) -> None:
        super().__init__(render_mode, **arguments)
        self.width = self.height = self.world.settings.size
        self.step_count = 0
        self._minigrid_obs = check_flag("minigrid_obs", minigrid_obs)
        self._grid = Grid(self.width, self.height)
        self._grid_state = b""
        if minigrid_obs:
            view = (self.agent_view_size, self.agent_view_size, 3)
            self.observation_space = spaces.Dict(
                image=spaces.Box(0, 255, view, np.uint8),
                direction=spaces.Discrete(4),
                mission=MissionSpace(_mission),
            )

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = super().reset(seed=seed, options=options)
        self.step_count = 0
        return self.gen_obs() if self._minigrid_obs else observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        result = WorldEnv.step(self, action)
        self.step_count += 1
        return (self.gen_obs(), *result[1:]) if self._minigrid_obs else result

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        """The id's time limit. It is for reading: `gym.make`'s `TimeLimit` does the truncating."""
        registered = self.spec and gym.registry.get(self.spec.id)
        return (registered and registered.max_episode_steps) or sys.maxsize

    @property
    def grid(self) -> Grid:  # type: ignore[override]
        """A copy of the current grid. Changing it does not change the world."""
        state = self.live_state
        if self._grid_state != state.tobytes():
            self._grid, self._grid_state = self.world.minigrid(state), state.tobytes()
        return self._grid

    @property
    def agent_pos(self) -> tuple[int, int]:
        return self.live_state.item(AGENT_X), self.live_state.item(AGENT_Y)

    @agent_pos.setter
    def agent_pos(self, position: tuple[int, int]) -> None:
        if len(check_list("agent_pos", position)) != 2:
            raise InputError(f"agent_pos must be (x, y), not {position!r}")
        self._write(agent_x=position[0], agent_y=position[1])

    @property
    def agent_dir(self) -> int:
        return self.live_state.item(DIRECTION)

    @agent_dir.setter
    def agent_dir(self, direction: int) -> None:
        self._write(agent_direction=direction)

    def _write(self, **values: int) -> None:
        state = self.live_state.copy()
        for name, value in values.items():
            self.world.pin(state, name, value)
        if conflict := self.world.conflict(state):
            raise InputError(f"cannot set {values}: {conflict}")
        self.live_state[:] = state

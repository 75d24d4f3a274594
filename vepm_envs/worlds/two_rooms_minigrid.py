"""Two Rooms as a `MiniGridEnv`: a view on the compiled state, with no rules of its own."""

from vepm_envs.env import WorldEnv
from vepm_envs.worlds.two_rooms import TwoRooms


class TwoRoomsEnv(WorldEnv):
    world_type = TwoRooms

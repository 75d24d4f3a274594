"""The environment ids. Entry points are strings, so no world is imported until it is made."""

from typing import Any

import gymnasium as gym

_COLORS = ("red", "green", "blue", "purple", "yellow", "grey")
_PLURALS = {"ball": "Balls", "box": "Boxes"}
WORLD_IDS: set[str] = set()  # a user may register more under vepm/


def register_worlds() -> None:
    before = set(gym.registry)
    _register("SquirrelWorld-Det", "squirrel:SquirrelWorld", 100)
    chances = {"slip": 0.1, "hawk_turn": 0.1, "wind_flip": 0.25, "weather_flip": 0.1}
    _register("SquirrelWorld-Stoch", "squirrel:SquirrelWorld", 100, **chances)
    _register("Catch", "catch:Catch", 100)
    _register("FourRooms", "four_rooms:FourRooms", 100)
    _register("CartPole", "cartpole:CartPole", 1000)
    _register_two_rooms(size=8, time_limit=50, n_hazards=2)
    _register_two_rooms(size=16, time_limit=100, n_hazards=8)
    WORLD_IDS.update(gym.registry.keys() - before)


def _register(name: str, world: str, time_limit: int, **arguments: Any) -> None:
    gym.register(
        f"vepm/{name}-v0",
        entry_point=f"vepm_envs.worlds.{world}Env",
        vector_entry_point=f"vepm_envs.worlds.{world}VectorEnv",
        max_episode_steps=time_limit,
        kwargs=arguments,
    )


def _register_two_rooms(size: int, time_limit: int, n_hazards: int) -> None:
    variants: dict[str, dict[str, Any]] = {
        color.title() + plural: {"colors": [color], "obstacle_types": [kind]}
        for kind, plural in _PLURALS.items()
        for color in _COLORS
    }
    variants["MixedBalls"] = {"colors": ["blue", "green", "purple", "yellow"]}
    variants["NoObstacles"] = {"n_obstacles": 0}
    variants["RandomGoal"] = {"random_start": True, "random_goal": True}
    variants["Hazards"] = {"n_hazards": n_hazards}
    for variant, arguments in variants.items():
        gym.register(
            f"vepm/2RDO-{size}x{size}-{variant}-v0",
            entry_point="vepm_envs.worlds.two_rooms_minigrid:TwoRoomsEnv",
            vector_entry_point="vepm_envs.worlds.two_rooms:TwoRoomsVectorEnv",
            max_episode_steps=time_limit,
            kwargs={"size": size, **arguments},
        )

"""Squirrel's World: reach the nut, sheltering in bushes while the hawk passes overhead."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_flag, check_integer, check_list, check_number
from vepm_envs.compilation import rule
from vepm_envs.env import WorldEnv
from vepm_envs.kernels import copy_into
from vepm_envs.mdp import FactoredMDP
from vepm_envs.streams import below, chance
from vepm_envs.tabulation import Outcome, State, coin_tosses, tabulate
from vepm_envs.vector_env import WorldVectorEnv
from vepm_envs.world import World, as_text
from vepm_envs.worlds.sideways import LEFT, RIGHT, move_sideways
lazy from vepm_envs.drawing.meadow import draw_meadow

NUT_REWARD = 10.0
ROW_A, ROW_B, ROW_C, ROW_D, ROW_E = range(5)
SQUIRREL, NUT, BUSH, HAWK_LEFT, HAWK_RIGHT, CLOUD, WIND_RIGHT, RAIN = range(8)
BOTH_BLOW_LEFT, BOTH_BLOW_RIGHT = 0b00, 0b11

_WIDEST, _FASTEST_HAWK = 512, 100
_HAWK_BLOCK = ["squirrel_position", "hawk_position", "hawk_direction"]
_CLOUD_BLOCK = ["cloud_position", "wind_direction"]


class Settings(NamedTuple):
    width: int
    hawk_speed: int
    slip: float
    hawk_turn: float
    wind_flip: float
    weather_flip: float
    random_start: bool
    backdrop: np.ndarray  # (5, width, 8): the observation of the nut and the bushes


@rule
def chase(
    settings: Settings, state: State, action: int, slips: bool, hawk_turns: bool
) -> tuple[State, float, bool]:
    """Move the squirrel and the hawk, given how the coins fell."""
    squirrel, hawk, direction = state
    last = settings.width - 1
    if not slips:
        squirrel = move_sideways(squirrel, action, settings.width)
    direction ^= hawk_turns
    overflown = False
    for _ in range(settings.hawk_speed):
        direction = LEFT if hawk == last else RIGHT if hawk == 0 else direction
        hawk += 1 if direction == RIGHT else -1
        overflown |= hawk == squirrel
    if squirrel == last:
        return (squirrel, hawk, direction), NUT_REWARD, True
    caught = overflown and settings.backdrop[ROW_E, squirrel, BUSH] == 0
    return (squirrel, hawk, direction), 0.0, caught


@rule
def drift(width: int, cloud: int, wind: int, a_flips: bool, b_flips: bool) -> tuple[int, int]:
    """Move the cloud and turn the winds, given how the coins fell."""
    cloud += (wind == BOTH_BLOW_RIGHT) - (wind == BOTH_BLOW_LEFT)
    cloud = width - 1 if cloud < 0 else 0 if cloud == width else cloud
    return cloud, wind ^ (a_flips + 2 * b_flips)


@rule
def reset(settings: Settings, state: np.ndarray, stream: np.ndarray) -> None:
    width = settings.width
    state[0] = below(stream, width - 1) if settings.random_start else 0
    for feature, size in enumerate((width, 2, width, 4, 2)):
        state[1 + feature] = below(stream, size)


@rule
def step(
    settings: Settings, state: np.ndarray, action: int, stream: np.ndarray
) -> tuple[float, bool]:
    slips, hawk_turns = chance(stream, settings.slip), chance(stream, settings.hawk_turn)
    (state[0], state[1], state[2]), reward, terminated = chase(
        settings, (state[0], state[1], state[2]), action, slips, hawk_turns
    )
    a_flips, b_flips = chance(stream, settings.wind_flip), chance(stream, settings.wind_flip)
    state[3], state[4] = drift(settings.width, state[3], state[4], a_flips, b_flips)
    state[5] ^= chance(stream, settings.weather_flip)
    return reward, terminated


@rule
def observe(settings: Settings, state: np.ndarray, observation: np.ndarray) -> None:
    squirrel, hawk, direction = state[0], state[1], state[2]
    cloud, wind, weather = state[3], state[4], state[5]
    copy_into(observation, settings.backdrop)
    observation[ROW_E, squirrel, SQUIRREL] = 1
    observation[ROW_C, hawk, HAWK_LEFT + direction] = 1
    observation[ROW_A, cloud, CLOUD] = observation[ROW_B, cloud, CLOUD] = 1
    for column in range(settings.width):
        observation[ROW_A, column, WIND_RIGHT] = wind & 1
        observation[ROW_B, column, WIND_RIGHT] = wind >> 1
        observation[ROW_A, column, RAIN] = weather


class SquirrelWorld(World):
    rules = (reset, step, observe)
    n_actions = 3
    render_fps = 4
    # Table 1 of Alver and Precup.
    feature_presets = MappingProxyType(
        {
            "m1": ["squirrel_position", "cloud_position"],
            "m2": ["squirrel_position", *_CLOUD_BLOCK],
            "m3": ["squirrel_position", "hawk_position", *_CLOUD_BLOCK],
            "m4": _HAWK_BLOCK,
            "m5": [*_HAWK_BLOCK, "cloud_position"],
            "m6": [*_HAWK_BLOCK, *_CLOUD_BLOCK],
            "m7": [*_HAWK_BLOCK, *_CLOUD_BLOCK, "weather"],
        }
    )
    settings: Settings

    def __init__(
        self,
        slip: float = 0.0,
        hawk_turn: float = 0.0,
        wind_flip: float = 0.0,
        weather_flip: float = 0.0,
        hawk_speed: int = 5,
        bushes: Sequence[int] = (1, 2, 6, 7, 11, 12),
        width: int = 16,
        random_start: bool = False,
    ) -> None:
        width = check_integer("width", width, 2, _WIDEST)
        self._bushes = [
            check_integer("each column of bushes", column, 0, width - 1)
            for column in check_list("bushes", bushes, allow_empty=True)
        ]
        backdrop = np.zeros((5, width, 8), np.uint8)
        backdrop[ROW_E, -1, NUT] = backdrop[ROW_E, self._bushes, BUSH] = 1
        self.settings = Settings(
            width,
            check_integer("hawk_speed", hawk_speed, 0, _FASTEST_HAWK),
            check_number("slip", slip, 0, 1),
            check_number("hawk_turn", hawk_turn, 0, 1),
            check_number("wind_flip", wind_flip, 0, 1),
            check_number("weather_flip", weather_flip, 0, 1),
            check_flag("random_start", random_start),
            backdrop,
        )
        self.observation_space = Box(0, 1, backdrop.shape, np.uint8)
        sizes = (width, width, 2, width, 4, 2)
        self.features = dict(zip(self.feature_presets["m7"], sizes, strict=True))
        self.relevant_features = _HAWK_BLOCK

    def is_success(self, reward: Any, terminated: Any) -> Any:
        return reward > 0

    def start_conflict(self, state: np.ndarray) -> str | None:
        return "the squirrel would be on the nut" if state[0] == self.settings.width - 1 else None

    def model(self) -> FactoredMDP:
        settings, width = self.settings, self.settings.width
        chase_tosses = coin_tosses(settings.slip, settings.hawk_turn)
        wind_tosses = coin_tosses(settings.wind_flip, settings.wind_flip)

        def chases(state: State, action: int) -> Iterator[Outcome]:
            if state[0] != width - 1:
                for probability, (slips, hawk_turns) in chase_tosses:
                    yield probability, *chase(settings, state, action, slips, hawk_turns)

        def drifts(state: State, _: int) -> Iterator[Outcome]:
            for probability, (a_flips, b_flips) in wind_tosses:
                yield probability, drift(width, state[0], state[1], a_flips, b_flips), 0.0, False

        def weathers(state: State, _: int) -> Iterator[Outcome]:
            for probability, (flips,) in coin_tosses(settings.weather_flip):
                yield probability, (state[0] ^ flips,), 0.0, False

        starts = np.ndindex(width - 1 if settings.random_start else 1, width, 2)
        return FactoredMDP.product(
            tabulate({name: self.features[name] for name in _HAWK_BLOCK}, 3, chases, starts),
            tabulate({name: self.features[name] for name in _CLOUD_BLOCK}, 1, drifts),
            tabulate({"weather": 2}, 1, weathers),
        )

    def picture(self, state: np.ndarray) -> np.ndarray:
        return draw_meadow(self.settings.width, self._bushes, state.tolist())

    def text(self, state: np.ndarray) -> str:
        squirrel, hawk, direction, cloud, wind, weather = state
        rows = np.full((5, self.settings.width), " ")
        rows[ROW_A], rows[ROW_B] = "<>"[wind & 1], "<>"[wind >> 1]
        rows[[ROW_A, ROW_B], cloud] = "C"
        rows[ROW_C, hawk] = "{}"[direction]
        rows[ROW_D], rows[ROW_E] = " '"[weather], "_"
        rows[ROW_E, self._bushes], rows[ROW_E, -1] = "#", "N"
        rows[ROW_E, squirrel] = "s" if squirrel in self._bushes else "S"
        return as_text(rows)


class SquirrelWorldEnv(WorldEnv):
    world_type = SquirrelWorld


class SquirrelWorldVectorEnv(WorldVectorEnv):
    world_type = SquirrelWorld

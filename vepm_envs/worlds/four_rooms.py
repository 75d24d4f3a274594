"""Four Rooms: find the goal in the north-east room, and be set down somewhere else."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_number
from vepm_envs.compilation import rule
from vepm_envs.env import WorldEnv
from vepm_envs.kernels import copy_into
from vepm_envs.mdp import FactoredMDP
from vepm_envs.streams import below, chance
from vepm_envs.tabulation import Outcome, State, tabulate
from vepm_envs.vector_env import WorldVectorEnv
from vepm_envs.world import World, as_text
lazy from vepm_envs.drawing.classics import draw_rooms

OPEN, WALL, GOAL, AGENT = range(4)
SYMBOLS = ".#GA"
LAYOUT = """
    ###########
    #....#...G#
    #....#....#
    #.........#
    #....#....#
    ###.###.###
    #....#....#
    #.........#
    #....#....#
    #....#....#
    ###########
"""
# Constant arrays are compiled into the kernels. A state counts from the first interior cell.
GRID = np.array([[SYMBOLS.index(symbol) for symbol in row] for row in LAYOUT.split()], np.uint8)
STARTS = np.argwhere(GRID == OPEN) - 1
MOVES = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])  # East, west, north, south.


class Settings(NamedTuple):
    slip: float


@rule
def walk(row: int, column: int, action: int) -> tuple[int, int, bool]:
    """Where `action` leads, and whether that is the goal."""
    down, right = MOVES[action, 0], MOVES[action, 1]
    cell = GRID[1 + row + down, 1 + column + right]
    return row + down * (cell != WALL), column + right * (cell != WALL), cell == GOAL


@rule
def reset(settings: Settings, state: np.ndarray, stream: np.ndarray) -> None:
    start = below(stream, len(STARTS))
    state[0], state[1] = STARTS[start, 0], STARTS[start, 1]


@rule
def step(
    settings: Settings, state: np.ndarray, action: int, stream: np.ndarray
) -> tuple[float, bool]:
    taken = below(stream, len(MOVES)) if chance(stream, settings.slip) else action
    state[0], state[1], arrived = walk(state[0], state[1], taken)
    if arrived:
        reset(settings, state, stream)
    return (1.0 if arrived else 0.0), False


@rule
def observe(settings: Settings, state: np.ndarray, observation: np.ndarray) -> None:
    copy_into(observation, GRID)
    observation[1 + state[0], 1 + state[1]] = AGENT


class FourRooms(World):
    rules = (reset, step, observe)
    n_actions = len(MOVES)
    settings: Settings

    def __init__(self, slip: float = 0.1) -> None:
        self.settings = Settings(check_number("slip", slip, 0, 1))
        self.observation_space = Box(OPEN, AGENT, GRID.shape, np.uint8)
        self.features = {"row": GRID.shape[0] - 2, "column": GRID.shape[1] - 2}
        self.relevant_features = list(self.features)

    def conflict(self, state: np.ndarray | State) -> str | None:
        is_open = GRID[1 + state[0], 1 + state[1]] == OPEN
        return None if is_open else "the agent would be in a wall or on the goal"

    def model(self) -> FactoredMDP:
        slip = self.settings.slip

        def outcomes(state: State, action: int) -> Iterator[Outcome]:
            if self.conflict(state):
                return
            for taken in range(self.n_actions):
                probability = slip / self.n_actions + (1 - slip) * (taken == action)
                row, column, arrived = walk(state[0], state[1], taken)
                landings = STARTS.tolist() if arrived else [(row, column)]
                for landing in landings:
                    yield probability / len(landings), tuple(landing), float(arrived), False

        return tabulate(self.features, self.n_actions, outcomes, STARTS)

    def picture(self, state: np.ndarray) -> np.ndarray:
        return draw_rooms(GRID == WALL, np.argwhere(GRID == GOAL)[0], state + 1)

    def text(self, state: np.ndarray) -> str:
        return as_text(np.array(list(SYMBOLS))[self.observe(state[None])[0]])


class FourRoomsEnv(WorldEnv):
    world_type = FourRooms


class FourRoomsVectorEnv(WorldVectorEnv):
    world_type = FourRooms

"""Catch: move the paddle under the falling ball, again and again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_integer
from vepm_envs.compilation import rule
from vepm_envs.env import WorldEnv
from vepm_envs.mdp import FactoredMDP
from vepm_envs.streams import below
from vepm_envs.tabulation import Outcome, State, tabulate
from vepm_envs.vector_env import WorldVectorEnv
from vepm_envs.world import World, as_text
from vepm_envs.worlds.sideways import move_sideways
lazy from vepm_envs.drawing.classics import draw_catch

BALL, PADDLE = range(2)
_LONGEST_SIDE = 128


class Settings(NamedTuple):
    rows: int
    columns: int


@rule
def fall(settings: Settings, state: State, action: int, new_column: int) -> tuple[State, float]:
    """One step, given the column that a ball in the bottom row would reappear in."""
    paddle, row, column = state
    paddle = move_sideways(paddle, action, settings.columns)
    if row == settings.rows - 1:
        return (paddle, 0, new_column), 0.0
    caught = row + 1 == settings.rows - 1 and column == paddle
    return (paddle, row + 1, column), 1.0 if caught else 0.0


@rule
def reset(settings: Settings, state: np.ndarray, stream: np.ndarray) -> None:
    state[0], state[1] = below(stream, settings.columns), 0
    state[2] = below(stream, settings.columns)


@rule
def step(
    settings: Settings, state: np.ndarray, action: int, stream: np.ndarray
) -> tuple[float, bool]:
    (state[0], state[1], state[2]), reward = fall(
        settings, (state[0], state[1], state[2]), action, below(stream, settings.columns)
    )
    return reward, False


@rule
def observe(settings: Settings, state: np.ndarray, observation: np.ndarray) -> None:
    paddle, row, column = state[0], state[1], state[2]
    cells = observation.flat
    for i in range(observation.size):
        cells[i] = 0
    observation[row, column, BALL] = observation[settings.rows - 1, paddle, PADDLE] = 1


class Catch(World):
    rules = (reset, step, observe)
    n_actions = 3
    settings: Settings

    def __init__(self, rows: int = 10, columns: int = 5) -> None:
        rows = check_integer("rows", rows, 2, _LONGEST_SIDE)
        columns = check_integer("columns", columns, 1, _LONGEST_SIDE)
        self.settings = Settings(rows, columns)
        self.observation_space = Box(0, 1, (rows, columns, 2), np.uint8)
        self.features = {"paddle_column": columns, "ball_row": rows, "ball_column": columns}
        self.relevant_features = list(self.features)

    def model(self) -> FactoredMDP:
        rows, columns = self.settings

        def outcomes(state: State, action: int) -> Iterator[Outcome]:
            new_columns = range(columns if state[1] == rows - 1 else 1)
            for new_column in new_columns:
                yield 1 / len(new_columns), *fall(self.settings, state, action, new_column), False

        starts = np.ndindex(columns, 1, columns)
        return tabulate(self.features, self.n_actions, outcomes, starts)

    def picture(self, state: np.ndarray) -> np.ndarray:
        return draw_catch(*self.settings, *state.tolist())

    def text(self, state: np.ndarray) -> str:
        return as_text(np.array(list(".o=@"))[self.observe(state[None])[0] @ (1, 2)])


class CatchEnv(WorldEnv):
    world_type = Catch


class CatchVectorEnv(WorldVectorEnv):
    world_type = Catch

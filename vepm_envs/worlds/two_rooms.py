"""Two Rooms, Dynamic Obstacles: walk to the goal in the top room while obstacles roam the other.

Coordinates and codes are Minigrid's. An obstacle or hazard is at the cell `x * size + y`.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
lazy from minigrid.core.grid import Grid

from vepm_envs.arguments import check_flag, check_integer, check_list
from vepm_envs.choices import check_choice
from vepm_envs.compilation import rule
from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.kernels import copy_into
from vepm_envs.mdp import FactoredMDP
from vepm_envs.streams import below
from vepm_envs.tabulation import Outcome, State, tabulate
from vepm_envs.vector_env import WorldVectorEnv
from vepm_envs.world import World, as_text
from vepm_envs.worlds.roaming import Board, collect, empty_board, place, roam

# Importing these from Minigrid would load pygame, which a vector env has no use for.
COLORS = ("red", "green", "blue", "purple", "yellow", "grey")
RED, GREEN, BLUE, PURPLE, YELLOW, GREY = range(6)
EMPTY, WALL, BALL, GOAL, AGENT = 1, 2, 6, 8, 10
OBSTACLE_TYPES = ("ball", "box")  # Minigrid's codes for them are BALL and BALL + 1.
TILE_PIXELS = 32
_LARGEST_SIZE = 256

TURN_LEFT, TURN_RIGHT, FORWARD = range(3)
EAST, SOUTH, WEST, NORTH = range(4)
AGENT_X, AGENT_Y, DIRECTION, GOAL_X, GOAL_Y, COLOR, TYPE, FIRST_OBSTACLE = range(8)


class Settings(NamedTuple):
    size: int
    n_obstacles: int
    goal_x: int
    goal_y: int
    random_start: bool
    random_goal: bool
    looks: np.ndarray  # (K, 2): the (colour, type) pairs that an episode draws from
    backdrop: np.ndarray  # (size, size, 3): the observation of the bare rooms
    board: Board


@rule
def move_agent(size: int, x: int, y: int, direction: int, action: int) -> tuple[int, int, int]:
    """Turn or walk. It is arithmetic because a processor cannot predict branches on actions."""
    stride, vertical = (action == FORWARD) * (1 - (direction & 2)), direction & 1
    return (
        min(max(x + stride * (1 - vertical), 1), size - 2),
        min(max(y + stride * vertical, 1), size // 2 - 1),
        (direction + (action == TURN_RIGHT) - (action == TURN_LEFT)) & 3,
    )


@rule
def top_rows(size: int) -> tuple[int, int]:
    return 1, size // 2


@rule
def bottom_rows(size: int) -> tuple[int, int]:
    return size // 2 + 1, size - 1


@rule
def random_cell(size: int, rows: tuple[int, int], stream: np.ndarray) -> tuple[int, int]:
    return 1 + below(stream, size - 2), rows[0] + below(stream, rows[1] - rows[0])


@rule
def scatter(
    settings: Settings, cells: np.ndarray, rows: tuple[int, int], stream: np.ndarray
) -> None:
    """Fill `cells` with distinct free cells of a room, uniformly."""
    missing = len(cells)
    while missing:
        x, y = random_cell(settings.size, rows, stream)
        if not settings.board.taken[x * settings.size + y]:
            place(settings.board, x * settings.size + y)
            missing -= 1
    collect(settings.board, cells)


@rule
def reserve_agent_and_goal(settings: Settings, state: np.ndarray, reserved: bool) -> None:
    settings.board.taken[state[AGENT_X] * settings.size + state[AGENT_Y]] = reserved
    settings.board.taken[state[GOAL_X] * settings.size + state[GOAL_Y]] = reserved


@rule
def obstacles_and_hazards(settings: Settings, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first_hazard = FIRST_OBSTACLE + settings.n_obstacles
    return state[FIRST_OBSTACLE:first_hazard], state[first_hazard:]


@rule
def reset(settings: Settings, state: np.ndarray, stream: np.ndarray) -> None:
    size = settings.size
    agent = goal = (0, 0)
    while agent == goal:
        agent, goal = (1, 1), (settings.goal_x, settings.goal_y)
        if settings.random_start:
            agent = random_cell(size, top_rows(size), stream)
        if settings.random_goal:
            goal = random_cell(size, top_rows(size), stream)
    state[AGENT_X], state[AGENT_Y] = agent
    state[GOAL_X], state[GOAL_Y] = goal
    state[DIRECTION] = below(stream, 4) if settings.random_start else EAST
    look = below(stream, len(settings.looks))
    state[COLOR], state[TYPE] = settings.looks[look, 0], settings.looks[look, 1]

    obstacles, hazards = obstacles_and_hazards(settings, state)
    scatter(settings, obstacles, bottom_rows(size), stream)
    reserve_agent_and_goal(settings, state, True)
    scatter(settings, hazards, top_rows(size), stream)
    reserve_agent_and_goal(settings, state, False)


@rule
def step(
    settings: Settings, state: np.ndarray, action: int, stream: np.ndarray
) -> tuple[float, bool]:
    size = settings.size
    obstacles, hazards = obstacles_and_hazards(settings, state)
    x, y, state[DIRECTION] = move_agent(
        size, state[AGENT_X], state[AGENT_Y], state[DIRECTION], action
    )
    crashed = False
    for i in range(len(hazards)):
        crashed |= hazards[i] == x * size + y
    if not crashed:
        state[AGENT_X], state[AGENT_Y] = x, y

    roam(settings.board, obstacles, size, stream)
    if len(hazards):
        reserve_agent_and_goal(settings, state, True)
        roam(settings.board, hazards, size, stream)
        reserve_agent_and_goal(settings, state, False)
    arrived = (x == state[GOAL_X]) & (y == state[GOAL_Y])
    return (1.0 if arrived else 0.0), arrived or crashed


@rule
def encode(observation: np.ndarray, cell: int, kind: int, color: int) -> None:
    codes: Any = observation.flat
    codes[np.uintp(3 * cell)], codes[np.uintp(3 * cell + 1)] = kind, color


@rule
def observe(settings: Settings, state: np.ndarray, observation: np.ndarray) -> None:
    size = settings.size
    copy_into(observation, settings.backdrop)
    obstacles, hazards = obstacles_and_hazards(settings, state)
    kind, color = BALL + state[TYPE], state[COLOR]
    for i in range(len(obstacles)):
        encode(observation, obstacles[i], kind, color)
    for i in range(len(hazards)):
        encode(observation, hazards[i], BALL, BLUE)
    encode(observation, state[GOAL_X] * size + state[GOAL_Y], GOAL, GREEN)
    encode(observation, state[AGENT_X] * size + state[AGENT_Y], AGENT, RED)
    observation[state[AGENT_X], state[AGENT_Y], 2] = state[DIRECTION]


class TwoRooms(World):
    rules = (reset, step, observe)
    n_actions = 3
    settings: Settings

    def __init__(
        self,
        size: int = 8,
        n_obstacles: int | None = None,
        colors: Sequence[str] = ("blue",),
        obstacle_types: Sequence[str] = ("ball",),
        random_start: bool = False,
        random_goal: bool = False,
        n_hazards: int = 0,
        goal: Sequence[int] | None = None,
    ) -> None:
        size = check_integer("size", size, 5, _LARGEST_SIZE)
        random_start = check_flag("random_start", random_start)
        random_goal = check_flag("random_goal", random_goal)
        top_room, bottom_room = (
            [(x, y) for x in range(1, size - 1) for y in range(*rows)]
            for rows in (top_rows(size), bottom_rows(size))
        )
        if n_obstacles is None:
            n_obstacles = len(bottom_room) // 3
        n_obstacles = check_integer("n_obstacles", n_obstacles, 0, len(bottom_room))
        self.n_hazards = check_integer("n_hazards", n_hazards, 0, len(top_room) - 2)
        looks = [
            (color, kind)
            for color in _codes("colors", "color", colors, COLORS)
            for kind in _codes("obstacle_types", "obstacle type", obstacle_types, OBSTACLE_TYPES)
        ]
        backdrop = np.full((size, size, 3), (WALL, GREY, 0), np.uint8)
        backdrop[*np.transpose(top_room + bottom_room)] = (EMPTY, 0, 0)
        self.settings = Settings(
            size,
            n_obstacles,
            *_fixed_goal(goal, size, random_start, random_goal),
            random_start,
            random_goal,
            np.array(looks, np.int64),
            backdrop,
            empty_board(backdrop[..., 0] == WALL),
        )
        self.observation_space = Box(
            np.full_like(backdrop, (EMPTY, 0, 0)),
            np.full_like(backdrop, (AGENT, GREY, NORTH)),
            dtype=np.uint8,
        )
        self._task_features = {
            "agent_x": size - 1,
            "agent_y": size // 2,
            "agent_direction": 4,
            "goal_x": size - 1,
            "goal_y": size // 2,
        }
        hazards = {f"hazard_{i}": size * size for i in range(n_hazards)}
        self.features = {
            **self._task_features,
            "obstacle_color": len(COLORS),
            "obstacle_type": len(OBSTACLE_TYPES),
            **{f"obstacle_{i}": size * size for i in range(n_obstacles)},
            **hazards,
        }
        self.relevant_features = [*self._task_features, *hazards]

    def is_success(self, reward: Any, terminated: Any) -> Any:
        return reward > 0

    @functools.cached_property
    def optimal_steps(self) -> float | None:
        if self.n_hazards:
            return None
        agent_xs, agent_ys, directions, goal_xs, goal_ys = self._start_ranges()
        # Only the offset to the goal matters, so count the starts that have each offset.
        dxs, x_counts = np.unique(np.subtract.outer(goal_xs, agent_xs), return_counts=True)
        dys, y_counts = np.unique(np.subtract.outer(goal_ys, agent_ys), return_counts=True)
        dx, dy, direction = np.meshgrid(dxs, dys, directions, indexing="ij")
        counts = np.outer(x_counts, y_counts)[..., None] * ((dx != 0) | (dy != 0))
        needed = np.stack([dx > 0, dy > 0, dx < 0, dy < 0], axis=-1)
        turns = np.array([0, 1, 2, 1])[(np.arange(4) - direction[..., None]) % 4]
        # Face the nearest direction that is needed, and turn once more if two are.
        turns = turns.min(axis=-1, where=needed, initial=2) + needed.sum(axis=-1) - 1
        return float(np.average(abs(dx) + abs(dy) + turns, weights=counts))

    def conflict(self, state: np.ndarray) -> str | None:
        agent, goal = tuple(state[[AGENT_X, AGENT_Y]]), tuple(state[[GOAL_X, GOAL_Y]])
        if 0 in agent or 0 in goal:
            return f"the {'agent' if 0 in agent else 'goal'} would be in a wall"
        size = self.settings.size
        for cells, kind, room, (first_row, end_row) in zip(
            obstacles_and_hazards(self.settings, state),
            ("obstacles", "hazards"),
            ("bottom", "top"),
            (bottom_rows(size), top_rows(size)),
            strict=True,
        ):
            x, y = np.divmod(cells, size)
            is_inside = (x > 0) & (x < size - 1) & (y >= first_row) & (y < end_row)
            if not is_inside.all() or any(i * size + j in cells for i, j in (agent, goal)):
                return f"{kind} must be on free cells of the {room} room"
            if (np.diff(cells) <= 0).any():
                return f"{kind} must be on distinct cells, in increasing order"
        return None

    def start_conflict(self, state: np.ndarray) -> str | None:
        if (state[AGENT_X], state[AGENT_Y]) == (state[GOAL_X], state[GOAL_Y]):
            return "the agent would be on the goal"
        return self.conflict(state)

    def model(self) -> FactoredMDP:
        """The agent and the goal. Nothing in the bottom room affects them."""
        if self.n_hazards:
            raise NoExactModelError(
                "Two Rooms has no exact model with hazards; n_hazards=0 gives that of the bare room"
            )

        def outcomes(state: State, action: int) -> Iterator[Outcome]:
            (x, y, direction), goal = state[:GOAL_X], state[GOAL_X:]
            if 0 not in (x, y, *goal) and (x, y) != goal:
                agent = move_agent(self.settings.size, x, y, direction, action)
                arrived = agent[:DIRECTION] == goal
                yield 1.0, agent + goal, float(arrived), arrived

        starts = (
            start
            for start in itertools.product(*self._start_ranges())
            if start[:DIRECTION] != start[GOAL_X:]
        )
        return tabulate(self._task_features, self.n_actions, outcomes, starts)

    def minigrid(self, state: np.ndarray) -> Grid:
        """Minigrid's objects for everything but the agent."""
        codes = self.observe(state[None])[0]
        codes[state[AGENT_X], state[AGENT_Y]] = EMPTY, 0, 0
        codes[state[GOAL_X], state[GOAL_Y]] = GOAL, GREEN, 0
        return Grid.decode(codes)[0]

    def picture(self, state: np.ndarray) -> np.ndarray:
        x, y, direction = state[:GOAL_X].tolist()
        return self.minigrid(state).render(TILE_PIXELS, (x, y), direction)

    def text(self, state: np.ndarray) -> str:
        kinds = self.observe(state[None])[0, ..., 0].T
        symbols = {EMPTY: ".", WALL: "#", BALL: "o", BALL + 1: "x", GOAL: "G"}
        symbols[AGENT] = ">v<^"[state[DIRECTION]]
        return as_text(np.vectorize(symbols.get)(kinds))

    def _start_ranges(self) -> tuple[Sequence[int], ...]:
        """The equally likely values of each agent and goal feature, unless the two would meet."""
        settings = self.settings
        room = range(1, settings.size - 1), range(*top_rows(settings.size))
        agent = (*room, range(4)) if settings.random_start else ([1], [1], [EAST])
        goal = room if settings.random_goal else ([settings.goal_x], [settings.goal_y])
        return *agent, *goal


class TwoRoomsVectorEnv(WorldVectorEnv):
    world_type = TwoRooms


def _codes(argument: str, kind: str, names: Sequence[str], known: Sequence[str]) -> list[int]:
    for name in check_list(argument, names):
        check_choice(kind, name, known)
    return [known.index(name) for name in names]


def _fixed_goal(
    goal: Sequence[int] | None, size: int, random_start: bool, random_goal: bool
) -> tuple[int, int]:
    if goal is None:
        return size - 2, size // 2 - 1
    if random_goal:
        raise InputError("goal fixes the goal, so it cannot go with random_goal=True")
    if len(check_list("goal", goal)) != 2:
        raise InputError(f"goal must be a pair (x, y), not {goal!r}")
    x = check_integer("goal's x", goal[0], 1, size - 2)
    y = check_integer("goal's y", goal[1], 1, size // 2 - 1)
    if (x, y) == (1, 1) and not random_start:
        raise InputError("goal must not be (1, 1), where the agent starts")
    return x, y

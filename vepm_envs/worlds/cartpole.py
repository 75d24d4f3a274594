"""CartPole with Gymnasium's physics, a third action that does nothing, and reward cos(angle)."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_number
from vepm_envs.choices import check_choice
from vepm_envs.compilation import rule
from vepm_envs.env import WorldEnv
from vepm_envs.streams import uniform
from vepm_envs.vector_env import WorldVectorEnv
from vepm_envs.world import World
lazy from vepm_envs.drawing.classics import draw_cart

GRAVITY = 9.8
POLE_MASS, TOTAL_MASS = 0.1, 1.1
HALF_LENGTH = 0.5
FORCES = np.array([-10.0, 10.0, 0.0])
TIME_STEP = 0.02
X_LIMIT, ANGLE_LIMIT = 2.4, math.radians(12)

# The state keeps the angle's sine and cosine, which a step would otherwise compute twice.
X, X_VELOCITY, ANGLE, ANGULAR_VELOCITY, SINE, COSINE = range(6)
_LARGEST_PINS = {"x": X_LIMIT, "x_velocity": 5.0, "angle": ANGLE_LIMIT, "angular_velocity": 5.0}
# From any start the episode fails well before either velocity reaches its bound.
_LARGEST_OBSERVATION = np.array([2 * X_LIMIT, 20, 10, 1, 1], np.float32)


@rule
def set_angle(state: np.ndarray, angle: float) -> None:
    state[ANGLE], state[SINE], state[COSINE] = angle, math.sin(angle), math.cos(angle)


@rule
def reset(settings: tuple, state: np.ndarray, stream: np.ndarray) -> None:
    for variable in (X, X_VELOCITY, ANGLE, ANGULAR_VELOCITY):
        state[variable] = 0.1 * uniform(stream) - 0.05
    set_angle(state, state[ANGLE])


@rule
def step(settings: tuple, state: np.ndarray, action: int, stream: np.ndarray) -> tuple[float, bool]:
    sine, cosine, spin = state[SINE], state[COSINE], state[ANGULAR_VELOCITY]
    share = POLE_MASS / TOTAL_MASS
    push = FORCES[action] * (1 / TOTAL_MASS) + share * HALF_LENGTH * spin**2 * sine
    angular = (GRAVITY * sine - cosine * push) / (HALF_LENGTH * (4 / 3 - share * cosine**2))
    state[X] += TIME_STEP * state[X_VELOCITY]
    state[X_VELOCITY] += TIME_STEP * (push - share * HALF_LENGTH * angular * cosine)
    set_angle(state, state[ANGLE] + TIME_STEP * spin)
    state[ANGULAR_VELOCITY] += TIME_STEP * angular
    return state[COSINE], abs(state[X]) > X_LIMIT or abs(state[ANGLE]) > ANGLE_LIMIT


@rule
def observe(settings: tuple, state: np.ndarray, observation: np.ndarray) -> None:
    for i, variable in enumerate((X, X_VELOCITY, ANGULAR_VELOCITY, SINE, COSINE)):
        observation[i] = state[variable]


class CartPole(World):
    rules = (reset, step, observe)
    n_actions = len(FORCES)
    render_modes = ("rgb_array", "human")
    render_fps = round(1 / TIME_STEP)

    def __init__(self) -> None:
        self.settings = ()
        self.observation_space = Box(-_LARGEST_OBSERVATION, _LARGEST_OBSERVATION)
        self.features = {}
        self.relevant_features = list(_LARGEST_PINS)

    def blank_states(self, count: int) -> np.ndarray:
        return np.zeros((count, COSINE + 1))

    def is_success(self, reward: Any, terminated: Any) -> Any:
        return terminated ^ True

    def conflict(self, state: np.ndarray) -> str | None:
        if not np.isfinite(state).all():
            return "it is not finite"
        if abs(state[SINE:] - (math.sin(state[ANGLE]), math.cos(state[ANGLE]))).max() > 1e-6:
            return "it must end with the sine and the cosine of its angle"
        return None

    def pin(self, state: np.ndarray, name: str, value: Any) -> None:
        check_choice("feature", name, _LARGEST_PINS)
        largest = _LARGEST_PINS[name]
        state[list(_LARGEST_PINS).index(name)] = check_number(name, value, -largest, largest)
        set_angle(state, state[ANGLE])

    def picture(self, state: np.ndarray) -> np.ndarray:
        return draw_cart(state[X], state[ANGLE], X_LIMIT, 2 * HALF_LENGTH)


class CartPoleEnv(WorldEnv):
    world_type = CartPole


class CartPoleVectorEnv(WorldVectorEnv):
    world_type = CartPole

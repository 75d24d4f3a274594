"""What a world must define. The single env and the vector env are derived from it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_integer, parameters_of
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.kernels import Kernels
lazy from vepm_envs.mdp import FactoredMDP

_MOST_REDRAWS = 5_000


class World:
    """The rules of a world with its keyword arguments applied. It holds no episode.

    A state is a flat array; in a finite world it is the values of `features`, in order. `rules`
    holds three functions, each marked with `vepm_envs.compilation.rule`:

        reset(settings, state, stream)           draws a start state into `state`
        step(settings, state, action, stream)    advances `state`; returns (reward, terminated)
        observe(settings, state, observation)    fills all of `observation`
    """

    rules: ClassVar[tuple[Callable, Callable, Callable]]
    n_actions: ClassVar[int]
    render_modes: ClassVar[tuple[str, ...]] = ("rgb_array", "human", "ansi")
    render_fps: ClassVar[int] = 6
    feature_presets: ClassVar[Mapping[str, list[str]]] = {}

    settings: tuple
    observation_space: Box
    features: dict[str, int]
    relevant_features: list[str]

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        for name in arguments:
            check_choice(f"{cls.__name__} argument", name, parameters_of(cls))
        return cls(**arguments)

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(*self.rules)

    @property
    def optimal_steps(self) -> float | None:
        """The mean length of the shortest path to the goal, where it is known exactly."""
        return None

    def blank_states(self, count: int) -> np.ndarray:
        """Room for `count` states, shape (count, state size)."""
        return np.zeros((count, len(self.features)), np.int64)

    def is_success(self, reward: Any, terminated: Any) -> Any:
        """Whether an episode that ends on this step succeeded, elementwise; None without a goal."""
        return None

    def conflict(self, state: np.ndarray) -> str | None:
        """Why the rules cannot run from `state`, whose features are each in range, if so."""
        return None

    def start_conflict(self, state: np.ndarray) -> str | None:
        """Why an episode cannot start in `state`, if so."""
        return self.conflict(state)

    def model(self) -> FactoredMDP:
        why = "defines no `model`" if self.features else "has continuous states"
        raise NoExactModelError(f"{type(self).__name__} {why}, so it has no exact model")

    def picture(self, state: np.ndarray) -> np.ndarray:
        """An RGB picture of `state`, shape (height, width, 3)."""
        raise NotImplementedError

    def text(self, state: np.ndarray) -> str:
        raise NotImplementedError

    def observe(self, states: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """Observations of `states`, shape (N, state size); zeros outside the mask `where`."""
        space = self.observation_space
        observations = np.zeros((len(states), *space.shape), space.dtype)
        where = np.ones(len(states), bool) if where is None else where
        self.kernels.observe_where(self.settings, where, np.ascontiguousarray(states), observations)
        return observations

    def start(self, states: np.ndarray, streams: np.ndarray, options: Mapping | None) -> None:
        """Draw start states into `states`, with the features that reset's `options` pin."""
        pins = None if options is None else _pins(options)
        reset_one = self.kernels.reset_one
        for i in range(len(states)):
            if pins:
                states[i] = self._pinned_start(streams[i], pins)
            else:
                reset_one(self.settings, states[i], streams[i])

    def pin(self, state: np.ndarray, name: str, value: Any) -> None:
        """Set one feature of `state`."""
        check_choice("feature", name, self.features)
        column = list(self.features).index(name)
        state[column] = check_integer(name, value, 0, self.features[name] - 1)

    def check_states(self, states: np.ndarray) -> None:
        """Refuse states from outside, shape (N, state size): kernels do not check their indices."""
        for column, (name, size) in enumerate(self.features.items()):
            for extreme in states[:, column].min(), states[:, column].max():
                check_integer(name, int(extreme), 0, size - 1)
        for state in states:
            if conflict := self.conflict(state):
                raise InputError(f"the state {state.tolist()} is impossible: {conflict}")

    def discrete_features(self) -> dict[str, int]:
        if not self.features:
            raise InputError(f"{type(self).__name__} is continuous: it has no discrete features")
        return dict(self.features)

    def _pinned_start(self, stream: np.ndarray, pins: Mapping[str, Any]) -> np.ndarray:
        """Redraw the other features until they fit the pinned ones."""
        state = self.blank_states(1)[0]
        for _ in range(_MOST_REDRAWS):
            self.kernels.reset_one(self.settings, state, stream)
            for name, value in pins.items():
                self.pin(state, name, value)
            if (conflict := self.start_conflict(state)) is None:
                return state
        raise InputError(f"cannot start with the features {dict(pins)}: {conflict}")


def as_text(symbols: np.ndarray) -> str:
    """The lines of a (rows, columns) array of characters."""
    return "".join("".join(row) + "\n" for row in symbols)


def frozen_copy(array: np.ndarray) -> np.ndarray:
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def _pins(options: Mapping) -> Mapping[str, Any]:
    if not isinstance(options, Mapping):
        raise InputError(f"reset's options must be a dict, not {options!r}")
    for name in options:
        check_choice("reset option", name, ["features"])
    if not isinstance(pins := options.get("features", {}), Mapping):
        raise InputError(f"the reset option features must map names to values, not be {pins!r}")
    return pins


class WorldView:
    """What the single env and the vector env both tell about their world."""

    world_type: ClassVar[type[World]]
    world: World
    metadata: dict[str, Any]
    render_mode: str | None

    def _open_world(self, arguments: Mapping[str, Any], render_mode: str | None) -> None:
        self._arguments = dict(arguments)
        self.world = self.world_with({})
        modes = list(self.world.render_modes)
        if render_mode is not None:
            check_choice("render_mode", render_mode, modes)
        self.render_mode = render_mode
        self.metadata = {"render_modes": modes, "render_fps": self.world.render_fps}

    def world_with(self, changes: Mapping[str, Any]) -> World:
        """The world of the arguments that this env was made with, with some of them changed."""
        return self.world_type.from_arguments({**self._arguments, **changes})

    def own_features(self) -> dict[str, int]:
        return self.world.discrete_features()

    @property
    def relevant_features(self) -> list[str]:
        """The features that reward and termination depend on: the answer, for scoring only."""
        return list(self.world.relevant_features)

    @property
    def feature_presets(self) -> dict[str, list[str]]:
        return {name: list(preset) for name, preset in self.world.feature_presets.items()}

    @property
    def optimal_steps(self) -> float | None:
        """The mean length of the shortest path to the goal, or None where it is not known."""
        return self.world.optimal_steps

    def model(self) -> FactoredMDP:
        """The exact model of the bare world."""
        kind = type(self.world)
        author = next(parent for parent in kind.__mro__ if "model" in vars(parent))
        if getattr(author, "rules", kind.rules)[:2] != kind.rules[:2]:
            raise NoExactModelError(
                f"{kind.__name__} has rules of its own, but the model of {author.__name__}"
            )
        return self.world.model()

    own_model = model

    def live(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        """The state and the random stream of one env, which together decide its next step."""
        raise NotImplementedError

    def change_world(self, world: World) -> None:
        """Swap in a world with the same observation space. A reset must follow."""
        raise NotImplementedError

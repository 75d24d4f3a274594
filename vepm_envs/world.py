"""What a world must define. The single env and the vector env are derived from it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Box

from vepm_envs.arguments import check_integer
from vepm_envs.choices import check_choice
from vepm_envs.kernels import Kernels, compile_rules

if TYPE_CHECKING:
    from vepm_envs.mdp import FactoredMDP

_MOST_REDRAWS = 10_000


class World(ABC):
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
            check_choice(f"{cls.__name__} argument", name, inspect.signature(cls).parameters)
        return cls(**arguments)

    @property
    def kernels(self) -> Kernels:
        return compile_rules(*self.rules)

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

    def model(self) -> "FactoredMDP":
        raise ValueError(f"{type(self).__name__} has continuous states, so it has no exact model")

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
        self.kernels.observe_where(self.settings, where, states, observations)
        return observations

    def start(self, states: np.ndarray, streams: np.ndarray, options: Mapping | None) -> None:
        """Draw start states into `states`, with the features that reset's `options` pin."""
        pins = self._pins(options or {})
        reset_one = self.kernels.reset_one
        for state, stream in zip(states, streams, strict=True):
            if pins:
                state[:] = self._pinned_start(stream, pins)
            else:
                reset_one(self.settings, state, stream)

    def _pins(self, options: Mapping) -> dict[str, int]:
        for name in options:
            check_choice("reset option", name, ["features"])
        pins = options.get("features", {})
        if not isinstance(pins, Mapping):
            raise ValueError(f"the reset option features must map names to values, not {pins!r}")
        for name, value in pins.items():
            check_choice("feature", name, self.features)
            check_integer(name, value, 0, self.features[name] - 1)
        return dict(pins)

    def _pinned_start(self, stream: np.ndarray, pins: dict[str, int]) -> np.ndarray:
        """Redraw the other features until they fit the pinned ones."""
        state = self.blank_states(1)[0]
        columns = [list(self.features).index(name) for name in pins]
        for _ in range(_MOST_REDRAWS):
            self.kernels.reset_one(self.settings, state, stream)
            state[columns] = list(pins.values())
            if (conflict := self.start_conflict(state)) is None:
                return state
        raise ValueError(f"cannot start with the features {pins}: {conflict}")


class WorldView:
    """What the single env and the vector env both tell about their world."""

    world_type: ClassVar[type[World]]
    world: World
    metadata: dict[str, Any]
    render_mode: str | None

    def _open_world(self, arguments: Mapping[str, Any], render_mode: str | None) -> None:
        self.world = self.world_type.from_arguments(arguments)
        modes = list(self.world.render_modes)
        if render_mode is not None:
            check_choice("render_mode", render_mode, modes)
        self.render_mode = render_mode
        self.metadata = {"render_modes": modes, "render_fps": self.world.render_fps}

    @property
    def features(self) -> dict[str, int]:
        """The name of each feature and its number of values, in order."""
        return dict(self.world.features)

    @property
    def relevant_features(self) -> list[str]:
        """The features that reward and termination depend on. It is the answer: for scoring only."""
        return list(self.world.relevant_features)

    @property
    def feature_presets(self) -> dict[str, list[str]]:
        return {name: list(preset) for name, preset in self.world.feature_presets.items()}

    @property
    def optimal_steps(self) -> float | None:
        """The mean length of the shortest path to the goal, or None where it is not known."""
        return self.world.optimal_steps

    def model(self) -> "FactoredMDP":
        """The exact model of the bare world."""
        return self.world.model()

"""Reading feature values from an env, as a vector or as one index."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from vepm_envs import introspection
from vepm_envs.arguments import check_list
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv
from vepm_envs.world import WorldView

FeatureChoice = str | Sequence[str] | None


class FeatureSelection:
    """Chosen features of an env as a MultiDiscrete observation.

    They are read from the observation if that is discrete, and otherwise from the world's state.
    """

    space: Any

    def __init__(self, env: AnyEnv, choice: FeatureChoice) -> None:
        available = introspection.features(env)
        self.features = {name: available[name] for name in _names(env, choice, available)}
        self.space = MultiDiscrete(list(self.features.values()))
        columns = {name: column for column, name in enumerate(available)}
        self._columns = np.array([columns[name] for name in self.features])
        self._sizes = tuple(available.values())
        source = introspection.observation_space_of_one(env)
        self._is_index = isinstance(source, Discrete)
        self.reads_state = not isinstance(source, Discrete | MultiDiscrete)
        if self.reads_state and not isinstance(env.unwrapped, WorldView):
            raise InputError(
                f"the state inside {env} is out of reach: use the native vector env, or wrap "
                "each single env"
            )
        start = getattr(source, "start", 0)
        self._start = np.ravel(start) if np.any(start) else None

    def __call__(self, source: np.ndarray) -> np.ndarray:
        """The (N, chosen features) values in a batch of states or of discrete observations."""
        if not self.reads_state:
            source = source.reshape(len(source), -1).astype(np.int64, copy=False)
            source = source if self._start is None else source - self._start
            if self._is_index:
                source = np.stack(np.unravel_index(source[:, 0], self._sizes), axis=1)
        return source.take(self._columns, 1)


class StateIndex(FeatureSelection):
    """The row-major index over chosen features, as a Discrete observation."""

    def __init__(self, env: AnyEnv, choice: FeatureChoice) -> None:
        super().__init__(env, choice)
        sizes = list(self.features.values())
        if math.prod(sizes) > np.iinfo(np.int64).max:
            raise InputError(
                f"these {len(sizes)} features have too many states for a 64-bit index; "
                "choose fewer with features=[...]"
            )
        self.space = Discrete(math.prod(sizes))
        self._strides = np.array([math.prod(sizes[i + 1 :]) for i in range(len(sizes))])

    def __call__(self, source: np.ndarray) -> np.ndarray:
        return super().__call__(source).dot(self._strides)


def _names(env: AnyEnv, choice: FeatureChoice, available: dict[str, int]) -> list[str]:
    if choice is None:
        return list(available)
    if isinstance(choice, str):
        presets = getattr(introspection.layers(env)[-1], "feature_presets", {})
        check_choice("feature or preset", choice, [*presets, *available])
        choice = presets.get(choice, [choice])
    names = check_list("features", choice)
    for name in names:
        check_choice("feature", name, available)
        if names.count(name) > 1:
            raise InputError(f"features lists {name!r} more than once")
    return names

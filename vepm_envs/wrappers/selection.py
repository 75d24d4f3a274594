"""Reading feature values from an env, as a vector or as one index."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from vepm_envs import introspection
from vepm_envs.arguments import check_list
from vepm_envs.choices import check_choice
from vepm_envs.entries import Layout, entry_bounds, entry_spaces, observed_names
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

    def __call__(self, source: Any) -> np.ndarray:
        """The (N, chosen features) values in one state or discrete observation, or in a batch."""
        if self.reads_state:
            source = source if source.ndim == 2 else source[None]
        else:
            width = 1 if self._is_index else len(self._sizes)
            source = np.asarray(source).reshape(-1, width).astype(np.int64, copy=False)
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

    def __call__(self, source: Any) -> np.ndarray:
        return super().__call__(source).dot(self._strides)


class EntrySelection:
    """Chosen entries of any observation. `features` has the place of each in the flattened one."""

    reads_state = False

    def __init__(self, space: Any, features: dict[str, int]) -> None:
        self.features, self._layout = features, Layout.of(space)
        self._columns = columns = np.array(list(features.values()))
        low, high = (bound[columns] for bound in entry_bounds(space))
        every = entry_spaces(space)
        homes = [every[column] for column in columns]
        self.space: Any
        if any(isinstance(home, Box) for home in homes):
            dtypes = {home.dtype for home in homes}
            mixed = np.float64 if np.dtype(np.float64) in dtypes else np.float32
            dtype: Any = dtypes.pop() if len(dtypes) == 1 else mixed
            self.space, self._start = Box(low.astype(dtype), high.astype(dtype), dtype=dtype), None
        else:  # from 0, since many libraries ignore a space's start
            self.space, self._start = MultiDiscrete(high - low + 1), low.astype(np.int64)

    def __call__(self, source: Any) -> np.ndarray:
        """The (N, chosen entries) values in one observation or in a batch."""
        values = self._layout.flatten(source)[0].take(self._columns, 1)
        values = values.astype(self.space.dtype, copy=False)
        return values if self._start is None else values - self._start


def selection_of(env: AnyEnv, features: Sequence[str], among: Sequence[str] | None) -> Any:
    """Finds `features` among the env's entries, else its world's features, else by position."""
    features = check_list("features", features, allow_empty=True)
    if not features:
        raise InputError("no feature was kept, so the env would have nothing to observe")
    space = introspection.observation_space_of_one(env)
    names = observed_names(env)
    # The feature_3 of an observation of another size is no cell of this grid.
    is_other = among is not None and len(among) != len(names) and len(space.shape or ()) > 1
    places = _places(Layout.of(space), [] if is_other else names)
    if unknown := [name for name in features if name not in places]:
        with contextlib.suppress(InputError):
            return FeatureSelection(env, features)
        if among is None:
            check_choice("feature", unknown[0], names)
        elif len(names := list(among)) != (size := Layout.of(space).size):
            raise InputError(
                f"the env has no feature {unknown[0]!r}, and its {size} cannot be matched by "
                f"position with the {len(names)} that were searched"
            )
        places = {name: [column] for column, name in enumerate(names)}
        for name in unknown:
            check_choice("feature", name, names)
    return EntrySelection(space, {names[i]: i for name in features for i in places[name]})


def _places(layout: Layout, names: list[str]) -> dict[str, list[int]]:
    """The entries that each name stands for. The start of an index stands for all under it."""
    places: dict[str, list[int]] = {}
    entries = ((part.key, index) for part in layout.parts for index in np.ndindex(part.shape))
    for column, (key, index) in enumerate(entries):
        starts = (f"{key}{list(index[:depth])}" for depth in range(1, len(index) + 1))
        for name in (key or "[]", *starts):
            places.setdefault(name, []).append(column)
    return places | {name: [column] for column, name in enumerate(names)}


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

"""From observations or a table, as the user has them, to one row of numbers each."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from vepm_agents.data.features import Feature
from vepm_agents.storage.archive import Tree
from vepm_envs.choices import check_choice
from vepm_envs.entries import Layout, Part
lazy from vepm_agents.data.columns import numbers_by_label


class Coder:
    """Gives (B, F) floats: continuous features as they are, and categorical ones as indices into
    their labels. A missing value, or a label that it does not know, is NaN.

    It takes an env's observations, arrays, and tables, whose columns are matched by name. In an
    array of numbers, a feature with text labels must be an index already.

    Attributes:
        features: The F features that it gives.
        all_features: Those that an observation has, which are more after `select`.
    """

    def __init__(
        self, features: Sequence[Feature], layout: Layout, columns: Sequence[int] | None = None
    ) -> None:
        self.all_features, self.layout, self._columns = list(features), layout, columns
        self.features = self.all_features if columns is None else [features[i] for i in columns]

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def select(self, names: Iterable[str]) -> Self:
        """A coder that takes the same observations, and gives only these features."""
        places = {feature.name: i for i, feature in enumerate(self.all_features)}
        names = list(names)
        for name in set(names) - places.keys():
            check_choice("feature", name, places)
        return type(self)(self.all_features, self.layout, [places[name] for name in names])

    def __call__(self, obs: Any) -> np.ndarray:
        return self.batch(obs)[0]

    def batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        """(B, F), and whether `obs` was a batch."""
        if hasattr(obs, "iloc") and list(obs.keys()) == list(range(self.layout.size)):
            obs = obs if "0" in self.names else obs.to_numpy()  # a table with no labels
        is_row = isinstance(obs, Mapping) and self.layout.is_array
        if is_row or hasattr(obs, "iloc"):
            numbers, batched = numbers_by_label(obs, self.features)
            return self._code(numbers), batched
        if isinstance(obs, list | tuple) and not all(f.ordered for f in self.all_features):
            obs = np.array(obs, object)  # numpy would turn the numbers beside text into text
        numbers, batched = self.layout.flatten(obs)
        numbers = numbers if self._columns is None else numbers[:, self._columns]
        if numbers.dtype.kind not in "biuf":
            table = dict(zip(self.names, numbers.T, strict=True))
            numbers, _ = numbers_by_label(table, self.features)
        return self._code(numbers), batched

    def state(self) -> Tree:
        return {"features": self.all_features, "parts": self.layout.parts, "columns": self._columns}

    @classmethod
    def from_state(cls, state: Tree) -> Self:
        features = [
            Feature(name, None if labels is None else tuple(labels), whole)
            for name, labels, whole in state["features"]
        ]
        parts = tuple(Part(tuple(path), tuple(shape)) for path, shape in state["parts"])
        return cls(features, Layout(parts), state["columns"])

    def _code(self, numbers: np.ndarray) -> np.ndarray:
        ranged, starts, sizes, scattered = self._categories
        all_coded = len(ranged) + len(scattered) == len(self.features)
        fits = np.can_cast(numbers.dtype, np.float32) or (all_coded and not starts.any())
        dtype = np.float32 if fits else np.float64
        if not (len(ranged) or scattered):
            return numbers.astype(dtype, copy=False)
        values = numbers.astype(dtype)
        columns: Any = slice(None) if len(ranged) == len(self.features) else ranged
        codes: Any = values[:, columns]
        if starts.any():
            codes -= starts.astype(dtype)
        is_unknown = (codes < 0) | (codes >= sizes)
        if numbers.dtype.kind == "f":
            is_unknown |= codes != np.rint(codes)
        if is_unknown.any():
            codes[is_unknown] = np.nan
        values[:, columns] = codes
        for column, labels in scattered.items():
            found = np.searchsorted(labels, numbers[:, column]).clip(max=len(labels) - 1)
            values[:, column] = np.where(labels[found] == numbers[:, column], found, np.nan)
        return values

    @functools.cached_property
    def _categories(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, np.ndarray]]:
        """Labels that count up by one need only a subtraction; the rest are looked up."""
        ranges, scattered = [], {}
        for column, feature in enumerate(self.features):
            if not (labels := feature.labels):
                continue
            if not feature.ordered:
                ranges.append((column, 0, len(labels)))
            elif isinstance(labels[0], int) and labels[-1] - labels[0] + 1 == len(labels):
                ranges.append((column, labels[0], len(labels)))
            else:
                scattered[column] = np.array(labels)
        ranged, starts, sizes = np.array(ranges, np.int64).reshape(-1, 3).T
        return ranged, starts, sizes.astype(np.float32), scattered

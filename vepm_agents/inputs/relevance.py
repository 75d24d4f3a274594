"""What an agent's encoder keeps, for people to read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Image, Logger

from vepm_envs.errors import InputError
from vepm_envs.introspection import observation_space_of_one
from vepm_envs.wrappers import keep_features

_MOST_CURVES = 64
_PIXELS_PER_CELL = 8


class Relevance:
    """How strongly each input acts on the latent: 1 for the strongest, and exactly 0 if dropped.

    An input is a cell of a grid, a patch of a picture, or an entry of any other observation.

    Attributes:
        maps: The strengths in the inputs' own shape, for each key of a Dict observation. Any other
            observation has the one key "".
        strengths: The same by name, such as `hawk_position`, `[3]` or `image[2, 5]`.
        doubts: Why the agent may not have learnt its task, in which case what it keeps says little.
    """

    def __init__(
        self,
        maps: dict[str, np.ndarray],
        names: Sequence[str] | None = None,
        *,
        extracted: bool = False,
        doubts: Sequence[str] = (),
    ) -> None:
        self.doubts = list(doubts)
        self._extracted = extracted  # the inputs are a network's outputs, and not the env's entries
        strongest = max(sizes.max() for sizes in maps.values()) or 1.0
        self.maps = {key: sizes / strongest for key, sizes in maps.items()}
        names = names or [
            key if key and sizes.size == 1 else f"{key}{list(index)}"
            for key, sizes in maps.items()
            for index in np.ndindex(sizes.shape)
        ]
        flat = np.concatenate([sizes.ravel() for sizes in self.maps.values()])
        self.strengths: dict[str, float] = dict(zip(names, flat.tolist(), strict=True))

    @property
    def features(self) -> list[str]:
        """The names of the inputs that are kept."""
        return [name for name, strength in self.strengths.items() if strength > 0]

    @property
    def map(self) -> np.ndarray:
        """The strengths, indexed as the observation is but for a grid's channels."""
        if "" not in self.maps:
            raise InputError(f"a Dict observation has `maps`, one for each of {list(self.maps)}")
        return self.maps[""]

    @property
    def grids(self) -> dict[str, np.ndarray]:
        """Those of `maps` that have two axes."""
        return {key: sizes for key, sizes in self.maps.items() if sizes.ndim == 2}

    @property
    def entries(self) -> dict[str, float]:
        """Those of `strengths` that are in no grid."""
        in_grid = np.concatenate([np.full(m.size, m.ndim == 2) for m in self.maps.values()])
        return dict(
            item for item, skip in zip(self.strengths.items(), in_grid, strict=True) if not skip
        )

    def wrap(self, env: Any) -> Any:
        """An env, a vector env or an id, made to observe only the inputs that are kept."""
        if self._extracted:
            raise InputError(
                "the inputs are patches of a picture or the outputs of a features extractor, so "
                "they name no entries of the env's observation"
            )
        wrapped = keep_features(env, self.features, among=list(self.strengths))
        space: Any = observation_space_of_one(wrapped.env)
        for key, grid in self.grids.items():
            if (shape := (space[key] if key else space).shape)[:2] != grid.shape:
                raise InputError(f"the inputs are a {grid.shape} grid, channels last, not {shape}")
        return wrapped

    def __repr__(self) -> str:
        lines = [f"Doubt: {doubt}." for doubt in self.doubts]
        lines += [f"{len(self.features)} of {len(self.strengths)} inputs kept"]
        lines += [f"  {name}: {value:.2f}" for name, value in self.entries.items() if value > 0]
        for key, grid in self.grids.items():
            lines.append(f"{key}[row, column], from 1 to 9 by strength, or . if dropped:")
            digits = np.ceil(9 * grid).astype(int)
            lines += ["  " + " ".join(str(digit or ".") for digit in row) for row in digits]
        return "\n".join(lines)

    def record(self, logger: Logger) -> None:
        only_tensorboard = ("stdout", "log", "json", "csv")
        logger.record("relevance/inputs_kept", len(self.features))
        if len(entries := self.entries) <= _MOST_CURVES:
            for name, strength in entries.items():
                logger.record(f"relevance/of/{name}", strength, exclude=("stdout", "log"))
        for key, grid in self.grids.items():
            shades = np.where(grid > 0, 64 + 191 * grid, 0).astype(np.uint8)  # black if dropped
            picture = shades.repeat(_PIXELS_PER_CELL, 0).repeat(_PIXELS_PER_CELL, 1)
            logger.record(f"relevance/{key or 'map'}", Image(picture, "HW"), only_tensorboard)

"""Any observation as one row of numbers, and which input each of those columns belongs to."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_envs.entries import entry_bounds
from vepm_envs.errors import InputError

_SMALLEST_PICTURE = 32  # pixels a side; anything smaller is more likely a grid, as Minigrid's is
_PATCH, _MOST_PATCHES = 8, 12  # pixels a side at the least, and patches a side at the most
_MOST_CODES_IN_BOX = 32  # an integer with more values than this is an amount
_MOST_CODES = 1024  # likewise where the space says that it is discrete
_LARGEST_CODE = 2**24  # that float32 holds exactly


class Columns:
    """An input is a cell of a grid, a patch of a picture, or an entry of anything else.

    Attributes:
        shapes: The shape in which the inputs lie, by key; "" where the space is not a Dict.
        owners: (F,) the input of each column.
        most_codes: (F,) a column that takes more values than this is an amount, not a category.
        dtype: The smallest type that holds every column.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        parts = {key: space[key] for key in sorted(space)} if isinstance(space, spaces.Dict) else {}
        self._parts = {key: _Part(part) for key, part in (parts or {"": space}).items()}
        self.shapes = {key: part.shape for key, part in self._parts.items()}
        counts = [math.prod(shape) for shape in self.shapes.values()]
        each = [(part.depth, part.most_codes) for part in self._parts.values()]
        depths, most = np.repeat(each, counts, axis=0).T
        self.owners, self.most_codes = np.arange(len(depths)).repeat(depths), most.repeat(depths)
        self.has_pictures = any(part.patch for part in self._parts.values())
        self.dtype = np.uint8 if all(part.is_bytes for part in self._parts.values()) else np.float32

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """(B, *shape), or records of a Dict, to (B, F)."""
        parts = [part(obs[key] if obs.dtype.names else obs) for key, part in self._parts.items()]
        return np.concatenate(parts, axis=1, dtype=self.dtype, casting="unsafe")

    def maps(self, per_input: np.ndarray) -> dict[str, np.ndarray]:
        """A number for each input, laid out in `shapes`."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        pieces = zip(self.shapes.items(), np.split(per_input, ends[:-1]), strict=True)
        return {key: piece.reshape(shape) for (key, shape), piece in pieces}


class _Part:
    """One array of an observation, whose inputs lie in `shape` and have `depth` columns each."""

    def __init__(self, space: Any) -> None:
        shape: tuple[int, ...] = space.shape or (1,)
        self.patch = 0
        self.shape, self.depth = (shape[:2], shape[2]) if len(shape) == 3 else (shape, 1)
        is_box = isinstance(space, spaces.Box)
        (lows, highs), is_whole = entry_bounds(space), space.dtype.kind != "f"
        self.is_bytes = is_whole and lows.min() >= 0 and highs.max() <= 255
        self.most_codes = _MOST_CODES if not is_box else _MOST_CODES_IN_BOX if is_whole else 2
        if not is_box and max(-lows.min(), highs.max()) > _LARGEST_CODE:
            raise InputError(f"the codes of {space} go past the limit of {_LARGEST_CODE:,}")
        # Stable-Baselines3 puts the channels first in whatever it takes for an image.
        is_image = is_box and len(shape) == 3 and space.dtype == np.uint8
        self._channels_first = is_image and (lows == 0).all() and (highs == 255).all()
        if self._channels_first:
            self.shape, self.depth = shape[1:], shape[0]
            if min(self.shape) >= _SMALLEST_PICTURE:
                self.patch = max(_PATCH, 2 * math.ceil(max(self.shape) / (2 * _MOST_PATCHES)))
                self.shape = tuple(math.ceil(side / self.patch) for side in self.shape)
                self.depth, self.most_codes = 4 * self.depth, 2

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        if self.patch:
            obs = self._quarters(obs)
        elif self._channels_first:
            obs = obs.transpose(0, 2, 3, 1)
        return obs.reshape(len(obs), math.prod(self.shape) * self.depth)

    def _quarters(self, pictures: np.ndarray) -> np.ndarray:
        """The mean colour of each quarter of each patch."""
        (n, channels, *sides), half = pictures.shape, self.patch // 2
        if any(missing := [-side % self.patch for side in sides]):
            pictures = np.pad(pictures, [(0, 0), (0, 0), (0, missing[0]), (0, missing[1])])
        rows = pictures.reshape(n, channels, -1, half, pictures.shape[3]).sum(3, dtype=np.uint32)
        means = rows.reshape(*rows.shape[:3], -1, half).sum(4) // half**2
        return means.reshape(n, channels, self.shape[0], 2, -1, 2).transpose(0, 2, 4, 3, 5, 1)

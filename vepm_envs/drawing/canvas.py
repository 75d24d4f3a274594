"""Smooth shapes in a world's own units, on top of Pillow."""

import copy
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

Point = tuple[float, float]

# Pillow does not smooth edges, so shapes are drawn this much too large and then scaled down.
_OVERSAMPLING = 3
_ANGLES = np.linspace(0, 2 * np.pi, 48)
_CIRCLE = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]


class Canvas:
    """A picture of `width` by `height` units of `pixels` each, with y pointing down.

    With no `background` it is transparent.
    """

    def __init__(self, width: float, height: float, pixels: int, background: str | None) -> None:
        size = round(width * pixels) * _OVERSAMPLING, round(height * pixels) * _OVERSAMPLING
        self._image = Image.new("RGB", size, background) if background else Image.new("RGBA", size)
        self._draw = ImageDraw.Draw(self._image)
        self._origin = np.zeros(2)
        self._scale = np.full(2, float(pixels * _OVERSAMPLING))

    def at(self, x: float, y: float, size: float = 1, mirrored: bool = False) -> Canvas:
        """The same picture, with the origin moved to (x, y) and the unit scaled by `size`."""
        moved = copy.copy(self)
        moved._origin = self._origin + self._scale * (x, y)
        moved._scale = self._scale * (-size if mirrored else size, size)
        return moved

    def polygon(self, points: Sequence[Point] | np.ndarray, color: str) -> None:
        self._draw.polygon(self._pixels(points), color)

    def box(self, left: float, top: float, right: float, bottom: float, color: str) -> None:
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], color)

    def oval(self, x: float, y: float, half_width: float, half_height: float, color: str) -> None:
        self.polygon(_CIRCLE * (half_width, half_height) + (x, y), color)

    def disc(self, x: float, y: float, radius: float, color: str) -> None:
        self.oval(x, y, radius, radius, color)

    def line(self, points: Sequence[Point], width: float, color: str) -> None:
        """A line with round ends and corners."""
        self._draw.line(self._pixels(points), color, round(width * self._scale[1]))
        for x, y in points:
            self.disc(x, y, width / 2, color)

    def curve(self, controls: Sequence[Point], widths: Sequence[float], color: str) -> None:
        """A cubic Bezier stroke whose width passes through `widths`."""
        t = np.linspace(0, 1, 40)
        weights = np.c_[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
        radii = np.interp(t, np.linspace(0, 1, len(widths)), widths) / 2
        for (x, y), radius in zip(weights @ np.array(controls), radii, strict=True):
            self.disc(x, y, radius, color)

    def to_image(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)

    def to_array(self) -> np.ndarray:
        """Shape (height, width, 3), uint8."""
        return np.array(self.to_image())

    def _pixels(self, points: Sequence[Point] | np.ndarray) -> list[float]:
        return (self._origin + self._scale * np.asarray(points)).ravel().tolist()

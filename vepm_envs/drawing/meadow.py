"""Squirrel's World. A unit is one cell, and each figure is drawn facing right."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from vepm_envs.drawing.canvas import Canvas

_INK = "#2b2118"
_HEIGHT, _PIXELS = 5.5, 48


def draw_meadow(width: int, bushes: Sequence[int], state: Sequence[int]) -> np.ndarray:
    squirrel, hawk, hawk_flies_right, cloud, wind, raining = state
    picture = _backdrop(width, tuple(bushes), wind, raining).copy()

    def put(column: int, draw: Callable[..., None], place: tuple, *arguments: Any) -> None:
        sprite, left, top = _sprite(draw, place, *arguments)
        picture.paste(sprite, (left + column * _PIXELS, top), sprite)

    put(cloud, _cloud, (0.5, 1.05), "#66727f" if raining else "#ffffff")
    put(squirrel, _squirrel, (0.5, 5, 1.1))
    put(width - 1, _nut, (0.84, 4.62, 0.55) if squirrel == width - 1 else (0.5, 4.68))
    if squirrel in bushes:
        put(squirrel, _bush, (0.5, 5.02, 0.62), 1.5)
    put(hawk, _hawk, (0.5, 2.6, 1.15, not hawk_flies_right))
    return np.array(picture)


@functools.cache
def _sprite(
    draw: Callable[..., None], place: tuple, *arguments: Any
) -> tuple[Image.Image, int, int]:
    """A figure at `place` in column 0, cut out, and the left and top of the cut in pixels."""
    canvas = Canvas(3, _HEIGHT, _PIXELS, None)
    draw(canvas.at(1, 0).at(*place), *arguments)
    image = canvas.to_image()
    box: Any = image.getbbox()
    return image.crop(box), box[0] - _PIXELS, box[1]


@functools.lru_cache(maxsize=8)  # one world's winds and weathers
def _backdrop(width: int, bushes: tuple[int, ...], wind: int, raining: int) -> Image.Image:
    canvas = Canvas(width, _HEIGHT, _PIXELS, "#9fb4c7" if raining else "#bfe4f7")
    if not raining:
        _sun(canvas.at(width - 1, 0.9))
    for x in range(1, width + 4, 5):
        canvas.oval(x, 5.1, 3.6, 1.2 + 0.15 * (x % 3), "#93b5a0" if raining else "#b4dfb0")
    for row in range(2):
        for x in range(1 + row, width, 3):
            _gust(canvas.at(x + 0.5, row + 0.5, mirrored=not wind >> row & 1))
    if raining:
        for x, y in np.ndindex(2 * width, 5):
            _raindrop(canvas.at(x / 2 + 0.17 * (y % 3), y + 0.3 * (x * x % 3)))
    canvas.box(0, 4.95, width, _HEIGHT, "#7cb75a")
    for x in range(width):
        canvas.box(x, 5.15, x + 1, _HEIGHT, "#96704a" if x % 2 else "#a37c54")
    for x in bushes:
        _bush(canvas.at(x + 0.5, 5))
    return canvas.to_image()


def _sun(canvas: Canvas) -> None:
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        x, y = np.cos(angle), np.sin(angle)
        canvas.line([(0.52 * x, 0.52 * y), (0.7 * x, 0.7 * y)], 0.07, "#ffd04d")
    canvas.disc(0, 0, 0.42, "#ffd04d")


def _gust(canvas: Canvas) -> None:
    color = "#f2faff"
    canvas.curve([(-0.5, 0.04), (-0.2, -0.16), (0, 0.1), (0.4, 0)], [0.02, 0.06, 0.06], color)
    canvas.line([(0.26, -0.11), (0.42, 0), (0.28, 0.14)], 0.06, color)


def _raindrop(canvas: Canvas) -> None:
    canvas.line([(0.1, 0.1), (0.06, 0.26)], 0.03, "#7896b8")


def _cloud(canvas: Canvas, color: str) -> None:
    canvas.line([(-0.55, 0.2), (0.55, 0.2)], 0.5, color)
    canvas.disc(-0.25, -0.08, 0.34, color)
    canvas.disc(0.2, -0.16, 0.42, color)


def _nut(canvas: Canvas) -> None:
    canvas.oval(0, 0.03, 0.2, 0.25, "#d99a45")
    canvas.polygon([(-0.07, 0.24), (0, 0.35), (0.07, 0.24)], "#d99a45")
    canvas.oval(-0.09, 0.07, 0.035, 0.09, "#f0c583")
    canvas.oval(0, -0.14, 0.26, 0.14, "#6f4522")
    canvas.line([(0, -0.25), (0.06, -0.38)], 0.06, "#6f4522")


def _bush(canvas: Canvas, spread: float = 1) -> None:
    for x, y, radius in (-0.24, -0.24, 0.28), (0.24, -0.24, 0.28), (0, -0.48 / spread, 0.34):
        canvas.disc(x * spread, y, radius, "#2f7d3f")
        canvas.disc(x * spread - 0.04, y - 0.06, radius * 0.66, "#439a50")
    for x, y in (-0.26, -0.3), (0.08, -0.56), (0.25, -0.2):
        canvas.disc(x * spread, y / spread, 0.04, "#e4574f")


def _squirrel(canvas: Canvas) -> None:
    fur, tail, cream = "#c8662b", "#e08a45", "#fbe6c8"
    plume = [(-0.14, -0.12), (-0.55, -0.2), (0.02, -0.95), (-0.42, -0.74)]
    canvas.curve(plume, [0.14, 0.3, 0.32, 0.16], tail)
    canvas.oval(0.06, -0.28, 0.19, 0.27, fur)
    canvas.oval(0.15, -0.27, 0.09, 0.19, cream)
    canvas.disc(-0.02, -0.16, 0.16, fur)
    canvas.line([(0, -0.03), (0.22, -0.03)], 0.07, fur)
    canvas.line([(0.12, -0.38), (0.3, -0.33)], 0.07, fur)
    canvas.polygon([(0.07, -0.66), (0.1, -0.9), (0.22, -0.7)], fur)
    canvas.disc(0.18, -0.6, 0.145, fur)
    canvas.oval(0.28, -0.57, 0.13, 0.085, fur)
    canvas.disc(0.23, -0.63, 0.03, _INK)
    canvas.disc(0.4, -0.58, 0.025, _INK)


def _hawk(canvas: Canvas) -> None:
    dark, brown, cream, gold = "#4e3420", "#7a5230", "#f3e6d0", "#f2b632"
    wing = np.array(
        [
            (0.22, 0), (0.2, -0.3), (-0.1, -0.62), (-0.4, -0.72), (-0.28, -0.56), (-0.47, -0.56),
            (-0.31, -0.43), (-0.45, -0.39), (-0.28, -0.29), (-0.37, -0.22), (-0.16, 0),
        ]
    )  # fmt: skip
    canvas.polygon(wing * (-0.75, 0.85) + (0.08, 0), dark)
    canvas.polygon([(-0.2, -0.05), (-0.66, -0.08), (-0.7, 0.05), (-0.62, 0.18), (-0.2, 0.1)], dark)
    for x in -0.04, 0.08:
        canvas.line([(x, 0.1), (x + 0.04, 0.28), (x + 0.12, 0.3)], 0.04, gold)
    canvas.oval(0, 0.03, 0.38, 0.15, brown)
    canvas.oval(0.1, 0.1, 0.24, 0.08, cream)
    canvas.polygon(wing, brown)
    canvas.polygon([(0.46, -0.08), (0.6, -0.04), (0.63, 0.1), (0.55, 0.04), (0.46, 0.05)], gold)
    canvas.oval(0.37, -0.02, 0.14, 0.115, brown)
    canvas.oval(0.38, 0.04, 0.11, 0.055, cream)
    canvas.disc(0.42, -0.05, 0.035, gold)
    canvas.disc(0.425, -0.05, 0.02, _INK)

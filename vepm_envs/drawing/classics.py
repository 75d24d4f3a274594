"""Catch, Four Rooms and CartPole."""

import math

import numpy as np

from vepm_envs.drawing.canvas import Canvas

_PAPER, _SHADE, _SLATE = "#f6f2e9", "#ebe5d6", "#3d4a5c"
_ORANGE, _BLUE, _GREEN = "#e8743b", "#3b82c4", "#55a868"


def draw_catch(rows: int, columns: int, paddle: int, ball_row: int, ball_column: int) -> np.ndarray:
    canvas = _checkerboard(rows, columns)
    canvas.line([(paddle + 0.1, rows - 0.14), (paddle + 0.9, rows - 0.14)], 0.2, _BLUE)
    canvas.disc(ball_column + 0.5, ball_row + 0.44, 0.32, _ORANGE)
    return canvas.to_array()


def draw_rooms(walls: np.ndarray, goal: np.ndarray, agent: np.ndarray) -> np.ndarray:
    """`walls` is a (rows, columns) mask; `goal` and `agent` are (row, column)."""
    canvas = _checkerboard(*walls.shape)
    for row, column in np.argwhere(walls):
        canvas.box(column, row, column + 1, row + 1, _SLATE)
    flag = canvas.at(goal[1], goal[0])
    flag.polygon([(0.3, 0.15), (0.85, 0.35), (0.3, 0.57)], _GREEN)
    flag.line([(0.3, 0.15), (0.3, 0.87)], 0.07, _SLATE)
    canvas.disc(agent[1] + 0.5, agent[0] + 0.5, 0.34, _ORANGE)
    return canvas.to_array()


def draw_cart(x: float, angle: float, x_limit: float, pole_length: float) -> np.ndarray:
    half_width, sky = x_limit + 0.4, pole_length + 0.6
    canvas = Canvas(2 * half_width, sky + 0.2, 100, _PAPER).at(half_width, sky)
    canvas.box(-half_width, 0, half_width, 0.2, _SHADE)
    canvas.line([(-x_limit, 0.01), (x_limit, 0.01)], 0.03, _SLATE)
    hinge = canvas.at(x, -0.32)
    hinge.box(-0.3, 0, 0.3, 0.22, _BLUE)
    for wheel in -0.18, 0.18:
        hinge.disc(wheel, 0.24, 0.08, _SLATE)
    tip = pole_length * math.sin(angle), -pole_length * math.cos(angle)
    hinge.line([(0, 0), tip], 0.07, _ORANGE)
    hinge.disc(0, 0, 0.05, _SLATE)
    return canvas.to_array()


def _checkerboard(rows: int, columns: int) -> Canvas:
    canvas = Canvas(columns, rows, 24, _PAPER)
    for row, column in np.ndindex(rows, columns):
        if (row + column) % 2:
            canvas.box(column, row, column + 1, row + 1, _SHADE)
    return canvas

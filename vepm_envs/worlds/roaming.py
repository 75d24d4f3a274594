"""Things that wander over the cells of a grid without overlapping, listed in increasing order.

This is most of a Two Rooms step, so it has no branch on chance, which the processor could not
predict, and its indices are unsigned, which spares numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from vepm_envs.compilation import rule
from vepm_envs.streams import random_bits


class Board(NamedTuple):
    """Scratch space. Between calls, `taken` holds the walls only and `placed` is empty."""

    taken: np.ndarray  # (cells,) of 0 or 1
    placed: np.ndarray  # A set of cells, 64 to a word. Reading it out sorts them.


def empty_board(walls: np.ndarray) -> Board:
    return Board(walls.astype(np.uint8).ravel(), np.zeros(walls.size // 64 + 1, np.int64))


@rule
def place(board: Board, cell: int) -> None:
    """Put a roamer down, to be listed by `collect`."""
    board.taken[np.uintp(cell)] = 1
    _note(board, cell)


@rule
def _note(board: Board, cell: int) -> None:
    board.placed[np.uintp(cell >> 6)] |= 1 << (cell & 63)


@rule
def collect(board: Board, cells: np.ndarray) -> None:
    """Take the placed roamers off the board, and list them in `cells`."""
    found = 0
    for word in range(len(board.placed)):
        bits, board.placed[word] = board.placed[word], 0
        while bits:
            cell = 64 * word + trailing_zeros(bits)  # type: ignore[call-arg]
            cells[np.uintp(found)], board.taken[np.uintp(cell)] = cell, 0
            bits &= bits - 1
            found += 1


@rule
def roam(board: Board, cells: np.ndarray, column_length: int, stream: np.ndarray) -> None:
    """Each roamer in turn picks one of its four neighbours, and moves there if it is free."""
    taken, bits = board.taken, 0
    for i in range(len(cells)):
        taken[np.uintp(cells[i])] = 1
    for i in range(len(cells)):
        bits = int(np.int64(random_bits(stream))) if i & 31 == 0 else bits >> 2
        cell, offset = cells[i], (1 - (bits & 2)) * (1 + (bits & 1) * (column_length - 1))
        stays = taken[np.uintp(cell + offset)]
        taken[np.uintp(cell)], taken[np.uintp(cell + offset)] = stays, 1
        _note(board, cell + offset * (1 - stays))
    collect(board, cells)

"""The functions of the features that an outcome is regressed on. Each array of them is (K, N)."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vepm_agents.discovery.variables import Curves

_MOST_TERMS, _ROWS_PER_TERM = 130, 8
_MOST_MODIFIERS, _MOST_PRODUCTS = 16, 64

type Factors = tuple[np.ndarray, ...]  # it stands for the products of one row from each


def fitted_terms(given: Sequence[Curves], n_rows: int, n_used: int) -> np.ndarray:
    """A constant, curves of each variable, and as many products as `n_used` rows can bear."""
    room = min(_MOST_TERMS, n_used // _ROWS_PER_TERM)
    chosen: list[Factors] = [(np.ones((1, n_rows)),)]
    chosen += [(curves.rows if curves.are_categories else curves.powers,) for curves in given]
    room = max(room - _count(chosen), 0)
    straight, bent = ([curves.crossed(degree) for curves in given] for degree in (1, 2))
    pairs = list(itertools.combinations(range(len(given)), 2))
    bends = [rows[len(first) :] for first, rows in zip(straight, bent, strict=True)]
    refinements: list[list[Factors]] = [
        [(straight[i], straight[j]) for i, j in pairs],
        [(curves.ramps,) for curves in given if not curves.are_categories],
        [(bends[i], straight[j]) for pair in pairs for i, j in (pair, pair[::-1])],
        list(itertools.islice(itertools.combinations(straight, 3), room + 1)),
        [(bends[i], bends[j]) for i, j in pairs],
        list(itertools.islice(itertools.combinations(straight, 4), room + 1)),
    ]
    for refinement in refinements:
        if (count := _count(refinement)) <= room:
            chosen, room = chosen + refinement, room - count
    return _multiplied(chosen)


def modifiers(given: Sequence[Curves], n_rows: int) -> np.ndarray:
    """What a new feature's effect may vary with: each given variable, and then their products."""
    straight = [curves.crossed(1) for curves in given]
    chosen: list[Factors] = [(np.ones((0, n_rows)),), *((rows,) for rows in straight)]
    for factors in itertools.islice(_subsets(straight), _MOST_MODIFIERS):
        if _count([*chosen, factors]) <= _MOST_MODIFIERS:
            chosen.append(factors)
    return _multiplied(chosen)


class Tested(NamedTuple):
    """The ways in which a group could matter, simplest first.

    Attributes:
        ends: Where each kind of them ends.
        modified: For the kinds that are products of curves and modifiers: their start, and those.
    """

    terms: np.ndarray
    ends: list[int]
    modified: list[tuple[int, np.ndarray, np.ndarray]]


def tested_terms(group: Sequence[Curves], modifiers: np.ndarray) -> Tested:
    straight = [curves.powers[:1] for curves in group]
    kinds: list[Factors]
    if len(group) > 1:
        bent = tuple(curves.crossed(2) for curves in group)
        if _count([bent]) > _MOST_PRODUCTS:
            bent = (group[0].powers, group[1].powers, *straight[2:])
        simple, full = _multiplied([tuple(straight)]), _multiplied([bent])
        some = modifiers[: min(_MOST_PRODUCTS // len(full) - 1, 3)]
        kinds = [(simple,), (simple, modifiers), (full,), (full, some)]
    else:
        (curves,) = group
        rest = curves.crossed(2)[0 if curves.are_categories else 1 :]
        some = modifiers[: _MOST_MODIFIERS // max(len(rest), 2) + 1]
        kinds = [
            (*straight,),
            (curves.powers[1:],),
            (*straight, modifiers),
            (curves.ramps,),
            (rest, some),
        ]
    kinds = [kind for kind in kinds if _count([kind])]
    ends = list(itertools.accumulate(_count([kind]) for kind in kinds))
    starts = zip([0, *ends], kinds, strict=False)
    modified = [(start, kind[0], kind[1]) for start, kind in starts if len(kind) == 2]
    return Tested(_multiplied(kinds), ends, modified)


def _subsets(rows: list[np.ndarray]) -> Iterator[Factors]:
    """Of two or more. All of a few come first, as a member of a parity shows only with the rest."""
    sizes = range(2, len(rows) + 1)
    for size in sizes[::-1] if len(rows) <= 5 else sizes[:1]:
        yield from itertools.combinations(rows, size)


def _count(chosen: list[Factors]) -> int:
    return sum(math.prod(map(len, factors)) for factors in chosen)


def _multiplied(chosen: list[Factors]) -> np.ndarray:
    n_rows = chosen[0][0].shape[1]
    terms, start = np.empty((_count(chosen), n_rows)), 0
    for *first, last in chosen:
        end = start + len(last) * math.prod(map(len, first))
        if not first:
            terms[start:end] = last
        elif end > start:
            product = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, n_rows), first)
            np.multiply(product[:, None], last, out=terms[start:end].reshape(-1, len(last), n_rows))
        start = end
    return terms

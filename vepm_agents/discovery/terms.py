"""The functions of the features that an outcome is regressed on. Each array of them is (K, N)."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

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
    straight, bent = ([curves.crossed(degree) for curves in given] for degree in (1, 2))
    pairs = list(itertools.combinations(range(len(given)), 2))
    bends = [rows[len(first) :] for first, rows in zip(straight, bent, strict=True)]
    refinements: list[list[Factors]] = [
        [(straight[i], straight[j]) for i, j in pairs],
        [(curves.ramps,) for curves in given if not curves.are_categories],
        [(bends[i], straight[j]) for pair in pairs for i, j in (pair, pair[::-1])],
        list(itertools.islice(itertools.combinations(straight, 3), room)),
        [(bends[i], bends[j]) for i, j in pairs],
        list(itertools.islice(itertools.combinations(straight, 4), room)),
    ]
    for refinement in refinements:
        if _count(chosen + refinement) <= room:
            chosen += refinement
    return _multiplied(chosen)


def modifiers(given: Sequence[Curves], n_rows: int) -> np.ndarray:
    """What a new feature's effect may vary with: each given variable, and then their products."""
    straight = [curves.crossed(1) for curves in given]
    chosen: list[Factors] = [(np.ones((0, n_rows)),), *((rows,) for rows in straight)]
    for factors in itertools.islice(_subsets(straight), _MOST_MODIFIERS):
        if _count([*chosen, factors]) <= _MOST_MODIFIERS:
            chosen.append(factors)
    return _multiplied(chosen)


def tested_terms(group: Sequence[Curves], modifiers: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The ways in which a group could matter, simplest first, and where each kind of them ends."""
    if len(group) > 1:
        straight = [curves.powers[:1] for curves in group]
        simple = _multiplied([tuple(straight)])
        full = tuple(curves.crossed(2) for curves in group)
        if _count([full]) > _MOST_PRODUCTS:
            full = tuple(curves.powers for curves in group[:2]) + tuple(straight[2:])
        kinds: list[list[Factors]] = [[(simple,)], [(simple, modifiers)], [full]]
        if _count([(*full, modifiers[:3])]) <= _MOST_PRODUCTS:
            kinds.append([(*full, modifiers[:3])])
    else:
        (curves,) = group
        straight_one, rest = curves.powers[:1], curves.crossed(2)
        rest = rest if curves.are_categories else rest[1:]
        kinds = [
            [(straight_one,)],
            [(curves.powers[1:],)],
            [(straight_one, modifiers)],
            [(curves.ramps,)],
            [(rest, modifiers[: _MOST_MODIFIERS // max(len(rest), 2) + 1])],
        ]
    ends = sorted(set(itertools.accumulate(map(_count, kinds))))
    return _multiplied([factors for kind in kinds for factors in kind]), ends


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
        end = start + _count([(*first, last)])
        if not first:
            terms[start:end] = last
        elif end > start:
            product = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, n_rows), first)
            np.multiply(product[:, None], last, out=terms[start:end].reshape(-1, len(last), n_rows))
        start = end
    return terms

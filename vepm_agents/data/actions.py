"""Logged actions: a few labelled choices, or points in a continuous space."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
lazy import pandas as pd

from vepm_agents.data.features import FEW_VALUES, Feature, Kinds
from vepm_agents.data.logged_arrays import as_array, checked_numbers, checked_within
from vepm_envs.errors import InputError
lazy from vepm_agents.data.columns import read_columns, refuse_rows

MOST_ACTIONS = 100  # a table's actions are continuous if they take more values than this
_LEAST_REPEATS = 4  # on average, for fractions such as doses to count as labels


class Actions(NamedTuple):
    """
    Attributes:
        taken: (N,) whole numbers as logged, (N,) codes for any other labels, or (N, ...) floats.
        labels: Sorted; tuples for an action of several parts; None if continuous.
        codes: (N,) indices into `labels`.
    """

    taken: np.ndarray
    labels: tuple[Any, ...] | None = None
    codes: Any = None


def read_actions(actions: Any, n_rows: int, space: Any) -> Actions:
    """From the constructor's argument, which may be an array, a list or a pandas column."""
    array = as_array("actions", actions)
    if array.shape[:1] != (n_rows,):
        raise InputError(f"actions must have shape ({n_rows},) to match obs, not {array.shape}")
    if array.dtype.kind not in "biuf":
        frame = pd.DataFrame(array.reshape(n_rows, -1)).rename(columns=lambda _: "actions")
        array, labels, codes = actions_of_columns(frame, Kinds([], []))
        if space is None:
            return Actions(array, labels, codes)
    array = checked_numbers("actions", array, None)
    if isinstance(space, spaces.Box):
        return Actions(array)
    array = array.reshape(n_rows) if array.size == n_rows else array.reshape(n_rows, -1)
    if isinstance(space, spaces.Discrete):
        array, start = checked_within("actions", array, space), int(space.start)
        return Actions(array, tuple(range(start, start + space.n)), array - space.start)
    is_integer = array.dtype.kind != "f" or space is not None
    return _of_numbers(array, most=n_rows if is_integer else MOST_ACTIONS)


def actions_of_columns(frame: pd.DataFrame, kinds: Kinds) -> Actions:
    """One column, or one for each part of the action."""
    numbers, parts = read_columns(frame, kinds, MOST_ACTIONS)
    for name, column in zip(frame.columns, numbers.T, strict=True):
        refuse_rows(
            frame[name], np.isnan(column), "every step needs its action, even one of doing nothing"
        )
    numbers = numbers[:, 0] if len(parts) == 1 else numbers
    if any(part.name in kinds.continuous for part in parts):
        return _continuous(numbers, parts)
    if not all(part.categorical for part in parts) and all(part.ordered for part in parts):
        return _of_numbers(numbers, MOST_ACTIONS)

    def label_of(number: Any, part: Any) -> Any:
        if part.ordered:
            return type(part.labels[0])(number) if part.labels else number
        return part.labels[int(number)]

    seen, codes = np.unique(numbers, axis=0 if numbers.ndim > 1 else None, return_inverse=True)
    if len(seen) > MOST_ACTIONS and not all(part.categorical for part in parts):
        return _continuous(numbers, parts)
    labels = [
        tuple(map(label_of, row, parts, strict=True))
        for row in seen.reshape(len(seen), -1).tolist()
    ]
    return _labelled(tuple(label if len(parts) > 1 else label[0] for label in labels), codes)


def _continuous(numbers: np.ndarray, parts: list[Feature]) -> Actions:
    """A part in text, such as the drug beside a dose, becomes a column of 0 or 1 for each label."""
    if all(part.ordered for part in parts):
        return Actions(numbers.astype(float))
    columns = [
        column if part.ordered else column[:, None] == np.arange(len(part.labels or ()))
        for column, part in zip(numbers.T, parts, strict=True)
    ]
    return Actions(np.column_stack(columns).astype(float))


def _of_numbers(array: np.ndarray, most: int) -> Actions:
    is_whole = array.dtype.kind != "f" or bool((array == np.rint(array)).all())
    if not is_whole:
        most = min(FEW_VALUES, len(array) // _LEAST_REPEATS)
    if len(np.unique(array[: 4 * most], axis=0)) > most:
        return Actions(array)
    seen, codes = np.unique(array, axis=0 if array.ndim > 1 else None, return_inverse=True)
    if len(seen) > most:
        return Actions(array)
    listed = (seen.astype(np.int64) if is_whole and seen.dtype.kind == "f" else seen).tolist()
    return _labelled(tuple(map(tuple, listed) if array.ndim > 1 else listed), codes)


def _labelled(labels: tuple[Any, ...], codes: np.ndarray) -> Actions:
    taken = np.array(labels, np.int64)[codes] if isinstance(labels[0], int) else codes
    return Actions(taken, labels, codes)

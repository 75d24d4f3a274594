"""Doubts about a table's columns that no search for dependences would raise."""

import numpy as np
import pandas as pd

from vepm_agents.data.columns import as_numbers, holds_dates
from vepm_agents.data.features import some_names

_ENOUGH = 10  # episodes or rows, for an exact pattern not to be chance
_CLOSELY, _LOOSELY = 0.99, 0.5


def hindsight(
    obs: np.ndarray, names: list[str], rewards: np.ndarray, episodes: np.ndarray
) -> list[str]:
    """A doubt if columns of the (N, F) `obs` tell from the start how an episode will end, as a
    length of stay does. To a search they look like causes. Rows are in order."""
    firsts = np.flatnonzero(np.diff(episodes, prepend=-1))
    lasts = np.flatnonzero(np.diff(episodes, append=-1))
    firsts, lasts, within = firsts[firsts < lasts], lasts[firsts < lasts], np.diff(episodes) == 0
    suspects = []
    for name, column in zip(names, obs.T, strict=True):
        is_same = column[firsts] == column[lasts]  # and not missing
        if is_same.sum() < _ENOUGH or (np.abs(np.diff(column)[within]) > 0).any():
            continue
        start, end = firsts[is_same], lasts[is_same]
        # What sets every reward, such as a price, sets the last one too.
        if _follows_from(column[start], end - start, _CLOSELY) or (
            _follows_from(column[start], rewards[end], _CLOSELY)
            and not _follows_from(column[start], rewards[start], _LOOSELY)
        ):
            suspects.append(name)
    if not suspects:
        return []
    return [
        f"an episode's length or last reward is given away from its first row by "
        f"{some_names(suspects)}; `ignore` what was not known until the end"
    ]


def unnamed_time(frame: pd.DataFrame, episodes: np.ndarray) -> list[str]:
    """A doubt if dates, or evenly spaced numbers, show the rows to be out of order."""
    within = np.diff(episodes) == 0
    if within.sum() < _ENOUGH:
        return []
    longest = np.flatnonzero(episodes == np.bincount(episodes).argmax())
    for name, column in frame.items():
        if not ((is_date := holds_dates(column)) or column.dtype.kind in "iuf"):
            continue
        times = as_numbers(column).astype(float)
        if not is_date and not _may_be_even(times[longest]):
            continue
        falls = np.diff(times)[within] < 0
        steps = np.diff(times[np.lexsort([times, episodes])])[within]
        # A count that only falls may be of the steps that are left.
        is_time = is_date or (np.allclose(steps, steps[0]) and not falls.all())
        if is_time and (steps > 0).all() and falls.any():
            return [
                f"the rows were taken in the table's order, which is not that of {name}; if that "
                "is when they happened, name it as the `time`"
            ]
    return []


def _may_be_even(times: np.ndarray) -> bool:
    """Whether they could be evenly spaced, once sorted. It spares most columns the sort."""
    spacing, some = np.ptp(times) / (len(times) - 1), times[:_ENOUGH]
    if not spacing > 0:
        return False
    places = (some - some[0]) / spacing
    return len(set(some)) == len(some) and np.allclose(places, np.rint(places))


def _follows_from(values: np.ndarray, outcomes: np.ndarray, correlation: float) -> bool:
    """Whether (E,) `values` are a function of `outcomes`, or have this correlation with them."""
    if not (np.ptp(values * 1.0) and np.ptp(outcomes)):
        return False
    groups = pd.Series(values).groupby(outcomes)
    shared = pd.Series(values)[groups.transform("size") > 1].value_counts()
    if (groups.nunique() == 1).all() and shared.sum() - shared.max() >= _ENOUGH:
        return True
    return bool(abs(np.corrcoef(values, outcomes)[0, 1]) > correlation)

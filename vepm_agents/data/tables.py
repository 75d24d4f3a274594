"""Transitions from a table with one row a step."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from vepm_agents.data.actions import actions_of_columns
from vepm_agents.data.coder import Coder
from vepm_agents.data.columns import (
    as_flags,
    as_numbers,
    place,
    read_column,
    refuse_rows,
    side_by_side,
    with_plain_columns,
)
from vepm_agents.data.episodes import guessed_endings
from vepm_agents.data.features import (
    FEW_VALUES,
    Feature,
    Kinds,
    listed_names,
    loose_name,
    some_names,
)
from vepm_agents.data.logged_arrays import check_log_size
from vepm_agents.data.suspects import hindsight, unnamed_time
from vepm_agents.data.times import as_times
from vepm_envs.choices import check_choice
from vepm_envs.entries import Layout
from vepm_envs.errors import InputError

_FEW_STEPS_BACK = 0.2  # of a file that is otherwise in order


def read_table(
    kind: Any,
    frame: pd.DataFrame,
    action: Any,
    reward: Any,
    episode: Any,
    time: Any,
    terminated: Any,
    features: Any,
    ignore: Any,
    categorical: Any,
    continuous: Any,
) -> Any:
    """See `Transitions.from_frame`, whose class is `kind`."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"a table must be a pandas DataFrame, not a {type(frame).__name__}")
    check_log_size(*frame.shape)
    if frame.empty:
        raise InputError("the table has no rows")
    is_flag = isinstance(terminated, bool | np.bool_)
    roles = [action, reward, episode, time, None if is_flag else terminated, ignore]
    named = {name for role in roles for name in listed_names(role)}
    if levels := [name for name in frame.index.names if name in named - set(frame.columns)]:
        frame = frame.reset_index(levels)
    frame = with_plain_columns(frame)
    action, reward, episode, time, ending, ignore = (_columns(frame, role) for role in roles)
    if not action or len(reward) != 1 or len(time) > 1 or len(ending) > 1:
        raise InputError("name the action's column, and one column each for any other role")
    for name, count in Counter([*action, *reward, *episode, *time, *ending]).items():
        if count > 1:
            raise InputError(f"the column {name!r} cannot have two roles")
    kinds = Kinds.checked(_columns(frame, categorical), _columns(frame, continuous), frame.columns)
    others = frame.columns.difference([*action, *reward, *episode, *time, *ending], sort=False)
    chosen = list(dict.fromkeys(others if features is None else _columns(frame, features)))
    chosen = [name for name in chosen if name not in ignore]
    if outcomes := [name for name in chosen if name in (*action, *reward, *ending)]:
        raise InputError(f"{outcomes[0]!r} is not known before the action, so it is no feature")

    notes: list[str] = []
    frame, episodes = _sorted(frame, episode, time, notes)
    if ending:
        flags = as_flags(frame[ending[0]])
        if not episode:
            episodes = np.concatenate([[0], np.cumsum(flags[:-1])])
    is_last = np.diff(episodes, append=-1) != 0
    # A last row with no action only shows where the episode ended up.
    is_step = ~(is_last & frame[action].isna().all(axis=1).to_numpy())
    if not is_step.any():
        raise InputError(f"the column {action[0]!r} holds no action")
    rows = np.flatnonzero(is_step)
    step_episodes = np.unique(episodes[rows], return_inverse=True)[1]
    ends_episode = np.diff(step_episodes, append=-1) != 0

    if not episode and not ending:
        notes.append(
            "With no `episode`, each row follows from the one before. If each stands alone, make a "
            "column of row ids the `episode`."
        )
    if ending:
        ended = _flagged_endings(frame[ending[0]], flags, episodes, is_step)[episodes[rows]]
    elif is_flag:
        ended = np.full(len(rows), bool(terminated))
    else:
        ended, guess = guessed_endings(step_episodes)
        notes.append(
            f"`terminated` does not say how episodes stopped, so the guess is that {guess}."
        )
    numbers, found = _read_features(frame[chosen], kinds, features is not None, notes)
    actions = actions_of_columns(frame[action].iloc[rows], kinds)
    rewards = _rewards(frame[reward[0]], is_step)
    obs, names = numbers if is_step.all() else numbers[rows], [feature.name for feature in found]
    doubts = hindsight(obs, names, rewards, step_episodes)
    doubts += [] if time else unnamed_time(frame[chosen], episodes)
    return kind.unchecked(
        obs=obs,
        actions=actions.taken,
        action_labels=actions.labels,
        action_codes=actions.codes,
        rewards=rewards,
        next_obs=numbers.T.take(rows + ~is_last[rows], axis=1).T,
        terminations=ended & ends_episode,
        has_next=~is_last[rows] & ~(ended & ends_episode),
        episodes=step_episodes,
        endings_known=terminated is not None,
        coder=Coder(found, Layout.of_array((len(found),))),
        action_name=", ".join(action),
        reward_name=reward[0],
        notes=notes,
        doubts=doubts,
        _is_in_order=True,
    )


def _columns(frame: pd.DataFrame, names: Any) -> list[str]:
    """The name of a column of vectors stands for all its parts."""
    columns = []
    for name in listed_names(names):
        found = [name] if name in frame else [c for c in frame if c.startswith(f"{name}[")]
        found = found or [c for c in frame if loose_name(c) == loose_name(name)]
        if not found:
            check_choice("column", name, frame.columns)
        columns += found
    return columns


def _sorted(
    frame: pd.DataFrame, episode: list[str], time: list[str], notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows by episode and time, and the (N,) number of each one's episode."""
    episodes = np.zeros(len(frame), np.int64)
    for name in episode:
        refuse_rows(frame[name], frame[name].isna(), "every row needs its episode")
        codes, ids = pd.factorize(frame[name], sort=True)
        episodes = pd.factorize(episodes * len(ids) + codes, sort=True)[0]
    order = np.argsort(episodes, kind="stable")
    if time:
        times = as_times(frame[time[0]])
        later, earlier = order[1:], order[:-1]
        goes_on = episodes[later] == episodes[earlier]
        back = later[goes_on & (times[later] < times[earlier])]
        if 0 < len(back) < _FEW_STEPS_BACK * goes_on.sum():
            notes.append(
                f"{time[0]} goes back in {place(frame[time[0]], back[0])}, so rows were moved. "
                "If it only wraps round, as a clock does, give no `time`."
            )
        order = np.lexsort([times, episodes])
        tied = np.flatnonzero((np.diff(episodes[order]) == 0) & (np.diff(times[order]) == 0))
        if len(tied):
            first, second = (place(frame[time[0]], row) for row in order[tied[0] : tied[0] + 2])
            advice = "" if episode else "; if they are of two episodes, name the episode's column"
            raise InputError(
                f"{first} and {second} have the same {time[0]!r} in one episode, so their order "
                f"is unknown{advice}"
            )
    return frame if (np.diff(order) > 0).all() else frame.iloc[order], episodes[order]


def _rewards(column: pd.Series, is_step: np.ndarray) -> np.ndarray:
    rewards = as_numbers(column).astype(float)
    rule = "every step needs a finite reward: write 0 where there was none"
    refuse_rows(column, ~np.isfinite(rewards) & is_step, rule)
    rule = "that row has no action: put a reward in the row of the action that it followed"
    refuse_rows(column, (np.nan_to_num(rewards) != 0) & ~is_step, rule)
    return rewards[is_step]


def _flagged_endings(
    column: pd.Series, flags: np.ndarray, episodes: np.ndarray, is_step: np.ndarray
) -> np.ndarray:
    """(E,) whether each episode terminated. A flag may be on its last row, or on all of them."""
    n_flagged, n_rows = np.bincount(episodes, flags), np.bincount(episodes)
    step_follows = np.append((np.diff(episodes) == 0) & is_step[1:], False)
    too_early = flags & step_follows & (n_flagged < n_rows)[episodes]
    refuse_rows(
        column,
        too_early,
        "its episode goes on after that; if rows are out of order, name the `time`",
    )
    return n_flagged > 0


def _read_features(
    frame: pd.DataFrame, kinds: Kinds, all_wanted: bool, notes: list[str]
) -> tuple[np.ndarray, list[Feature]]:
    columns, features, empty, unique = [], [], [], []
    for name in frame.columns:
        numbers, feature = read_column(frame[name], kinds)
        is_wanted = all_wanted or name in kinds.categorical
        n_labels = 0 if feature.ordered else len(feature.labels or ())
        if np.isnan(numbers).all() and not is_wanted:
            empty.append(name)
        elif n_labels > max(FEW_VALUES, len(frame) / 2) and not is_wanted:
            unique.append(name)
        else:
            columns.append(numbers)
            features.append(feature)
    if empty:
        notes.append(f"Left out, as empty: {some_names(empty)}.")
    if unique:
        notes.append(f"Left out, as text that seldom repeats: {some_names(unique)}.")
    if whole := [f.name for f in features if f.whole and f.name not in kinds.continuous]:
        notes.append(f"Read as quantities: {some_names(whole)}. If codes, call them `categorical`.")
    if not features:
        raise InputError("the table has no column left to be a feature")
    return side_by_side(columns), features

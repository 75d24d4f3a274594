"""Logged transitions, checked and coded as columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vepm_agents.data.logged_arrays import checked_integers, checked_numbers, require
from vepm_agents.discovery.evidence import Column
from vepm_envs.arguments import check_list
from vepm_envs.errors import InputError


@dataclass(frozen=True)
class Transitions:
    """N steps. Every column has N entries."""

    features: dict[str, Column]
    actions: Column
    rewards: np.ndarray
    next_features: dict[str, np.ndarray]
    terminations: np.ndarray

    def context(self, names: Collection[str]) -> Column:
        """The action together with these features."""
        columns = [column for name, column in self.features.items() if name in names]
        return Column.joint([self.actions, *columns])

    def take(self, rows: np.ndarray) -> Transitions:
        return Transitions(
            {name: column.take(rows) for name, column in self.features.items()},
            self.actions.take(rows),
            self.rewards[rows],
            {name: values[rows] for name, values in self.next_features.items()},
            self.terminations[rows],
        )


def checked_transitions(
    obs: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_obs: ArrayLike,
    terminations: ArrayLike,
    names: Sequence[str] | None,
) -> Transitions:
    """The arguments of `relevant_features` as `Transitions`, or an InputError."""
    states = checked_integers("obs", obs)
    if states.ndim != 2 or states.size == 0:
        raise InputError(f"obs must have shape (transitions, features), not {states.shape}")
    n_rows, n_features = states.shape
    next_states = checked_integers("next_obs", next_obs, states.shape)
    ended = checked_integers("terminations", terminations, (n_rows,))
    require("terminations", ended, (ended == 0) | (ended == 1), "true or false")
    names = _checked_names(names, n_features)
    return Transitions(
        dict(zip(names, map(Column.of, np.ascontiguousarray(states.T)), strict=True)),
        Column.of(checked_integers("actions", actions, (n_rows,))),
        checked_numbers("rewards", rewards, (n_rows,)),
        dict(zip(names, next_states.T, strict=True)),
        ended.astype(bool),
    )


def _checked_names(names: Sequence[str] | None, n_features: int) -> list[str]:
    if names is None:
        return [f"feature_{index}" for index in range(n_features)]
    # A dict of features, as `vepm_envs.features` gives, stands for its names.
    listed = check_list("names", list(names) if isinstance(names, dict) else names)
    if len(listed) != n_features:
        raise InputError(f"obs has {n_features} features, but there are {len(listed)} names")
    for name, count in Counter(listed).items():
        if count > 1 or not isinstance(name, str):
            raise InputError(f"names must be distinct strings, and {name!r} is not")
    return [str(name) for name in listed]

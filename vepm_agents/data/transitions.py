"""A batch of transitions: the one form that every log takes, wherever it came from."""

import copy
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
lazy import pandas as pd

from vepm_agents.data.actions import read_actions
from vepm_agents.data.coder import Coder
from vepm_agents.data.episodes import padding, recover_episodes
from vepm_agents.data.features import Feature, listed_names
from vepm_agents.data.logged_arrays import as_array, checked_numbers, require
from vepm_agents.data.observations import Observations, smallest_space
from vepm_envs.errors import InputError
lazy from vepm_agents.data.collecting import collect
lazy from vepm_agents.data.description import describe
lazy from vepm_agents.data.files import read_file
lazy from vepm_agents.data.libraries import read_minari, read_replay_buffer
lazy from vepm_agents.data.tables import read_table

Names = str | Iterable[str] | None
_BY_ROW = ["obs", "actions", "rewards", "next_obs", "terminations", "dones", "has_next"]
_BY_ROW += ["action_codes", "episodes", "values", "next_values"]


class Transitions:
    """N steps of F features. The arrays are checked once and not copied, so leave them unchanged.

    Args:
        obs: (N, *shape) numbers, a dict of such arrays, or a DataFrame. NaN is a missing value.
        actions: (N,) whole numbers or text, or (N, ...) floats.
        rewards: (N,).
        next_obs: As `obs`; a DataFrame's columns are matched by label. After an episode's last
            step, that episode's last observation.
        terminations: (N,) whether the episode ended. A time limit does not count.
        observation_space: By default an unbounded Box for floats, and for integers the smallest
            Discrete or MultiDiscrete that holds them and 0.
        action_space: Likewise.
        names: One for each feature; by default a table's labels, or "feature_0" and so on.
        episodes: (N,) ids. The rows of each must be in order of time.
        categorical: Features to read as codes, whatever their values suggest.
        continuous: Features to read as quantities.

    Attributes:
        obs: As given if an array. Otherwise (N, F), with text as indices into its labels.
        next_obs: Likewise.
        actions: As given if whole or continuous, and otherwise `action_codes`.
        action_labels: The discrete actions, sorted; None if actions are continuous.
        action_codes: (N,) indices into `action_labels`.
        has_next: (N,) whether the episode went on and its next features are known.
        episodes: (N,) whole numbers or None; see `in_order`.
        endings_known: False if the log did not say whether episodes ended or were cut short.
            `terminations` is then a guess.
        notes: What was assumed or left out in reading the log, a sentence each.
        doubts: Those of its faults that could make a result wrong.
    """

    dones: np.ndarray  # only on the steps that `roll_out` yields
    episodes: np.ndarray | None = None
    endings_known = True
    action_name, reward_name = "action", "reward"
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    _is_in_order = False

    def __init__(
        self,
        obs: Any,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_obs: Any,
        terminations: ArrayLike,
        observation_space: spaces.Space[Any] | None = None,
        action_space: spaces.Space[Any] | None = None,
        *,
        names: Names = None,
        episodes: ArrayLike | None = None,
        categorical: Names = None,
        continuous: Names = None,
    ) -> None:
        seen = Observations(obs, next_obs, observation_space, names, (categorical, continuous))
        self.obs, self.next_obs, self._make_coder = seen.now, seen.following, seen.coder
        n_rows = len(self.obs)
        taken = read_actions(actions, n_rows, action_space)
        self.actions, self.action_labels, self.action_codes = taken
        self.rewards = checked_numbers("rewards", rewards, (n_rows,))
        ended = checked_numbers("terminations", terminations, (n_rows,))
        require("terminations", ended, (ended == 0) | (ended == 1), "true or false")
        self.terminations = ended.astype(bool, copy=False)
        self.has_next = ~self.terminations
        if self.next_obs.dtype.kind == "f":
            following = self.next_obs.reshape(n_rows, -1)
            is_fine = ~np.isinf(following) | self.terminations[:, None]
            require("next_obs", following, is_fine, "finite")
            self.has_next &= ~np.isnan(following).all(axis=1)
        if observation_space is not None:
            self.observation_space = observation_space
        if action_space is not None:
            self.action_space = action_space
        if episodes is not None:
            ids = as_array("episodes", episodes)
            if ids.shape != (n_rows,):
                raise InputError(f"episodes must have shape ({n_rows},), not {ids.shape}")
            self.episodes = np.unique(ids, return_inverse=True)[1]

    @classmethod
    def unchecked(cls, **attributes: Any) -> Self:
        """For vepm's own readers and loops, whose arrays are known to be right."""
        transitions = cls.__new__(cls)
        vars(transitions).update(attributes)
        return transitions

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        action: str | Sequence[str],
        reward: str,
        episode: str | Sequence[str] | None = None,
        time: str | None = None,
        terminated: str | bool | None = None,
        features: Names = None,
        ignore: Names = None,
        categorical: Names = None,
        continuous: Names = None,
    ) -> Self:
        """A row holds the features seen, the action then taken and the reward that followed. The
        next row of its episode holds the next features.

        Args:
            action: Its column, or one for each of its parts.
            reward: Its column.
            episode: The column or columns that tell episodes apart. Without any, the rows are one
                stream, in which `terminated` may mark endings.
            time: Numbers or dates that order an episode's rows. Without it they stay in order.
            terminated: A column; or True if each episode's last row ends it, or False if all were
                cut short.
            features: By default every column that has no other role and is not in `ignore`.
            ignore: Columns that are not features.
            categorical: Features or actions to read as codes.
            continuous: Features or actions to read as quantities.
        """
        roles = action, reward, episode, time, terminated
        return read_table(cls, frame, *roles, features, ignore, categorical, continuous)

    @classmethod
    def read(cls, path: str | Path, *, decimal: str | None = None, **roles: Any) -> Self:
        """A CSV or Parquet table, whose `roles` are the arguments of `from_frame`; or an `.npz` of
        the constructor's arrays, or of a table's columns.

        Args:
            decimal: "." or ",", for a CSV file whose numbers do not show which mark they use.
        """
        return read_file(cls, Path(path).expanduser(), decimal, roles)

    @classmethod
    def from_minari(cls, dataset: Any, *, names: Names = None) -> Self:
        """A Minari dataset, or the id of one on this machine."""
        return read_minari(cls, dataset, names)

    @classmethod
    def from_replay_buffer(cls, buffer: Any, *, names: Names = None) -> Self:
        """A copy of the filled part of a Stable-Baselines3 replay buffer."""
        return read_replay_buffer(cls, buffer, names)

    @classmethod
    def collect(cls, env: Any, n_steps: int, policy: Any = None, seed: int | None = 0) -> Self:
        """`n_steps` steps in an env, a vector env, a `VecEnv` or an id.

        Args:
            policy: An agent with `predict`, or a function from one observation to an action.
                By default, random play.
        """
        return collect(cls, env, n_steps, policy, seed)

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<Transitions of {len(self):,} steps>"

    def __str__(self) -> str:
        return self.describe()

    def describe(self) -> str:
        """How each column was read."""
        return describe(self)

    @functools.cached_property
    def observation_space(self) -> spaces.Space[Any]:
        """As given, or else the smallest that holds `obs` and `next_obs`."""
        return smallest_space(self.obs, self.next_obs)

    @functools.cached_property
    def action_space(self) -> Any:
        """As given, or else the smallest that holds `actions`."""
        return smallest_space(self.actions.astype(int if self.action_labels else float))

    @functools.cached_property
    def coder(self) -> Coder:
        """Turns more observations, or a table, into rows like those of `values`."""
        return vars(self).pop("_make_coder")()

    @property
    def features(self) -> list[Feature]:
        """The name and the kind of each feature, with the labels of a categorical one."""
        return self.coder.features

    @property
    def names(self) -> list[str]:
        """The names of the F features."""
        return self.coder.names

    @functools.cached_property
    def values(self) -> np.ndarray:
        """(N, F) floats. A categorical feature is an index into its labels, and NaN is missing."""
        return self.coder(self.obs.reshape(len(self), -1))

    @functools.cached_property
    def next_values(self) -> np.ndarray:
        """As `values`, one step later. It means nothing where `has_next` is false."""
        return self.coder(self.next_obs.reshape(len(self), -1))

    @property
    def action_values(self) -> np.ndarray:
        """(N, D) floats: continuous actions, or the codes of discrete ones."""
        taken = self.action_codes if self.action_labels else self.actions
        return taken.reshape(len(self), -1).astype(float)

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The constructor's five arrays."""
        return self.obs, self.actions, self.rewards, self.next_obs, self.terminations

    def take(self, rows: Any) -> Self:
        """These rows, by indices or by a mask, with the same features and labels."""
        rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows)
        taken = self._with(_is_in_order=self._is_in_order and bool((np.diff(rows) > 0).all()))
        for name in _BY_ROW:
            if (column := vars(self).get(name)) is not None:
                setattr(taken, name, column[rows])
        if taken.episodes is not None:
            taken.episodes = np.unique(taken.episodes, return_inverse=True)[1]
        return taken

    def select(self, names: Iterable[str]) -> Self:
        """The same steps, with only these in `features`, `values` and `next_values`."""
        selected = self._with(coder=self.coder.select(names))
        for name in ("values", "next_values"):
            vars(selected).pop(name, None)
        return selected

    def without(self, names: Names) -> Self:
        """The same steps, with all features but these."""
        if not (dropped := listed_names(names)):
            return self
        dropped = self.coder.select(dropped).names
        return self.select(name for name in self.names if name not in dropped)

    def in_order(self) -> Self:
        """The same steps with each episode's rows together, in order of time, and `episodes`
        counting up from 0.

        Without ids, episodes are recovered from where a row's `next_obs` is a later row's `obs`,
        and a buffer's unused rows are dropped. If the rows do not join up, `episodes` stays None.
        """
        if self._is_in_order:
            return self
        log, episodes = self, self.episodes
        if episodes is not None:
            order = np.argsort(episodes, kind="stable")
            episodes = episodes[order]
        else:
            blank = padding(self.rewards, self.terminations, self.actions, self.obs, self.next_obs)
            if blank.any() and not blank.all():
                note = f"{blank.sum():,} rows of zeros were dropped, as a buffer's unused part."
                log = self.take(~blank)._with(notes=[*self.notes, note])
            found = recover_episodes(log.obs, log.next_obs, log.has_next)
            order, episodes = found or (np.arange(len(log)), None)
        log = log if (np.diff(order) > 0).all() else log.take(order)
        return log._with(episodes=episodes, _is_in_order=True)

    def _with(self, **changes: Any) -> Self:
        if "_make_coder" in vars(self):  # made now, so that all copies have the same labels
            changes = {"coder": self.coder} | changes
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

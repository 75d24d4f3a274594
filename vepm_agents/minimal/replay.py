"""The latest steps of every env, in order."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.storage.archive import Tree


class Steps(NamedTuple):
    """Transitions in columns. The leading axes of every field are the same."""

    rows: np.ndarray  # (..., F)
    actions: np.ndarray
    rewards: np.ndarray
    next_rows: np.ndarray  # (..., F); at an episode's end, that episode's
    terminated: np.ndarray
    dones: np.ndarray  # terminated, or cut short

    def flat(self) -> Steps:
        """(K, B, ...) to (K * B, ...)."""
        return Steps(*(field.reshape(self.actions.size, *field.shape[2:]) for field in self))

    def take(self, index: np.ndarray | slice) -> Steps:
        return Steps(*(field[index] for field in self))


class Replay:
    """A ring of (time, env) slots."""

    def __init__(self, capacity: int, n_envs: int, n_columns: int, dtype: Any) -> None:
        check_buffer_size(capacity, Box(0, 1, (n_columns,), dtype), copies=2)
        shape = (max(-(-capacity // n_envs), 2), n_envs)
        rows, next_rows = np.zeros((2, *shape, n_columns), dtype)
        flags = np.zeros((2, *shape), bool)
        self._ring = Steps(rows, np.zeros(shape, np.int64), np.zeros(shape), next_rows, *flags)
        (self._length, self.n_envs), self.n_columns = shape, n_columns
        self._time = 0

    def __len__(self) -> int:
        return min(self._time, self._length) * self.n_envs

    @property
    def stored(self) -> Steps:
        """Views of all the steps, (N, ...), in no order."""
        return self._ring.flat().take(slice(len(self)))

    def add(self, step: Steps) -> None:
        slot = self._time % self._length
        for field, values in zip(self._ring, step, strict=True):
            field[slot] = values
        self._time += 1

    def end_episodes(self) -> None:
        """Call when the envs are reset in mid-episode."""
        self._ring.dones[(self._time - 1) % self._length] = True

    def latest(self, n_steps: int) -> Steps:
        """About the last `n_steps`, as (K, n_envs, ...)."""
        n_times = max(1, min(n_steps, len(self)) // self.n_envs)
        return self._ring.take(np.arange(self._time - n_times, self._time) % self._length)

    def runs(self, n_runs: int, length: int, rng: np.random.Generator) -> Steps:
        """(length, n_runs, ...) consecutive steps of one env, every step being as likely."""
        return self._runs(rng.integers(len(self), size=n_runs), length)

    def separate_runs(self, most: int, length: int, rng: np.random.Generator) -> Steps:
        """Up to `most` runs that do not overlap."""
        n_runs = len(self) // self.n_envs // length * self.n_envs
        times, envs = np.divmod(rng.permutation(n_runs)[:most], self.n_envs)
        oldest = max(self._time - self._length, 0)
        return self._runs((oldest + times * length) * self.n_envs + envs, length)

    def get_state(self) -> Tree:
        return {"time": self._time} | {n: a.copy() for n, a in self.stored._asdict().items()}

    def set_state(self, state: Tree) -> None:
        self._time = state["time"]
        for name, field in self.stored._asdict().items():
            field[:] = state[name]

    def _runs(self, starts: np.ndarray, length: int) -> Steps:
        """A run that passes the newest step is done there, and goes on from the oldest."""
        places = (starts + self.n_envs * np.arange(length)[:, None]) % len(self)
        runs = Steps(*(field.take(places, axis=0) for field in self._ring.flat()))
        runs.dones[places // self.n_envs == (self._time - 1) % self._length] = True
        return runs

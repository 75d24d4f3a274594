"""Finding the relevant features while learning, from a log of the transitions so far."""

import numpy as np
from gymnasium.spaces import MultiDiscrete

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.discovery.closure import Closure
from vepm_agents.discovery.counting import CountTest
from vepm_agents.discovery.groups import thresholds
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.table import Table
from vepm_agents.discovery.variables import Variable
from vepm_agents.storage.archive import Tree

_FIRST_SEARCH = 200  # transitions
_GROWTH = 1.5  # so that all the searches together cost about three times the last
_ALPHA, _MOST_PAIRED = 0.01, 1000
_FIELDS = ("values", "actions", "rewards", "next_values", "terminated")


class FeatureSearch:
    """Logs transitions, and searches them each time that they have grown by half."""

    def __init__(self, sizes: list[int], capacity: int) -> None:
        """`sizes` are the features' numbers of values. The last search is due at `capacity`."""
        code = np.min_scalar_type(-max(sizes))
        check_buffer_size(capacity, MultiDiscrete(sizes), "discovery_steps", copies=2)
        vector = (code, (len(sizes),))
        types = (vector, np.int32, np.float64, vector, np.bool_)
        self._log = np.zeros(0, list(zip(_FIELDS, types, strict=True)))
        self._capacity, self._n_logged, self._n_searched = capacity, 0, 0

    @property
    def transitions(self) -> list[np.ndarray]:
        """The arguments of `CountModel.add`."""
        return [self._log[field][: self._n_logged] for field in _FIELDS]

    @property
    def is_due(self) -> bool:
        return self.is_full or self._n_logged >= max(_FIRST_SEARCH, _GROWTH * self._n_searched)

    @property
    def is_full(self) -> bool:
        return self._n_logged >= self._capacity

    def add(self, *transitions: np.ndarray) -> None:
        start, end = self._n_logged, self._n_logged + len(transitions[0])
        if end > len(self._log):
            self._log = np.resize(self._log, max(end, min(2 * end, self._capacity)))
        for field, column in zip(_FIELDS, transitions, strict=True):
            self._log[field][start:end] = column
        self._n_logged = end

    def search(self) -> list[int]:
        """The relevant columns. While none shows, all: the most that could guide exploration."""
        self._n_searched = self._n_logged
        values, actions, rewards, next_values, terminated = self.transitions
        now, following = (
            {str(i): column for i, column in enumerate(np.ascontiguousarray(each.T))}
            for each in (values, next_values)
        )
        # An env's own steps have no gaps, copies or hidden causes, so counting alone is valid.
        table = Table(
            {name: Variable(column, ordered=True, countable=True) for name, column in now.items()},
            [Variable(np.array(actions), ordered=False, countable=True)],
            np.array(rewards),
            following,
            np.array(terminated),
            has_next=~terminated,
            episodes=np.arange(len(rewards)),
        )
        needed = thresholds(len(now), len(table), _ALPHA, 2 if len(now) <= _MOST_PAIRED else 1)
        closure = Closure(table, lambda each: ParentSearch(CountTest(table, each, needed)).run())
        return [int(name) for name in closure.features() or now]

    def get_state(self) -> Tree:
        log = dict(zip(_FIELDS, self.transitions, strict=True))
        return {**log, "n_searched": np.array(self._n_searched)}

    def set_state(self, state: Tree) -> None:
        self._n_logged, self._n_searched = 0, int(state["n_searched"])
        self.add(*(state[field] for field in _FIELDS))

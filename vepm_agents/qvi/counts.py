"""A model made of counts. It grows with what is seen, whatever the number of possible states."""

import itertools
from collections.abc import Sequence

import numpy as np

from vepm_agents.storage.archive import Tree
from vepm_envs.compilation import kernel, rule
from vepm_envs.errors import InputError
from vepm_envs.mdp import check_table_size

# Row 0 of `states` stands for any state never seen, and row 0 of `edges` ends every list.
UNSEEN = END = 0
_UNTIDY = 1.05  # times the number of edges that were last put in order

# Edges are linked into two lists: those out of one pair, and those into one state.
_STATE = np.dtype([("first_in", "i4"), ("changed", "?")], align=True)
_PAIR = np.dtype([("visits", "f8"), ("reward_sum", "f8"), ("first_out", "i4")], align=True)
_EDGE = np.dtype(
    [("count", "f8"), *((name, "i4") for name in ("source", "target", "next_out", "next_in"))]
)


class CountModel:
    """How often each action, in each state, led to each reward sum and next state.

    A state is a combination of the values in `columns`. Each has a row, in order of appearance.
    The visits of a pair that its edges do not account for ended the episode.

    Attributes:
        states: (capacity,) records, of which the first `n_rows` are in use.
        pairs: (capacity, A) records.
        edges: Records, one for each state, action and next state seen.
        reward_range: (2,) the lowest and the highest of 0 and the rewards seen.
    """

    def __init__(self, columns: Sequence[int], n_actions: int) -> None:
        self.columns = np.array(columns, np.intp)
        self.states, self.pairs = np.zeros(1, _STATE), np.zeros((1, n_actions), _PAIR)
        self.edges = np.zeros(1, _EDGE)
        self._n_edges = self._n_tidy = 1
        self.reward_range = np.zeros(2)
        self._key = np.dtype((np.void, 8 * len(columns)))
        self._rows: dict[bytes, int] = {}

    @property
    def n_states(self) -> int:
        """How many have been seen."""
        return len(self._rows)

    @property
    def n_rows(self) -> int:
        return len(self._rows) + 1

    def find(self, values: np.ndarray) -> np.ndarray:
        """The (N,) rows of (N, all features) `values`."""
        return np.array([self._rows.get(key, UNSEEN) for key in self._keys(values)], np.intp)

    def add(
        self,
        values: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_values: np.ndarray,
        terminated: np.ndarray,
    ) -> None:
        """Count N transitions. Values are (N, all features), and the rest are (N,)."""
        rows = self._rows
        sources = [rows.setdefault(key, len(rows) + 1) for key in self._keys(values)]
        targets = [
            UNSEEN if ended else rows.setdefault(key, len(rows) + 1)
            for key, ended in zip(self._keys(next_values), terminated.tolist(), strict=True)
        ]
        self._make_room(len(sources))
        self._n_edges = _count(
            self.states,
            self.pairs,
            self.edges,
            self._n_edges,
            self.reward_range,
            np.array([sources, actions.tolist(), targets], np.intp),
            np.asarray(rewards, np.float64),
        )

    def fade(self, weight: float) -> None:
        """Keep what each pair leads to and pays, with the weight of at most `weight` visits."""
        pairs, (steps, counts) = self.pairs[: self.n_rows], self._listed_edges()
        shares = weight / np.maximum(pairs["visits"], weight)
        pairs["visits"] *= shares
        pairs["reward_sum"] *= shares
        self._relink(steps, counts * shares[steps[0], steps[1]])
        self.states["changed"][: self.n_rows] = True

    def tidy(self) -> None:
        """Put the edges in the order that a sweep reads them, once enough are out of it.

        That changes no result, and makes sweeps of a model larger than the cache much faster.
        """
        if self._n_edges > _UNTIDY * self._n_tidy:
            self._relink(*self._listed_edges())

    def get_state(self) -> Tree:
        pairs, (edges, counts) = self.pairs[: self.n_rows], self._listed_edges()
        keys = np.frombuffer(b"".join(self._rows), np.int64).reshape(-1, len(self.columns))
        return {
            "columns": self.columns,
            "keys": keys,
            "visits": pairs["visits"],
            "reward_sums": pairs["reward_sum"],
            "changed": self.states["changed"][: self.n_rows],
            "edges": edges,
            "counts": counts,
            "reward_range": self.reward_range,
        }

    @classmethod
    def from_state(cls, state: Tree) -> CountModel:
        """The links are made anew, since kernels would follow a file's own anywhere."""
        n_actions, keys = state["visits"].shape[1], state["keys"]
        model = cls(state["columns"], n_actions)
        model._rows = dict(zip(model._as_keys(keys), itertools.count(1)))
        edges, counts = np.array(state["edges"], np.intp), np.array(state["counts"], np.float64)
        bounds = np.array([[model.n_rows], [n_actions], [model.n_rows]])
        if edges.shape != (3, len(counts)) or ((edges < 0) | (edges >= bounds)).any():
            raise InputError("the stored counts name states or actions that do not exist")
        model._make_room(len(counts))
        model._relink(edges, counts)
        pairs = model.pairs[: model.n_rows]
        pairs["visits"], pairs["reward_sum"] = state["visits"], state["reward_sums"]
        model.states["changed"][: model.n_rows] = state["changed"]
        model.reward_range[:] = state["reward_range"]
        return model

    def _keys(self, values: np.ndarray) -> list[bytes]:
        return self._as_keys(values.take(self.columns, 1))

    def _as_keys(self, chosen: np.ndarray) -> list[bytes]:
        keys: np.ndarray = np.ascontiguousarray(chosen, np.int64).view(self._key)
        return keys.ravel().tolist()

    def _listed_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """(3, E) sources, actions and targets, and (E,) counts, in an order that `tidy` keeps."""
        steps, counts = np.empty((3, self._n_edges - 1), np.intp), np.empty(self._n_edges - 1)
        _list_all(self.pairs[: self.n_rows], self.edges, steps, counts)
        return steps, counts

    def _relink(self, steps: np.ndarray, counts: np.ndarray) -> None:
        self.states["first_in"] = self.pairs["first_out"] = END
        _link_all(self.states, self.pairs, self.edges, steps, counts)
        self._n_edges = self._n_tidy = len(counts) + 1

    def _make_room(self, n_new_edges: int) -> None:
        if self.n_rows > len(self.states):
            self.pairs = _grown(self.pairs, self.n_rows)
            self.states = _grown(self.states, self.n_rows)
        if self._n_edges + n_new_edges > len(self.edges):
            self.edges = _grown(self.edges, self._n_edges + n_new_edges)


def _grown(table: np.ndarray, n_rows: int) -> np.ndarray:
    """A copy with zeros added, to twice `n_rows`."""
    check_table_size("the count model", 2 * n_rows * table[:1].size, "model fewer features")
    grown = np.zeros((2 * n_rows, *table.shape[1:]), table.dtype)
    grown[: len(table)] = table
    return grown


@kernel
def _count(
    states: np.ndarray,
    pairs: np.ndarray,
    edges: np.ndarray,
    n_edges: int,
    reward_range: np.ndarray,
    steps: np.ndarray,
    rewards: np.ndarray,
) -> int:
    """`steps` is (3, N): sources, actions and targets. Returns the new number of edges."""
    for i in range(len(rewards)):
        source, action, target = steps[0, i], steps[1, i], steps[2, i]
        pair = pairs[source, action]
        pair.visits += 1
        pair.reward_sum += rewards[i]
        states[source].changed = True
        reward_range[0] = min(reward_range[0], rewards[i])
        reward_range[1] = max(reward_range[1], rewards[i])
        if target == UNSEEN:
            continue
        edge = pair.first_out
        while edge != END and edges[edge].target != target:
            edge = edges[edge].next_out
        if edge == END:
            edge, n_edges = n_edges, n_edges + 1
            _link(states, pairs, edges, edge, source, action, target)
        edges[edge].count += 1
    return n_edges


@kernel
def _link_all(
    states: np.ndarray, pairs: np.ndarray, edges: np.ndarray, steps: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(counts)):
        _link(states, pairs, edges, i + 1, steps[0, i], steps[1, i], steps[2, i])
        edges[i + 1].count = counts[i]


@rule
def _link(
    states: np.ndarray,
    pairs: np.ndarray,
    edges: np.ndarray,
    edge: int,
    source: int,
    action: int,
    target: int,
) -> None:
    new, pair, state = edges[edge], pairs[source, action], states[target]
    new.source, new.target = source, target
    new.next_out, pair.first_out = pair.first_out, edge
    new.next_in, state.first_in = state.first_in, edge


@kernel
def _list_all(pairs: np.ndarray, edges: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> None:
    """Backwards, since linking puts each edge at the front of its list."""
    i = len(counts)
    for row in range(pairs.shape[0] - 1, -1, -1):
        for action in range(pairs.shape[1]):
            edge = pairs[row, action].first_out
            while edge != END:
                i -= 1
                steps[0, i], steps[1, i], steps[2, i] = row, action, edges[edge].target
                counts[i], edge = edges[edge].count, edges[edge].next_out

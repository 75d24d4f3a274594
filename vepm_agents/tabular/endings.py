"""Where episodes end, and where they need not. At discount 1 that decides which values exist."""

import numpy as np
from scipy import sparse

from vepm_envs.compilation import kernel
from vepm_envs.errors import InputError
from vepm_envs.mdp import Block


class Endings:
    """The graph of one block's steps. Masks are (A, S), as the rows of its transitions are.

    Attributes:
        idle: (S,) states after which nothing is ever paid, such as absorbing ones. They count as
            the end of an episode.
    """

    def __init__(self, block: Block, rewards: np.ndarray) -> None:
        """Minus infinity in the (A, S) `rewards` forbids an action."""
        self.allowed = rewards > -np.inf
        self._block = block
        self._sources = sparse.csc_array(block.transitions > 0)
        self.idle = self._ways_to(self.allowed & (rewards != 0), self.allowed) < 0
        self._ends = np.broadcast_to(block.terminations.T > 0, rewards.shape) | self.idle

    def ways_out(self, among: np.ndarray) -> np.ndarray:
        """(S,) actions of `among` that bring an ending nearer, or -1 where none can."""
        return self._ways_to(self._ends & among, among)

    def traps(self, among: np.ndarray) -> np.ndarray:
        """(S,) whether the actions of `among` can keep an episode going for ever, surely."""
        return self._ways_to(self._ends & among, among, among.sum(axis=0)) < 0

    def refuse(self, states: np.ndarray, fault: str) -> None:
        """Name the first of the (S,) mask `states`, if there is one."""
        if states.any():
            index = int(states.argmax())
            features = self._block.features
            values = np.unravel_index(index, tuple(features.values()))
            state = ", ".join(map("{}={}".format, features, values, strict=True))
            raise InputError(
                f"gamma must be below 1 where episodes may never end: from ({state}) {fault}"
            )

    def _ways_to(
        self, goals: np.ndarray, among: np.ndarray, needed: np.ndarray | None = None
    ) -> np.ndarray:
        """(S,) an action that may lead to `goals` in each state where `needed` (or 1) of them may.

        It is -1 elsewhere. A state that needs none is a goal itself.
        """
        n_states = among.shape[1]
        needed = np.ones(n_states, int) if needed is None else needed
        missing = needed - goals.sum(axis=0)
        ways = np.where(missing <= 0, goals.argmax(axis=0), -1)
        queue, reached = np.empty(n_states, int), np.flatnonzero(missing <= 0)
        queue[: len(reached)] = reached
        starts, rows = self._sources.indptr.astype(int), self._sources.indices.astype(int)
        _search_back(starts, rows, (among & ~goals).ravel(), missing, ways, queue, len(reached))
        return ways


@kernel
def _search_back(
    starts: np.ndarray,
    rows: np.ndarray,
    unused: np.ndarray,
    missing: np.ndarray,
    ways: np.ndarray,
    queue: np.ndarray,
    end: int,
) -> None:
    """Breadth-first search against the steps, from the first `end` states of `queue`."""
    position = 0
    while position < end:
        for entry in range(starts[queue[position]], starts[queue[position] + 1]):
            action, state = divmod(rows[entry], len(ways))
            if unused[rows[entry]]:
                unused[rows[entry]] = False
                missing[state] -= 1
                if missing[state] == 0:
                    ways[state], queue[end] = action, state
                    end += 1
        position += 1

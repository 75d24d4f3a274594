"""What a log does not say of its episodes: which rows they hold, and how they ended."""

import numpy as np

_MOST_ENVS = 1024
_SAMPLE = 2048  # rows, on which each number of interleaved envs is tried
_LEAST_LINKED = 0.5  # of the steps after which the episode went on
_LEAST_PADDING = 32


def padding(*columns: np.ndarray) -> np.ndarray:
    """(N,) marks on long runs of rows that are all zero, as in the unused part of a buffer.

    `columns` are (N, ...), and the last is `next_obs`.
    """
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        rows = np.flatnonzero(blank)
        blank[rows] = ~column[rows].any(axis=tuple(range(1, column.ndim)))
    starts, ends = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2).T
    marks = np.zeros(len(blank), bool)
    for start, end in np.column_stack([starts, ends])[ends - starts >= _LEAST_PADDING]:
        # A real stay in the zero state is entered by a step that leads there.
        marks[start:end] = columns[-1][start - 1].any() or end == len(blank)
    return marks


def recover_episodes(
    obs: np.ndarray, next_obs: np.ndarray, goes_on: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """An order of the rows that follows each episode through, and the episode of each row so
    ordered, both (N,). None if the rows do not join up. `obs` and `next_obs` are (N, ...).
    """
    if not goes_on.any():
        return np.arange(len(obs)), np.arange(len(obs))
    dtype = np.result_type(obs, next_obs)
    now, following = (_fingerprints(each.astype(dtype, copy=False)) for each in (obs, next_obs))
    order: np.ndarray | None
    if stride := _stride(now, following, goes_on):
        order = np.argsort(np.arange(len(now)) % stride, kind="stable")
    elif (order := _chained(now, following, goes_on)) is None:
        return None
    before, after = order[:-1], order[1:]
    joined = goes_on[before] & (following[before] == now[after])
    if not stride:  # copies of a row lie side by side
        joined |= (now[before] == now[after]) & (following[before] == following[after])
    return order, np.concatenate([[0], np.cumsum(~joined)])


def guessed_endings(episodes: np.ndarray) -> tuple[np.ndarray, str]:
    """(N,) whether each row's episode seems to have ended, not met a time limit; and in words."""
    lengths = np.bincount(episodes)
    is_cut = lengths == lengths.max()
    if is_cut.sum() == 1 < len(lengths) or lengths.max() == 1:
        is_cut[:] = False
    guess = "all were cut short" if is_cut.all() else "each ended at its last step"
    if is_cut.any() and not is_cut.all():
        guess = f"those of {lengths.max():,} steps were cut short, and the others ended"
    return ~is_cut[episodes], guess


def _fingerprints(obs: np.ndarray) -> np.ndarray:
    """(N,) numbers that are equal for equal rows, and all but never for others."""
    rows = obs.reshape(len(obs), -1)
    bits = rows.view(f"u{rows.itemsize}")
    weights = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    if rows.dtype.kind == "f" and rows.itemsize == 8:
        bits = bits ^ (bits >> 32)  # a round float has only high bits, which a product would lose
    return np.einsum("ij,j->i", bits, weights)


def _stride(now: np.ndarray, following: np.ndarray, goes_on: np.ndarray) -> int | None:
    """The number of envs whose steps are interleaved, which is 1 for a log in plain order."""
    most = min(_MOST_ENVS, len(now) // 2)
    rows = np.flatnonzero(goes_on[: len(now) - most])
    if not (most and len(rows)):
        return None
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE), dtype=int)]
    if (now[rows + 1] == following[rows]).all():
        return 1
    linked = (now[rows[:, None] + np.arange(1, most + 1)] == following[rows, None]).mean(axis=0)
    chance = (np.random.default_rng(0).choice(now, len(rows)) == following[rows]).mean()
    is_clear = linked.max() - chance >= _LEAST_LINKED * (1 - chance)
    return int(linked.argmax()) + 1 if is_clear else None


def _chained(now: np.ndarray, following: np.ndarray, goes_on: np.ndarray) -> np.ndarray | None:
    """For shuffled rows whose states never recur, so that a next obs names the next row."""
    states, firsts, state_of = np.unique(now, return_index=True, return_inverse=True)
    is_copy = following == following[firsts][state_of]
    found = np.searchsorted(states, following[firsts]).clip(max=len(states) - 1)
    linked = goes_on[firsts] & (states[found] == following[firsts])
    merges = linked.sum() - len(np.unique(found[linked]))
    if not is_copy.all() or merges or linked.sum() < _LEAST_LINKED * goes_on[firsts].sum():
        return None
    successors, ranks = np.where(linked, found, -1).tolist(), [-1] * len(states)
    rank = 0
    for state in np.setdiff1d(np.arange(len(states)), found[linked]).tolist():
        while state >= 0:
            ranks[state], rank, state = rank, rank + 1, successors[state]
    if rank < len(states):  # some go round in a circle
        return None
    return np.argsort(np.array(ranks)[state_of], kind="stable")

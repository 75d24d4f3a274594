"""Double DQN with one weight for each cluster and action, compiled.

As in the reproducibility study, it acts in the world and learns from the model's next states. The
logged transitions stand in for the world, so it takes no env steps.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vepm_agents.double_q import double_q_target, first_best
from vepm_agents.model_learning.finite.aggregation import Aggregation
from vepm_agents.model_learning.finite.counts import Counts
from vepm_agents.model_learning.finite.low_rank import LowRankBellman
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_envs.compilation import kernel, rule
from vepm_envs.errors import InputError
from vepm_envs.kernels import copy_into
from vepm_envs.mdp import check_table_size
from vepm_envs.streams import below, chance, new_stream, uniform

_RESTART_CHANCE = 0.01  # so that a policy that is stuck still sees the other states
_STEPS_PER_POLL = 20_000
_RECORD = np.dtype(
    [("cluster", "i4"), ("action", "i4"), ("next", "i4"), ("reward", "f8"), ("discount", "f8")],
    align=True,
)


class _Draws(NamedTuple):
    """Rows of a sparse matrix to draw columns from, with the running total of all its entries."""

    starts: np.ndarray
    columns: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray | sparse.csr_array) -> _Draws:
        rows = sparse.csr_array(weights)
        totals = np.concatenate([[0.0], np.cumsum(rows.data, dtype=float)])
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), totals)


def linear_double_dqn(
    bellman: LowRankBellman,
    counts: Counts,
    aggregation: Aggregation,
    settings: ModelLearnerSettings,
    rng: np.random.Generator,
) -> np.ndarray:
    """(S, A) action values, the same for all the states of a cluster."""
    n_actions, n_clusters = len(bellman.rewards), len(aggregation.centroids)
    n_records = min(settings.dqn_buffer_size, settings.dqn_steps)
    check_table_size("the replay", 4 * n_records, "lower dqn_buffer_size")
    next_clusters = bellman.transitions.expected(aggregation.features).reshape(-1, n_clusters)
    # A last column, one past the states, stands for the end of the episode.
    endings = np.maximum(counts.visits, 1) - counts.continuations
    logged = sparse.hstack([counts.successors, sparse.csr_array(endings.reshape(-1, 1))], "csr")
    weights, target = np.zeros((2, n_clusters, n_actions))
    learn = functools.partial(
        _learn,
        weights,
        target,
        np.zeros(n_records, _RECORD),
        _Draws.of(counts.visits.sum(axis=0, keepdims=True)),
        _Draws.of(logged),
        _Draws.of(next_clusters),
        aggregation.clusters.astype(np.int64),
        bellman.rewards,
        bellman.discounts,
        settings.dqn_steps,
        settings.dqn_steps_per_update,
        settings.dqn_updates_per_target,
        settings.dqn_batch_size,
        settings.dqn_learning_rate,
        settings.dqn_exploration_eps,
        new_stream(rng),
    )
    state = len(counts.states)
    for first_step in range(0, settings.dqn_steps, _STEPS_PER_POLL):
        state = learn(first_step, state)
        bellman.poll()
    if not np.isfinite(weights).all():
        raise InputError("Double DQN diverged: lower dqn_learning_rate")
    return weights[aggregation.clusters]


@kernel
def _learn(
    weights: np.ndarray,
    target: np.ndarray,
    replay: np.ndarray,
    starts: _Draws,
    logged: _Draws,
    modelled: _Draws,
    clusters: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    n_steps: int,
    steps_per_update: int,
    updates_per_target: int,
    batch_size: int,
    learning_rate: float,
    eps: float,
    stream: np.ndarray,
    first_step: int,
    state: int,
) -> int:
    """Go on from `state` for a while, and return the state reached."""
    n_actions, n_states = rewards.shape
    for step in range(first_step, min(first_step + _STEPS_PER_POLL, n_steps)):
        if state == n_states or chance(stream, _RESTART_CHANCE):
            state = _draw(starts, 0, stream)
        cluster = clusters[state]
        exploring = chance(stream, max(eps, 1 - 5 * step / n_steps))
        action = below(stream, n_actions) if exploring else first_best(weights[cluster])
        new, pair = replay[step % len(replay)], action * n_states + state
        new.cluster, new.action, new.next = cluster, action, _draw(modelled, pair, stream)
        new.reward, new.discount = rewards[action, state], discounts[action, state]
        state = _draw(logged, pair, stream)

        if step % steps_per_update == 0:
            rate = learning_rate * min(1.0, 2 * (1 - step / n_steps))
            for _ in range(batch_size):
                old = replay[below(stream, min(step + 1, len(replay)))]
                wanted = double_q_target(
                    old.reward, old.discount, weights[old.next], target[old.next]
                )
                weights[old.cluster, old.action] += rate * (
                    wanted - weights[old.cluster, old.action]
                )
        if step % (steps_per_update * updates_per_target) == 0:
            copy_into(target, weights)
    return state


@rule
def _draw(rows: _Draws, row: int, stream: np.ndarray) -> int:
    low, high = rows.starts[row], rows.starts[row + 1]
    point = rows.totals[low] + uniform(stream) * (rows.totals[high] - rows.totals[low])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if rows.totals[middle] <= point else (low, middle)
    return rows.columns[low]

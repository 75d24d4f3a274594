"""Which inputs are tied to the task: a screen that needs no reward, and copes with whole grids.

An input is *linked* if an action or a linked input foretells its change, or if it foretells the
reward, the ending or a linked input's change. What is left moves on its own and affects nothing.

Each test sums a product over short runs of steps, with both factors centred within the run. So a
slow drift, or anything that is constant through an episode, adds nothing, and runs are as good
as independent. The sum over the root of its squared terms then has tails no heavier than a
Gaussian's, whatever the data (Efron, "Student's t-Test under Symmetry Conditions").
"""

import math

import numpy as np

from vepm_agents.minimal.coding import Coding
from vepm_agents.minimal.replay import Steps

RUN_LENGTH = 8
_FALSE_LINKS = 1e-3  # a bound on the chance of any, in one round of tests
_MOST_IN_PRODUCTS = 32  # linked units, past which their joint effects with others go untested


def linked_inputs(
    runs: Steps, coding: Coding, owners: np.ndarray, n_actions: int, known: np.ndarray
) -> np.ndarray:
    """The mask `known` over the inputs, with all that `runs` (K, B, ...) link to them or the task.

    `coding` covers the columns to test, and `owners` (F,) gives each column's input.
    """
    steps, unit_owners, linked = runs.flat(), owners[coding.columns], known.copy()
    states = coding(steps.rows)
    changes = coding(steps.next_rows) - states
    surprises, sizes = _surprises(states, changes), _standard(np.abs(changes))
    actions = np.eye(n_actions, dtype=np.float32)[steps.actions]
    ends = _standard(np.stack([steps.rewards, steps.terminated], axis=1))
    is_amount = np.arange(states.shape[1]) < coding.n_amounts

    causes, effects = actions, np.hstack([ends, _products(ends, actions - actions.mean(axis=0))])
    fresh = linked[unit_owners]
    while len(rest := np.flatnonzero(~linked[unit_owners])):
        # Sizes show what a symmetry hides, as that of a cosine.
        causes = np.hstack([causes, states[:, fresh], np.abs(states[:, fresh & is_amount])])
        effects = np.hstack([effects, surprises[:, fresh]])
        if fresh.sum() <= _MOST_IN_PRODUCTS:
            effects = np.hstack([effects, _products(ends, _standard(states[:, fresh]))])
        is_moved = _is_tied(surprises[:, rest], causes) | _is_tied(sizes[:, rest], causes)
        found = rest[is_moved | _is_tied(states[:, rest], effects)]
        if not len(found):
            break
        fresh = np.isin(unit_owners, unit_owners[found])
        linked[unit_owners[found]] = True
        causes = effects = states[:, :0]
    return linked


def _is_tied(candidates: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(C,) whether each column of `candidates` (K * B, C) goes with any of `others`."""
    if not (candidates.size and others.size):
        return np.zeros(candidates.shape[1], bool)
    left, right = _centred_in_runs(candidates), _centred_in_runs(others)
    # Taking steps as independent is cheap, and good enough to pick each one's likeliest partner.
    rough = (left.T @ right) ** 2 / (np.square(left.T) @ np.square(right) + 1e-12)
    products = left * right[:, rough.argmax(axis=1)]
    terms = products.reshape(RUN_LENGTH, -1, left.shape[1]).sum(axis=0, dtype=float)
    threshold = 2 * math.log(rough.size / _FALSE_LINKS)
    return terms.sum(axis=0) ** 2 > threshold * (np.square(terms).sum(axis=0) + 1e-6)


def _surprises(states: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Each unit's change, less the line through its own value."""
    before = _standard(states)
    return _standard(changes - before * (before * changes).mean(axis=0))


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _standard(values: np.ndarray) -> np.ndarray:
    """A column that varies only by rounding becomes 0."""
    centred = values - values.mean(axis=0, dtype=float).astype(values.dtype)
    spreads = np.sqrt(np.square(centred).mean(axis=0))
    varies = spreads > 1e-5 * np.abs(values).max(axis=0, initial=0)
    return (centred / np.where(varies, spreads, np.inf)).astype(np.float32)


def _centred_in_runs(values: np.ndarray) -> np.ndarray:
    runs = values.reshape(RUN_LENGTH, -1, values.shape[1])
    return (runs - runs.mean(axis=0)).reshape(values.shape)

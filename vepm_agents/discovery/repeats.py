"""Telling copied rows, as from sampling a replay buffer, from new visits to a state.

Copies make chance look like evidence. Dropping every identical row would be wrong too, since in a
small world that is nearly all the evidence. What gives copies away is that an outcome which varies
at random from state to state does not vary between the visits to one state.
"""

import math
from collections.abc import Iterable

import numpy as np

from vepm_agents.discovery.evidence import Column
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.transitions import Transitions

# Fewer revisits than this share of the rows, or copies than this for each, mislead no test.
_FEW_REVISITS, _FEW_COPIES = 0.05, 1.25
# An outcome is judged if chance would spread it this much between states, and a spread is trusted
# to within this many standard deviations.
_LEAST_SPREAD, _DEVIATIONS = 20, 3
# Rows are thinned by this many times their copies, since the copies that remain still add up.
_MARGIN = 2


def without_copies(data: Transitions, searches: Iterable[ParentSearch]) -> Transitions | None:
    """A part of `data` with hardly any copies, or None if the outcomes of `searches` show none."""
    states = _states_and_actions(data)
    if states.size > (1 - _FEW_REVISITS) * len(states.codes):
        return None
    # Copies cannot mislead a search that sees each state once.
    once = data.take(_thinned(states, math.inf))
    copies, is_shown = math.inf, False
    for search in searches:
        parents = search.rerun_on(once).parents
        rows, outcome, _ = search.outcome_in(data)
        seen, by_chance = _spread(data.context(parents).take(rows), states.take(rows), outcome)
        if by_chance < _LEAST_SPREAD:
            continue
        error = _DEVIATIONS * math.sqrt(2 * by_chance)
        # A parent that was missed spreads one outcome, but copies spread them all.
        copies = min(copies, (seen + error) / by_chance)
        if copies < _FEW_COPIES:
            return None
        is_shown = is_shown or (seen - error > by_chance and _hides_no_parent(once, parents))
    return data.take(_thinned(states, _MARGIN * copies)) if is_shown else None


def _hides_no_parent(once: Transitions, parents: frozenset[str]) -> bool:
    """Whether a search that sees each state once had the means to find one more parent.

    It has none if that parent would tell all states apart, as a maze's second coordinate does.
    """
    contexts = (once.context(parents | {name}).codes for name in once.features)
    return bool(parents) and all(2 * len(np.unique(codes)) <= len(codes) for codes in contexts)


def _states_and_actions(data: Transitions) -> Column:
    """By a 64-bit hash, as `Column.joint` would sort once for every few features."""
    rng, hashes = np.random.default_rng(0), np.zeros(len(data.rewards), np.uint64)
    for column in data.actions, *data.features.values():
        hashes += rng.integers(2**64, size=column.size, dtype=np.uint64)[column.codes]
    return Column.of(hashes)


def _thinned(states: Column, copies: float) -> np.ndarray:
    """One row in `copies` of each state, and at least one. No outcome has a say in which."""
    order = np.random.default_rng(0).permutation(len(states.codes))
    order = order[np.argsort(states.codes[order], kind="stable")]
    codes, counts = states.codes[order], np.bincount(states.codes)
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[codes]
    return np.sort(order[ranks < np.maximum(counts // copies, 1)[codes]])


def _spread(context: Column, states: Column, outcome: Column) -> tuple[float, float]:
    """How much the outcome differs between the states of a context, and how much by chance.

    This is an analysis of variance, with Gini's impurity for the variance.
    """
    n_rows = np.bincount(context.codes, minlength=context.size)
    n_states = np.bincount(context.codes, 1 / np.bincount(states.codes)[states.codes], context.size)
    total = _impurity(context, outcome)
    by_chance = total @ ((n_states - 1) / np.maximum(n_rows - 1, 1))
    return total.sum() - _impurity(states, outcome).sum(), by_chance


def _impurity(groups: Column, outcome: Column) -> np.ndarray:
    """For each group, its rows times the chance that two of them differ."""
    cells = Column.joint([groups, outcome]).codes
    share = np.bincount(cells)[cells] / np.bincount(groups.codes)[groups.codes]
    return np.bincount(groups.codes, 1 - share, groups.size)

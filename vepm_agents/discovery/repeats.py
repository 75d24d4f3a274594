"""Telling copied rows, as from sampling a replay buffer, from new visits to a state.

Copies make chance look like evidence. Dropping every identical row would be wrong too, since in a
small world that is nearly all the evidence. What gives copies away is that an outcome which varies
at random from state to state does not vary between the visits to one state.
"""

import math
from collections.abc import Iterator

import numpy as np

from vepm_agents.discovery.closure import Closure
from vepm_agents.discovery.codes import Codes
from vepm_agents.discovery.counting import CountTest
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.table import REWARD, TERMINATION, Outcome, Table

# Fewer revisits than this share of the rows, or copies than this for each, mislead no test.
_FEW_REVISITS, _FEW_COPIES = 0.05, 1.25
# An outcome is judged if chance would spread it this much between states, and a spread is trusted
# to within this many standard deviations.
_LEAST_SPREAD, _DEVIATIONS = 20, 3
# Rows are thinned by this many times their copies, since the copies that remain still add up.
_MARGIN = 2
_RUN, _MOST_STUTTERS = 10, 0.3
_MOST_HASHED, _MANY_STATES = 8, 200


def without_copies(table: Table, thresholds: list[float]) -> tuple[Table, list[str]]:
    """A part of `table` with hardly any copies, and what seemed relevant with them, if known."""
    if not all(variable.countable for variable in [*table.actions, *table.features.values()]):
        return _without_exact_copies(table), []
    if (real := _with_few_copies(table, thresholds[:2])) is None:
        return table, []
    return real, _counted(table, thresholds[:1]).features()


def _counted(table: Table, thresholds: list[float]) -> Closure:
    return Closure(table, lambda each: ParentSearch(CountTest(table, each, thresholds)).run())


def _without_exact_copies(table: Table) -> Table:
    """Measurements never recur by chance, so a step that is there twice in full is a copy."""
    measured = [v for v in table.features.values() if not v.countable][:_MOST_HASHED]
    if not measured:
        return table
    states = _hashed([variable.values for variable in [*measured, *table.actions]])
    n_repeats = len(table) - len(np.unique(states))
    if n_repeats < _FEW_REVISITS * len(table) or len(table) - n_repeats < _MANY_STATES:
        return table
    states = _hashed([variable.values for variable in [*table.features.values(), *table.actions]])
    following = [np.where(table.has_next, values, 0) for values in table.next_values.values()]
    firsts = np.unique(states, return_index=True)[1]
    n_steps = len(np.unique(states + _hashed([table.rewards, *following])))
    is_copied = n_steps - len(firsts) < 0.01 * (len(table) - len(firsts))
    return table.take(np.sort(firsts)) if is_copied else table


def _with_few_copies(table: Table, thresholds: list[float]) -> Table | None:
    """For whole numbers. None if no outcome shows copies."""
    states = Codes.of(_hashed([v.values for v in [*table.actions, *table.features.values()]]))
    if states.size > (1 - _FEW_REVISITS) * len(table) or _runs_differ(table, states):
        return None
    # Copies cannot mislead a search that sees each state once.
    once = table.take(_thinned(states, math.inf))
    copies, is_shown = math.inf, False
    for outcome in _outcomes(table, thresholds):
        parents = ParentSearch(CountTest(once, outcome, thresholds)).run().parents
        has_outcome, codes = table.read_codes(outcome)
        rows = np.flatnonzero(has_outcome)
        seen, by_chance = _spread(
            *(c.take(rows) for c in (table.cells(outcome, parents), states, codes))
        )
        if by_chance < _LEAST_SPREAD:
            continue
        error = _DEVIATIONS * math.sqrt(2 * by_chance)
        # A parent that was missed spreads one outcome, but copies spread them all.
        copies = min(copies, (seen + error) / by_chance)
        if copies < _FEW_COPIES:
            return None
        is_shown = is_shown or (
            seen - error > by_chance and _hides_no_parent(once, outcome, parents)
        )
    return table.take(_thinned(states, _MARGIN * copies)) if is_shown else None


def _runs_differ(table: Table, states: Codes) -> bool:
    """Whether the rows join up into runs of steps that do not recur, as copies of them would."""
    n_runs = len(table) - _RUN + 1
    is_whole = table.episodes[:n_runs] == table.episodes[_RUN - 1 :] if n_runs > 0 else []
    if 2 * np.count_nonzero(is_whole) < len(table):
        return False
    runs = _hashed([states.codes[i : n_runs + i] for i in range(_RUN)])[is_whole]
    stutters = np.mean(states.codes[1:] == states.codes[:-1])
    return len(np.unique(runs)) > (1 - _FEW_REVISITS) * len(runs) and stutters < _MOST_STUTTERS


def _outcomes(table: Table, thresholds: list[float]) -> Iterator[Outcome]:
    """Those that matter. The first two, which need no search, usually settle the question."""
    yield from (REWARD, TERMINATION)
    for name in _counted(table, thresholds[:1]).features():
        yield Outcome("next", (name,))


def _hides_no_parent(once: Table, outcome: Outcome, parents: frozenset[str]) -> bool:
    """Whether a search that sees each state once had the means to find one more parent.

    It has none if that parent would tell all states apart, as a maze's second coordinate does.
    """
    contexts = (once.cells(outcome, parents | {name}).codes for name in once.features)
    return bool(parents) and all(2 * len(np.unique(codes)) <= len(codes) for codes in contexts)


def _hashed(columns: list[np.ndarray]) -> np.ndarray:
    """(N,) 64-bit hashes of the rows, as `Codes.joint` would sort once for every few columns."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.astype(float).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes


def _thinned(states: Codes, copies: float) -> np.ndarray:
    """One row in `copies` of each state, and at least one. No outcome has a say in which."""
    order = np.random.default_rng(0).permutation(len(states.codes))
    order = order[np.argsort(states.codes[order], kind="stable")]
    codes, counts = states.codes[order], np.bincount(states.codes)
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[codes]
    return np.sort(order[ranks < np.maximum(counts // copies, 1)[codes]])


def _spread(context: Codes, states: Codes, outcome: Codes) -> tuple[float, float]:
    """How much the outcome differs between the states of a context, and how much by chance.

    This is an analysis of variance, with Gini's impurity for the variance.
    """
    n_rows = np.bincount(context.codes, minlength=context.size)
    n_states = np.bincount(context.codes, 1 / np.bincount(states.codes)[states.codes], context.size)
    total = _impurity(context, outcome)
    by_chance = total @ ((n_states - 1) / np.maximum(n_rows - 1, 1))
    return total.sum() - _impurity(states, outcome).sum(), by_chance


def _impurity(groups: Codes, outcome: Codes) -> np.ndarray:
    """For each group, its rows times the chance that two of them differ."""
    cells = Codes.joint([groups, outcome]).codes
    share = np.bincount(cells)[cells] / np.bincount(groups.codes)[groups.codes]
    return np.bincount(groups.codes, 1 - share, groups.size)

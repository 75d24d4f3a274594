"""Columns that are entangled with the action: those it followed, and those that followed it."""

import numpy as np
from scipy.special import pdtr

from vepm_agents.discovery.closure import Closure
from vepm_agents.discovery.codes import Codes
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.regression import RegressionTest
from vepm_agents.discovery.table import ACTION, Outcome, Table

# An action is untried in some states if it has under this share of its usual rate there, which is
# also clearly under the fair share, and these rows are too few to show what it does.
_UNTRIED_SHARE, _FAIR_SHARE, _ENOUGH_ROWS, _CLEARLY = 0.04, 0.1, 100, 1e-3
_RANGES, _MOST_OTHERS = 3, 3
_JUDGED_ROWS = 8000
_GIVES_AWAY, _ADDS_NOTHING, _ROUNDING = 0.3, 0.97, 0.003


def hidden_by_policy(policy: ParentSearch, kept: list[str]) -> list[str]:
    """The dropped features that fixed the action so nearly that what they do cannot be seen."""
    table = policy.test.table
    followed = sorted(table.in_order(policy.parents), key=lambda name: -policy.score(name))
    hidden = []
    for name in table.in_order(policy.parents.difference(kept)):
        others = [table.features[n].coarse(_RANGES) for n in followed if n != name][:_MOST_OTHERS]
        anywhere = Codes(np.zeros(len(table), np.int32), 1)
        own = table.features[name].coarse(_RANGES)
        contexts = [anywhere, Codes.joint(others)] if others else [anywhere]
        if any(
            _has_untried(context, own, action.coarse(_RANGES))
            for context in contexts
            for action in table.actions
        ):
            hidden.append(name)
    return hidden


def _has_untried(context: Codes, own: Codes, action: Codes) -> bool:
    """Whether an action that is usual in a context is all but unseen with one value of `own`."""
    states = Codes.joint([context, own])
    seen, usual = (
        np.bincount(
            each.codes.astype(np.int64) * action.size + action.codes, None, each.size * action.size
        ).reshape(each.size, -1)
        for each in (states, context)
    )
    context_of = np.zeros(states.size, np.intp)
    context_of[states.codes] = context.codes
    rates = usual / np.maximum(usual.sum(axis=1, keepdims=True), 1)
    expected = seen.sum(axis=1, keepdims=True) * rates[context_of]
    is_rare = (seen < _UNTRIED_SHARE * expected) & (seen < _ENOUGH_ROWS)
    return bool((pdtr(seen[is_rare], _FAIR_SHARE * expected[is_rare]) < _CLEARLY).any())


def leaks(closure: Closure) -> dict[str, Outcome]:
    """The kept columns that seem to be recorded after the action, and what each gives away.

    Such a column all but fixes an outcome, and leaves nothing to the action or to the state that
    would otherwise explain it. So would a true state, but that lasts, and responds to the action.
    """
    followed, searches = closure.search(ACTION).parents, closure.searches()
    # A feature whose next value is given away seems not to last, so those leaks must go first.
    for some in searches[2:], searches[:2]:
        found = {}
        for search in some:
            outcome = search.outcome
            for name in closure.table.in_order(search.parents.difference(outcome.names)):
                own = closure.search_of_next(name)
                is_suspect = name in followed if outcome.names else name not in own.parents
                if is_suspect and _gives_away(closure.table.part(_JUDGED_ROWS), name, search, own):
                    found[name] = outcome
        if found:
            break
    return found


def _gives_away(table: Table, name: str, search: ParentSearch, own: ParentSearch) -> bool:
    """`own` is the search for the next value of `name`, which is a parent in `search`."""
    thresholds, others = search.test.thresholds[:2], search.parents - {name}
    test = RegressionTest(table, search.outcome, thresholds)
    left = test.unexplained(search.parents) + _ROUNDING
    if _action_matters(test, search.parents) or left > _GIVES_AWAY * test.unexplained(others):
        return False
    blind = RegressionTest(table.without([name]), search.outcome, thresholds)
    parents = ParentSearch(blind, others).run().parents
    own_test = RegressionTest(table, own.outcome, thresholds)
    if search.outcome.names:
        return _action_matters(blind, parents) and not _action_matters(own_test, own.parents)
    if _action_matters(blind, parents):
        return bool(parents)  # with no other cause, the policy may just have followed it
    # What was measured late is foretold better by its own row than by the row before.
    is_late = blind.unexplained(parents) < own_test.unexplained(own.parents)
    is_driven = not own.parents.isdisjoint(parents - others)
    return is_late and is_driven and left < _GIVES_AWAY * blind.unexplained(parents)


def _action_matters(test: RegressionTest, given: frozenset[str]) -> bool:
    with_it, without = test.unexplained(given), test.unexplained(given, with_action=False)
    return with_it + _ROUNDING < _ADDS_NOTHING * without

"""Why an answer may be wrong, in words that say what data would settle it."""

from collections.abc import Iterator

import numpy as np

from vepm_agents.data.features import some_names
from vepm_agents.discovery.closure import Closure
from vepm_agents.discovery.parents import BlindSpots, ParentSearch
from vepm_agents.discovery.table import Outcome

_FAINT = 2  # thresholds
_SLOW, _LONGEST_RUN = 0.9, 100


def about_leak(name: str, outcome: Outcome) -> str:
    return (
        f"{name} gives away {outcome.label}, as if it were recorded after the action, so it was "
        "left out; log the value that it had before the action"
    )


def about_policy(names: list[str]) -> str:
    return (
        f"the action followed {some_names(names)} so closely that other actions were not tried "
        "in the same states, so it is kept without proof; log steps with other actions, or leave "
        "it out if it was recorded after the action"
    )


def about_copies(names: list[str]) -> str:
    return (
        f"{some_names(names)} seemed to matter only through rows that look copied; pass each step "
        "once"
    )


def about_dropped(closure: Closure, spots: list[BlindSpots]) -> Iterator[str]:
    """`spots` are those of `closure.searches()`."""
    table, kept, searches = closure.table, closure.features(), closure.searches()
    if not table.rewards.any():
        yield "no reward was seen, so what it depends on is unknown; log episodes that earn one"
    elif not kept:
        yield "nothing was seen to depend on the state; log more steps, or more varied ones"
    dropped = [name for name in table.features if name not in kept]
    if not dropped:
        return
    if not table.has_next.any() and not table.terminations.all():
        yield "no row has a next one, so what moves the features is unknown; log whole episodes"
    if constant := [name for name in dropped if not table.features[name].varies]:
        yield f"{some_names(constant)} never varied; log steps with other values"
    if close := [n for n in dropped if any(s.score(n) > s.test.close for s in searches)]:
        yield f"{some_names(close)} came close to the threshold; twice the rows should settle it"
    if faint := [name for name in kept if _is_faint(closure.dependants(name), name)]:
        yield (
            f"the effect of {some_names(faint)} only just shows, so another of its size could have "
            "been missed; twice the rows should settle it"
        )
    for search, spot in zip(searches, spots, strict=True):
        yield from spot.doubts
        if unproven := [name for name in dropped if name in spot.unproven]:
            yield (
                f"{search.outcome.label} goes with {some_names(unproven)}, but in too few "
                "episodes or events to rule out chance; log more episodes"
            )
        if unsettled := [name for name in search.unsettled if name in dropped]:
            yield (
                f"{search.outcome.label} seemed to depend on {some_names(unsettled)} as part of a "
                "group, but not singly; log more steps"
            )


def _is_faint(dependants: list[ParentSearch], name: str) -> bool:
    return any(search.score(name) < _FAINT * search.test.thresholds[0] for search in dependants[:1])


def about_order(closure: Closure) -> Iterator[str]:
    """For a log whose episodes are unknown, where a slow feature could owe its score to them."""
    unsure = [
        name
        for name in closure.features()
        if (dependants := closure.dependants(name))
        and all(_could_be_chance(name, search) for search in dependants)
    ]
    if unsure:
        yield (
            f"the episodes could not be recovered, and {some_names(unsure)} changes so slowly that "
            "it may only mark which rows belong together; pass the rows in order, or episode ids"
        )


def _could_be_chance(name: str, search: ParentSearch) -> bool:
    table = search.test.table
    now, following = table.features[name].values, table.next_values[name]
    rows = table.has_next & ~np.isnan(now + following)
    if not rows.any() or not (variance := now[rows].var()):
        return False
    persistence = 1 - np.mean((following[rows] - now[rows]) ** 2.0) / (2 * variance)
    run = min(2 / max(1 - persistence, 1e-9), _LONGEST_RUN)
    is_weak = search.score(name) < run * search.test.thresholds[0]
    return persistence > _SLOW and is_weak and search.test.blind_spots(search.parents).effect > 0

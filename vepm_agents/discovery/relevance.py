"""From a log to the features that matter, and to how sure that is."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from vepm_agents.data.features import Feature
from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import confounding, doubts, groups, repeats
from vepm_agents.discovery.closure import Closure
from vepm_agents.discovery.explaining import Explainer
from vepm_agents.discovery.parents import BlindSpots, Given, ParentSearch
from vepm_agents.discovery.result import RelevantFeatures, Scope, ThinDataWarning
from vepm_agents.discovery.table import ACTION, Outcome, Table
from vepm_agents.discovery.variables import Variable
from vepm_envs.errors import InputError

_QUIET_SECONDS = 3


def relevant_features(
    obs: Transitions | ArrayLike,
    actions: ArrayLike | None = None,
    rewards: ArrayLike | None = None,
    next_obs: ArrayLike | None = None,
    terminations: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    *,
    alpha: float = 0.01,
    max_group_size: int | None = None,
    warn: bool = True,
    may_have_copies: bool = True,
    progress: bool = True,
) -> RelevantFeatures:
    """Find a set of features that is sufficient for planning. It can exceed the minimal one.

    Args:
        obs: A `Transitions`; or else the first of the five arrays that make one, with `names`.
        alpha: The chance allowed of keeping any irrelevant feature.
        max_group_size: Look for up to this many features that matter only together. By default,
            as many as a budget in proportion to the log allows.
        warn: Whether to issue a `ThinDataWarning` if the result has doubts.
        may_have_copies: Whether to look for rows that are listed more than once, as after sampling
            a replay buffer, and count them once. False saves time on a log that has none.
        progress: Whether a search that takes more than a few seconds shows a bar on stderr.
    """
    log = _as_log(obs, (actions, rewards, next_obs, terminations), names).in_order()
    table = _unsorted(Table.of(log))
    thresholds = groups.thresholds(len(table.features), len(table), alpha, max_group_size)
    shape = "{desc}: {n} of {total} outcomes so far [{elapsed}{postfix}]"
    with tqdm(
        desc="discovery",
        total=3,
        bar_format=shape,
        delay=_QUIET_SECONDS,
        leave=False,
        disable=not progress,
    ) as bar:
        result = _Inquiry(thresholds, bar).answer(log, table, may_have_copies)
    if warn and result.doubts:
        message = "the data may be too thin to tell:\n" + "\n".join(f"- {d}" for d in result.doubts)
        warnings.warn(message, ThinDataWarning, stacklevel=2)
    return result


def _as_log(
    first: Any, rest: tuple[Any, Any, Any, Any], names: Sequence[str] | None
) -> Transitions:
    if isinstance(first, Transitions):
        if names is not None or any(array is not None for array in rest):
            raise InputError(
                "a Transitions holds its own actions, rewards and names: pass it alone"
            )
        return first
    if any(array is None for array in rest):
        raise InputError(
            "pass a Transitions, or all of obs, actions, rewards, next_obs and terminations; "
            "Transitions.from_frame makes one of a table"
        )
    return Transitions(first, *rest, names=names)


def _unsorted(table: Table) -> Table:
    """Lone steps that were sorted by their outcome would seem to be in order of time."""
    if 2 * table.episodes[-1] > len(table):
        for outcome in table.rewards, 1.0 * table.terminations:
            steps = np.diff(outcome)
            if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
                return table.take(np.random.default_rng(0).permutation(len(table)))
    return table


class _Inquiry:
    """One call's searches. It starts afresh whenever it finds rows or columns that mislead."""

    def __init__(self, thresholds: list[float], bar: tqdm) -> None:
        self._thresholds, self._bar = thresholds, bar
        self._spots: dict[tuple[Outcome, Given], BlindSpots] = {}
        self._doubts: list[str] = []

    def answer(self, log: Transitions, table: Table, may_have_copies: bool) -> RelevantFeatures:
        closure = self._without_copies(table) if may_have_copies else self._close(table)
        leaks: dict[str, Outcome] = {}
        while len(closure.table.features) > 1 and (found := confounding.leaks(closure)):
            leaks |= found
            closure = self._close(closure.table.without(found))
        self._doubts += [doubts.about_leak(*leak) for leak in leaks.items()]
        policy = closure.search(ACTION)
        if hidden := confounding.hidden_by_policy(policy, closure.features()):
            closure.keep(hidden)
            self._doubts.append(doubts.about_policy(hidden))

        kept, searches = closure.features(), closure.searches()
        spots = [self._blind_spots(search) for search in searches]
        self._doubts += doubts.about_dropped(closure, spots)
        if log.episodes is None:
            self._doubts += doubts.about_order(closure)
        scores = dict.fromkeys(log.names, 0.0)
        for name in closure.table.features:
            dependants = closure.dependants(name) if name in kept else []
            rivals = dependants or [s for s in searches if name not in s.outcome.names]
            scores[name] = max(0.0, *(float(search.score(name)) for search in rivals))
        reasons = dict.fromkeys(kept, "the policy followed it too closely to rule it out")
        reasons |= {name: f"{each.label} depends on it" for name, each in closure.reasons().items()}
        ranges = {f.name: _visited(f, table.features[f.name]) for f in log.features}
        effect = max(spot.effect for spot in spots) if len(kept) < len(scores) else 0.0
        return RelevantFeatures(
            kept,
            scores,
            self._thresholds[0],
            reasons,
            closure.graph(),
            [*log.doubts, *self._doubts],
            Scope(float(effect), len(self._thresholds), ranges),
            closure.stand_ins(),
            closure.table.in_order(policy.parents),
            table.in_order(leaks),
            [feature.name for feature in log.coder.all_features],
        )

    def _without_copies(self, table: Table) -> Closure:
        real, misled = repeats.without_copies(table, self._thresholds)
        closure = self._close(real)
        if dropped := [name for name in misled if name not in closure.features()]:
            self._doubts.append(doubts.about_copies(dropped))
        return closure

    def _close(self, table: Table) -> Closure:
        explainer, found = Explainer(table, self._thresholds), set[str]()
        self._spots.clear()
        first = self._bar.n

        def explain(outcome: Outcome) -> ParentSearch:
            self._bar.set_postfix_str(outcome.label, refresh=False)
            self._bar.update(0)
            search = explainer(outcome)
            if outcome != ACTION:
                found.update(search.parents)
                self._blind_spots(search)
            search.test.release()
            self._bar.total = first + 3 + len(found)
            self._bar.update()
            return search

        return Closure(table, explain)

    def _blind_spots(self, search: ParentSearch) -> BlindSpots:
        key = search.outcome, search.parents
        if key not in self._spots:
            self._spots[key] = search.test.blind_spots(search.parents)
        return self._spots[key]


def _visited(feature: Feature, variable: Variable) -> tuple[float, float] | list[Any]:
    known = variable.known
    if feature.labels is not None:
        return [feature.labels[code] for code in np.flatnonzero(np.bincount(known.astype(np.intp)))]
    return (float(known.min()), float(known.max())) if len(known) else []

"""The features that reward and termination depend on, and all that those depend on."""

import functools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vepm_agents.discovery.evidence import Column
from vepm_agents.discovery.parents import Outcome, ParentSearch
from vepm_agents.discovery.repeats import without_copies
from vepm_agents.discovery.transitions import Transitions, checked_transitions
from vepm_agents.tabular.dependencies import DependencyGraph
from vepm_envs.arguments import check_integer, check_number
from vepm_envs.errors import InputError

_MOST_GROUPS = 1_000_000
# The data is thin if more than this share of the contexts were seen only once, or if a
# perfect explanation of what is left would score less than this many thresholds.
_MOST_ALONE, _LEAST_UNEXPLAINED = 0.02, 4


class ThinDataWarning(UserWarning):
    """The data may be too thin to show every relevant feature."""


@dataclass(frozen=True)
class RelevantFeatures:
    """The answer of `relevant_features`, with its evidence. Names are in the order of the columns.

    Attributes:
        features: The relevant features.
        scores: For every feature, the strongest log evidence, in nats, that the reward, the
            termination or another relevant feature depends on it.
        threshold: The score that a feature needs.
        reasons: For each relevant feature, the outcome that gave its score, in words.
        graph: The parents of the reward, the termination and each relevant feature.
        doubts: Why a feature may have been missed, one sentence each.
    """

    features: list[str]
    scores: dict[str, float]
    threshold: float
    reasons: dict[str, str]
    graph: DependencyGraph
    doubts: list[str]

    @property
    def conclusive(self) -> bool:
        """Whether nothing suggests that the data is too thin."""
        return not self.doubts


def relevant_features(
    obs: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_obs: ArrayLike,
    terminations: ArrayLike,
    names: Sequence[str] | None = None,
    *,
    alpha: float = 0.01,
    max_group_size: int = 2,
    warn: bool = True,
    may_have_copies: bool = True,
) -> RelevantFeatures:
    """Find a set of features that is sufficient for planning. It can exceed the minimal one.

    Args:
        obs: (N, features) whole numbers, best in the order in which they were seen.
        actions: (N,) whole numbers.
        rewards: (N,) real numbers.
        next_obs: (N, features), ignored where the episode terminated. After a time limit it must
            be the last observation, not the next episode's first.
        terminations: (N,) flags, false at a time limit.
        names: One for each feature; by default "feature_0", "feature_1" and so on.
        alpha: The chance allowed of keeping any irrelevant feature.
        max_group_size: Look for up to this many features that matter only together.
        warn: Whether to issue a `ThinDataWarning` if the result has doubts.
        may_have_copies: Whether to look for rows that are listed more than once, as after sampling
            a replay buffer, and count them once. False saves time on a log that has none.
    """
    data = checked_transitions(obs, actions, rewards, next_obs, terminations, names)
    thresholds = _thresholds(len(data.features), alpha, max_group_size)
    closure = _Closure(data, thresholds)
    with_copies = closure.features()
    if may_have_copies and (real := without_copies(data, closure.searches())):
        data, closure = real, _Closure(real, thresholds)

    features = closure.features()
    strongest = {name: closure.strongest_dependant(name) for name in data.features}
    scores = {name: search.score(name) for name, search in strongest.items()}
    doubts = list(_doubts(data, closure, scores, thresholds[0]))
    if dropped := [name for name in with_copies if name not in features]:
        doubts.append(f"{', '.join(dropped)} seemed to matter only through rows that look copied")
    result = RelevantFeatures(
        features,
        scores,
        thresholds[0],
        {name: f"{strongest[name].label} depends on it" for name in features},
        closure.graph(),
        doubts,
    )
    if warn and result.doubts:
        message = "the data may be too thin to tell: " + "; ".join(result.doubts)
        warnings.warn(message, ThinDataWarning, stacklevel=2)
    return result


class _Closure:
    """Parent searches for the reward, the termination and every feature that they lead to."""

    def __init__(self, data: Transitions, thresholds: list[float]) -> None:
        self._data, self._thresholds = data, thresholds
        self._reward = ParentSearch("the reward", data, _rewards, thresholds).run()
        self._termination = ParentSearch("termination", data, _terminations, thresholds).run()
        self._next: dict[str, ParentSearch] = {}
        self._joint: list[ParentSearch] = []
        self._replace_proxies()
        while self._add_joint_parents():
            pass

    def features(self) -> list[str]:
        kept: set[str] = set()
        pending = [self._reward, self._termination, *self._joint]
        while pending:
            found = pending.pop().parents - kept
            kept |= found
            pending += map(self._search_of, found)
        return [name for name in self._data.features if name in kept]

    def searches(self, excluding: str | None = None) -> list[ParentSearch]:
        """Those of the reward, the termination and the next value of each kept feature."""
        following = [self._next[name] for name in self.features() if name != excluding]
        return [self._reward, self._termination, *following]

    def strongest_dependant(self, name: str) -> ParentSearch:
        searches = self.searches(excluding=name)
        dependants = [s for s in searches if name in s.parents]
        dependants = dependants or [s for s in self._joint if name in s.parents][:1]
        return max(dependants or searches, key=lambda search: search.score(name))

    def _replace_proxies(self) -> None:
        """Drop a feature if other kept ones can stand in for it wherever it is a parent.

        Where a dependence is weak, a near copy of the true parent can win by chance.
        """
        for name in sorted(self.features(), key=lambda n: self.strongest_dependant(n).score(n)):
            dependants = [s for s in self.searches(excluding=name) if name in s.parents]
            stand_ins = [search.stand_in(name, self.features()) for search in dependants]
            if None not in stand_ins:
                for search, stand_in in zip(dependants, filter(None, stand_ins), strict=True):
                    search.parents = search.parents - {name} | {stand_in}

    def _add_joint_parents(self) -> bool:
        """Add a feature that sets how the kept ones move together, though it moves none alone."""
        kept = self.features()
        if len(kept) < 2:
            return False
        outcome = functools.partial(_next_values, kept)
        label = "the way the other relevant features move together"
        search = ParentSearch(label, self._data, outcome, self._thresholds[:1])
        search.parents = frozenset(kept)
        if found := search.strongest_addition():
            search.parents = search.parents.union(found)
            self._joint.append(search)
        return bool(found)

    def graph(self) -> DependencyGraph:
        reward, termination, *following = (
            tuple(name for name in self._data.features if name in search.parents)
            for search in self.searches()
        )
        return DependencyGraph(
            reward, termination, dict(zip(self.features(), following, strict=True))
        )

    def _search_of(self, name: str) -> ParentSearch:
        if name not in self._next:
            outcome = functools.partial(_next_values, [name])
            self._next[name] = ParentSearch(
                f"the next {name}", self._data, outcome, self._thresholds
            ).run()
        return self._next[name]


def _rewards(data: Transitions) -> Outcome:
    return Outcome(np.arange(len(data.rewards)), Column.of(data.rewards), data.rewards)


def _terminations(data: Transitions) -> Outcome:
    return Outcome(np.arange(len(data.rewards)), Column(data.terminations.astype(np.int32), 2))


def _next_values(names: list[str], data: Transitions) -> Outcome:
    rows = np.flatnonzero(~data.terminations)
    return Outcome(rows, Column.joint(Column.of(data.next_features[name][rows]) for name in names))


def _thresholds(n_features: int, alpha: float, max_group_size: int) -> list[float]:
    """The log evidence needed by a group of each size: a union bound over groups and outcomes."""
    if check_number("alpha", alpha, 0, 1) in (0, 1):
        raise InputError(f"alpha must be above 0 and below 1, not {alpha}")
    largest = min(check_integer("max_group_size", max_group_size, 1), n_features)
    counts = [math.comb(n_features, size) for size in range(1, largest + 1)]
    if max(counts) > _MOST_GROUPS:
        raise InputError(
            f"{n_features} features make {max(counts):,} groups to test, and the limit is "
            f"{_MOST_GROUPS:,}; lower max_group_size"
        )
    n_outcomes = n_features + 3
    return [math.log(largest * count * n_outcomes / alpha) for count in counts]


def _doubts(
    data: Transitions, closure: _Closure, scores: dict[str, float], threshold: float
) -> Iterator[str]:
    kept = closure.features()
    if not data.rewards.any():
        yield "no reward was seen, so what it depends on is unknown"
    elif not kept:
        yield "nothing was seen to depend on the state"
    dropped = [name for name in data.features if name not in kept]
    if not dropped:
        return
    if constant := [name for name in dropped if data.features[name].size == 1]:
        yield f"{', '.join(constant)} never varied"
    if close := [name for name in dropped if scores[name] > threshold / 2]:
        yield f"{', '.join(close)} came close to the threshold"
    for search in closure.searches():
        test = search.test_given(search.parents)
        if test.share_alone > _MOST_ALONE:
            yield (
                f"{test.share_alone:.0%} of the combinations of an action and the parents of "
                f"{search.label} were seen only once"
            )
        elif 0 < test.unexplained < _LEAST_UNEXPLAINED * threshold:
            yield f"{search.label} has exceptions too rare to be traced to a feature"

"""The search for the features that one outcome of a step depends on."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from vepm_agents.discovery.evidence import Column, DependenceTest
from vepm_agents.discovery.transitions import Transitions

# Screening groups of features never uses fewer rows than this, where there are as many.
_FEWEST_SCREENED = 4000


class Outcome(NamedTuple):
    """The rows of a log that have an outcome, and its value in each, as for `DependenceTest`."""

    rows: np.ndarray
    values: Column
    amounts: np.ndarray | None = None


OutcomeReader = Callable[[Transitions], Outcome]


class ParentSearch:
    """Tests of one outcome against the features, always given the action.

    Attributes:
        label: What the outcome is, in words.
        parents: The features found so far.
    """

    def __init__(
        self, label: str, data: Transitions, outcome_in: OutcomeReader, thresholds: list[float]
    ) -> None:
        """A group of k needs `thresholds[k - 1]`."""
        self.label, self.outcome_in = label, outcome_in
        self.parents: frozenset[str] = frozenset()
        self._data = data
        self._rows, self._outcome, self._amounts = outcome_in(data)
        self._thresholds = thresholds
        self._latest: tuple[frozenset[str], DependenceTest] | None = None
        self._evidence: dict[tuple[tuple[str, ...], frozenset[str]], float] = {}

    def run(self) -> ParentSearch:
        """Add the strongest feature, or failing that a group; drop what that makes redundant."""
        tried = set()
        while self.parents not in tried:
            tried.add(self.parents)
            self.parents = self.parents.union(self.strongest_addition())
            while self.parents:
                weakest = min(self._in_order(self.parents), key=self.score)
                if self.score(weakest) >= self._thresholds[0]:
                    break
                self.parents -= {weakest}
        return self

    def rerun_on(self, data: Transitions) -> ParentSearch:
        return ParentSearch(self.label, data, self.outcome_in, self._thresholds).run()

    def score(self, name: str) -> float:
        """The log evidence for a feature, given the other parents."""
        return self._log_evidence((name,), self.parents - {name})

    def stand_in(self, parent: str, candidates: Iterable[str]) -> str | None:
        """A candidate that the data cannot tell from `parent` as a cause of this outcome."""
        others, threshold = self.parents - {parent}, self._thresholds[0]
        for name in self._in_order(set(candidates) - self.parents):
            if (
                self._log_evidence((name,), others)
                >= max(threshold, self.score(parent) - threshold)
                and self._log_evidence((parent,), others | {name}) < threshold
            ):
                return name
        return None

    def test_given(self, given: frozenset[str]) -> DependenceTest:
        if self._latest is None or self._latest[0] != given:
            context = self._data.context(given).take(self._rows)
            test = DependenceTest(self._rows, context, self._outcome, self._amounts)
            test.shuffle_if_order_tells(self._thresholds[0] / 2)
            self._latest = given, test
        return self._latest[1]

    def strongest_addition(self) -> tuple[str, ...]:
        candidates = self._in_order(self._data.features.keys() - self.parents)
        if not len(self.test_given(self.parents).rows):
            return ()
        for size, threshold in enumerate(self._thresholds[: len(candidates)], start=1):
            group = (
                self._screen(candidates, size) if size > 1 else (max(candidates, key=self.score),)
            )
            if self._log_evidence(group, self.parents) >= threshold:
                return group
        return ()

    def _screen(self, candidates: list[str], size: int) -> tuple[str, ...]:
        """The most promising group, judged on so few rows that all cost as much as the singles."""
        test = self.test_given(self.parents)
        n_rows = len(self._rows) * len(candidates) // math.comb(len(candidates), size)
        test = test.thinned(max(n_rows, _FEWEST_SCREENED))
        columns = {name: self._data.features[name].take(test.rows) for name in candidates}
        return max(
            combinations(candidates, size),
            key=lambda group: test.log_evidence(Column.joint(columns[name] for name in group)),
        )

    def _log_evidence(self, group: tuple[str, ...], given: frozenset[str]) -> float:
        if (group, given) not in self._evidence:
            test = self.test_given(given)
            candidate = Column.joint(self._data.features[name].take(test.rows) for name in group)
            self._evidence[group, given] = test.log_evidence(candidate)
        return self._evidence[group, given]

    def _in_order(self, names: Iterable[str]) -> list[str]:
        """Ties then break the same way in every process, which the order of a set does not."""
        return [name for name in self._data.features if name in names]

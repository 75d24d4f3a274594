"""The search for the features that one outcome of a step depends on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vepm_agents.discovery.table import Outcome, Table

type Group = tuple[str, ...]
type Given = frozenset[str]


_FEW_EXCEPTIONS, _NEARLY_ALL, _NOTABLE = 30, 0.75, 0.02


class BlindSpots(NamedTuple):
    """How a further parent of an outcome could go unseen.

    Attributes:
        effect: It explains less than this share of the variance that is left.
        doubts: The other ways, a sentence each.
        unproven: Features that explain much, but in too few episodes or events.
    """

    effect: float
    doubts: list[str]
    unproven: Sequence[str] = ()


def rare_exceptions(outcome: Outcome) -> str:
    return (
        f"{outcome.label} has exceptions too rare to be traced to a feature; log several times as "
        "many of them"
    )


def has_outliers(residual: np.ndarray, total: float) -> bool:
    """Whether a few rows hold nearly all of `residual`, and a notable part of a sum of squares."""
    share = share_of_largest(residual, _FEW_EXCEPTIONS)
    return bool(share > _NEARLY_ALL and share * (residual @ residual) > _NOTABLE * total)


def share_of_largest(residual: np.ndarray, count: int) -> float:
    """The share of the squares that lies in `count` rows, or in a fiftieth if that is fewer."""
    count = min(count, len(residual) // 50 + 1)
    squares = np.partition(residual**2, -count)
    return squares[-count:].sum() / (squares.sum() + 1e-300)


class DependenceTest(ABC):
    """Whether an outcome depends on some features, given others and the action.

    Evidence is in nats: by chance it exceeds `log(1 / p)` with probability about `p` at most.

    Attributes:
        thresholds: A group of k features needs `thresholds[k - 1]`.
        close: Evidence for one feature that falls short of its threshold, but is worth a doubt.
        known: The evidence that has been worked out so far.
    """

    close: float

    def __init__(self, table: Table, outcome: Outcome, thresholds: list[float]) -> None:
        self.table, self.outcome, self.thresholds = table, outcome, thresholds
        self.known: dict[tuple[Group, Given], float] = {}

    def log_evidence(self, group: Group, given: Given) -> float:
        if (group, given) not in self.known:
            self.known[group, given] = self._weigh(group, given)
        return self.known[group, given]

    def rough_evidence(self, name: str, given: Given) -> float:
        """For a feature that was passed over, at no great cost."""
        return self.log_evidence((name,), given)

    def needed_to_match(self, score: float) -> float:
        """The evidence that a feature needs, to stand in for one with this score."""
        return self.thresholds[0]

    @abstractmethod
    def nominees(self, candidates: list[str], size: int, given: Given) -> list[Group]:
        """The few groups of this size that are worth testing, the most promising first."""

    @abstractmethod
    def blind_spots(self, given: Given) -> BlindSpots: ...

    @abstractmethod
    def release(self) -> None:
        """Free what is as large as the log. It is made again if it is needed."""

    @abstractmethod
    def _weigh(self, group: Group, given: Given) -> float: ...


class ParentSearch:
    """A forward and backward search, from the parents in `start`.

    `proven` holds the scores of parents that another test found, which are not tested again.

    Attributes:
        parents: The features found.
        unsettled: Features that passed together, but not one by one.
    """

    def __init__(
        self,
        test: DependenceTest,
        start: Iterable[str] = (),
        proven: dict[str, float] | None = None,
    ) -> None:
        self.test, self.outcome, self.parents = test, test.outcome, frozenset(start)
        self.unsettled: Group = ()
        self._proven = proven or {}
        self._table, self._threshold = test.table, test.thresholds[0]

    def run(self) -> ParentSearch:
        """Add features, or failing that a group; drop what that makes redundant."""
        tried = set()
        while self.parents not in tried:
            tried.add(self.parents)
            found = self.additions()
            self.parents = self.parents.union(*found)
            if len(found) < 2 or self.parents in tried:
                self._prune()
        self._prune()
        self.unsettled = found[0] if found and not self.parents.issuperset(found[0]) else ()
        return self

    def additions(self) -> list[Group]:
        """The nominees that pass, of the smallest size at which any does."""
        candidates = [name for name in self._table.features if name not in self.parents]
        for size, threshold in enumerate(self.test.thresholds[: len(candidates)], start=1):
            nominees = self.test.nominees(candidates, size, self.parents)
            if found := [
                g for g in nominees if self.test.log_evidence(g, self.parents) >= threshold
            ]:
                return found
        return []

    def score(self, name: str) -> float:
        """The log evidence for a feature, given the other parents."""
        if name in self._proven:
            return self._proven[name]
        if name in self.parents:
            return self.test.log_evidence((name,), self.parents - {name})
        return self.test.rough_evidence(name, self.parents)

    def stand_ins(self, parent: str, candidates: Iterable[str]) -> Iterator[str]:
        """The candidates that the data cannot tell from `parent` as a cause of this outcome."""
        others, needed = self.parents - {parent}, self.test.needed_to_match(self.score(parent))
        for name in self._table.in_order(set(candidates) - self.parents):
            if (
                self.test.log_evidence((name,), others) >= needed
                and self.test.log_evidence((parent,), others | {name}) < self._threshold
            ):
                yield name

    def replace(self, parent: str, stand_in: str) -> None:
        self.parents = self.parents - {parent} | {stand_in}
        self._prune()

    def _prune(self) -> None:
        """Of two that are equally weak, as twins are, the later column goes."""
        weak = self._table.in_order(self.parents)[::-1]
        while weak := [name for name in weak if self.score(name) < self._threshold]:
            weakest = min(weak, key=lambda name: round(self.score(name), 3))
            weak.remove(weakest)
            self.parents -= {weakest}

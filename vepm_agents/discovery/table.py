"""A log as named variables, and the outcomes of a step that the search explains."""

import functools
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery.codes import Codes
from vepm_agents.discovery.variables import Curves, Variable

_FEW_VALUES = 32
_CACHED_CELLS = 2_000_000  # rows times variables, of which the curves are kept
_LEAST_COMPLETE = 0.25
_STRETCH, _HUGE = 200, 8  # rows, and standard deviations


class Outcome(NamedTuple):
    """What a search explains. `names` are the features of a "next" outcome."""

    kind: Literal["reward", "termination", "next", "action"]
    names: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        if self.kind != "next":
            return "termination" if self.kind == "termination" else f"the {self.kind}"
        if len(self.names) > 1:
            return "the way the other relevant features move together"
        return f"the next {self.names[0]}"


REWARD, TERMINATION, ACTION = Outcome("reward"), Outcome("termination"), Outcome("action")


@dataclass(frozen=True, eq=False)
class Table:
    """N steps, with each episode's together and in order.

    Attributes:
        next_values: Each feature's (N,) values a step later, which hold where `has_next`.
        episodes: (N,) ids. Where they are unknown, each row has its own.
    """

    features: dict[str, Variable]
    actions: list[Variable]
    rewards: np.ndarray
    next_values: dict[str, np.ndarray]
    terminations: np.ndarray
    has_next: np.ndarray
    episodes: np.ndarray

    @classmethod
    def of(cls, log: Transitions) -> Table:
        """`log` must be `in_order`."""
        features = {
            feature.name: Variable(
                values,
                feature.ordered or not feature.categorical,
                feature.categorical or feature.whole,
            )
            for feature, values in zip(log.features, _by_column(log.values), strict=True)
        }
        is_discrete = log.action_labels is not None
        actions = [Variable(a, not is_discrete, is_discrete) for a in _by_column(log.action_values)]
        next_values = dict(zip(features, log.next_values.T, strict=True))
        episodes = np.arange(len(log)) if log.episodes is None else log.episodes
        rewards = log.rewards.astype(float)
        return cls(
            features, actions, rewards, next_values, log.terminations, log.has_next, episodes
        )

    def __len__(self) -> int:
        return len(self.rewards)

    def take(self, rows: np.ndarray) -> Table:
        return Table(
            {name: variable.take(rows) for name, variable in self.features.items()},
            [variable.take(rows) for variable in self.actions],
            self.rewards[rows],
            {name: values[rows] for name, values in self.next_values.items()},
            *(column[rows] for column in (self.terminations, self.has_next, self.episodes)),
        )

    def only(self, names: Iterable[str]) -> Table:
        features = {name: self.features[name] for name in names}
        next_values = {name: self.next_values[name] for name in features}
        return replace(self, features=features, next_values=next_values)

    def without(self, names: Collection[str]) -> Table:
        return self.only(name for name in self.features if name not in names)

    def part(self, n_rows: int) -> Table:
        """About `n_rows`, in unbroken stretches from all over the log."""
        if n_rows >= len(self):
            return self
        stretches = np.arange(len(self)) // _STRETCH
        ranks = np.random.default_rng(0).permutation(stretches[-1] + 1)
        # Rare endings and huge rewards are kept, where they leave room for ordinary rows.
        is_huge = np.abs(self.rewards - self.rewards.mean()) > _HUGE * self.rewards.std()
        for is_rare in self.terminations, is_huge:
            if 2 * _STRETCH * np.count_nonzero(is_rare) < n_rows:
                ranks[stretches[is_rare]] = -1
        chosen = np.argsort(ranks, kind="stable")[: math.ceil(n_rows / _STRETCH)]
        return self.take(np.flatnonzero(np.isin(stretches, chosen)))

    def in_order(self, names: Collection[str]) -> list[str]:
        """Ties then break the same way in every process, which the order of a set does not."""
        return sorted(names, key=self.positions.__getitem__)

    def read(self, outcome: Outcome) -> tuple[np.ndarray, list[Variable]]:
        """An (N,) mask of the rows that have the outcome, and its parts."""
        if outcome.kind == "next":
            parts = []
            for name in outcome.names:
                now, values = self.features[name], self.next_values[name]
                parts.append(
                    Variable(np.where(self.has_next, values, 0), now.ordered, now.countable)
                )
            return self.has_next & _all_known(parts, len(self)), parts
        parts = self.actions
        if outcome == REWARD:
            parts = [Variable(self.rewards, True, False)]
        elif outcome == TERMINATION:
            parts = [Variable(self.terminations.astype(np.int32), False, True)]
        return np.ones(len(self), bool), parts

    def read_codes(self, outcome: Outcome) -> tuple[np.ndarray, Codes]:
        """As `read`, with a code for each distinct value of the whole outcome."""
        rows, parts = self.read(outcome)
        if outcome == REWARD:
            return rows, Codes.of(self.rewards)
        return rows, Codes.joint(part.codes for part in parts)

    def context(self, outcome: Outcome) -> list[Variable]:
        """What every test of the outcome is given, beside its parents."""
        return [] if outcome == ACTION else self.actions

    def complete(self, rows: np.ndarray, given: Iterable[str]) -> np.ndarray:
        """The mask `rows`, less those that lack one of `given`, if that leaves enough.

        Where a parent is missing, anything that is correlated with it would seem to matter.
        """
        complete = rows & _all_known([self.features[name] for name in given], len(self))
        return complete if complete.sum() >= _LEAST_COMPLETE * rows.sum() else rows

    def cells(self, outcome: Outcome, given: Collection[str]) -> Codes:
        """The combinations of the context and these countable features."""
        variables = self.context(outcome) + [self.features[name] for name in self.in_order(given)]
        nothing = [Codes(np.zeros(len(self), np.int32), 1)]
        return Codes.joint([variable.codes for variable in variables] or nothing)

    def curves(self, variable: Variable) -> Curves:
        curves = self._curves.pop(variable, None) or variable.curves()
        self._curves[variable] = curves
        if len(self._curves) > max(_CACHED_CELLS // len(self), 4):
            del self._curves[next(iter(self._curves))]
        return curves

    def is_fixed_in_episodes(self, name: str) -> bool:
        """Whether a feature changes less often within episodes than between them."""
        changes = np.abs(np.diff(self.features[name].values)) > 0
        return bool(2 * np.count_nonzero(changes & self._goes_on) < np.count_nonzero(changes)) and (
            bool(self._goes_on.mean() > 0.5)
        )

    @functools.cached_property
    def is_discrete(self) -> bool:
        """Whether every column is of categories or of a few whole numbers."""
        return all(
            variable.countable and (not variable.ordered or variable.codes.size <= _FEW_VALUES)
            for variable in [*self.actions, *self.features.values()]
        )

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.features)}

    @functools.cached_property
    def standardised(self) -> np.ndarray:
        """(F, N) every feature's, for screening them all at once; and likewise `bins`."""
        return self._stacked(Variable.standardised, np.float32)

    @functools.cached_property
    def bins(self) -> np.ndarray:
        return self._stacked(Variable.bins, np.uint8)

    @functools.cached_property
    def persistence(self) -> np.ndarray:
        """(F,) the correlation of each feature with itself a row later."""
        products = np.vecdot(self.standardised[:, 1:], self.standardised[:, :-1])
        return (products / len(self)).clip(0, 0.9999)

    def _stacked(self, read: Callable[[Variable], np.ndarray], dtype: type) -> np.ndarray:
        rows: np.ndarray = np.empty((len(self.features), len(self)), dtype)
        for row, variable in zip(rows, self.features.values(), strict=True):
            row[:] = read(variable)
        return rows

    @functools.cached_property
    def _goes_on(self) -> np.ndarray:
        return self.episodes[1:] == self.episodes[:-1]

    @functools.cached_property
    def _curves(self) -> dict[Variable, Curves]:
        """The most recently used last."""
        return {}


def _all_known(variables: list[Variable], n_rows: int) -> np.ndarray:
    known = np.ones(n_rows, bool)
    for variable in variables:
        if variable.missing is not None:
            known &= ~variable.missing
    return known


def _by_column(values: np.ndarray) -> np.ndarray:
    """(N, F) as contiguous (F, N), copied in pieces that fit in the processor's cache."""
    if values.T.flags.c_contiguous:
        return values.T
    columns = np.empty(values.shape[::-1], values.dtype)
    for start in range(0, len(values), 256):
        columns[:, start : start + 256] = values[start : start + 256].T
    return columns

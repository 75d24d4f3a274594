"""A test of dependence for whole numbers, which fits nothing: it compares rows that agree on the
action and on the parents so far, by the game of `betting`.
"""

import math
from itertools import combinations

import numpy as np

from vepm_agents.discovery.betting import Game
from vepm_agents.discovery.codes import Codes
from vepm_agents.discovery.groups import promising_groups
from vepm_agents.discovery.parents import (
    BlindSpots,
    DependenceTest,
    Given,
    Group,
    has_outliers,
    rare_exceptions,
)
from vepm_agents.discovery.table import REWARD, Outcome, Table
from vepm_agents.discovery.timeline import Timeline

_SCREENED_ROWS, _FEW_GROUPS = 4000, 40
# The data is thin if more than this share of the contexts were seen only once, or if a
# perfect explanation of what is left would score less than this many thresholds.
_MOST_ALONE, _LEAST_UNEXPLAINED = 0.02, 4
_MEMORY = 3.5  # standard errors
_SLOW, _VERY_SLOW, _MOST_IN_ONE_RUN = 0.1, 0.9, 0.2


class CountTest(DependenceTest):
    """The action and whatever is given must be countable. Other features get no evidence."""

    def __init__(self, table: Table, outcome: Outcome, thresholds: list[float]) -> None:
        super().__init__(table, outcome, thresholds)
        self.close = thresholds[0] / 2
        self._rows, self._codes = table.read_codes(outcome)
        self._amounts = table.rewards if outcome == REWARD else None
        self._latest: tuple[Given, Game] | None = None

    def nominees(self, candidates: list[str], size: int, given: Given) -> list[Group]:
        features, game = self.table.features, self._game(given)
        candidates = [name for name in candidates if features[name].countable]
        if len(candidates) < size or not len(game.rows):
            return []
        if size == 1:
            return [
                max(((name,) for name in candidates), key=lambda g: self.log_evidence(g, given))
            ]
        if size == 2 and math.comb(len(candidates), size) <= _FEW_GROUPS:
            groups = list(combinations(candidates, size))
        elif not (groups := self._shortlist(candidates, size, given)):
            return []
        game = game.thinned(
            max(len(self.table) * len(candidates) // len(groups) // 4, _SCREENED_ROWS)
        )
        codes = {name: features[name].codes.take(game.rows) for name in set().union(*groups)}
        return [max(groups, key=lambda g: game.log_evidence(Codes.joint(codes[n] for n in g)))]

    def needed_to_match(self, score: float) -> float:
        """Nearly as much, since any feature can hide another by splitting thin contexts."""
        return max(self.thresholds[0], score - self.thresholds[0])

    def blind_spots(self, given: Given) -> BlindSpots:
        game, doubts = self._game(given), []
        is_rare = game.unexplained < _LEAST_UNEXPLAINED * self.thresholds[0]
        if self._is_thin(given):
            doubts.append(
                f"{game.share_alone:.0%} of the combinations of an action and the parents of "
                f"{self.outcome.label} were seen only once; log more steps, until nearly all recur"
            )
        elif len(game.rows) and (is_rare or self._has_outliers(given)):
            doubts.append(rare_exceptions(self.outcome))
        return BlindSpots(self.smallest_effect(given), doubts)

    def smallest_effect(self, given: Given) -> float:
        if not len((game := self._game(given)).rows):
            return float(self._is_thin(given))
        # Beside the threshold, the gambler pays to learn the odds in each context.
        needed = (math.sqrt(2 * self.thresholds[0] + 6 * game.n_cells) + 1.3) ** 2
        return min(1.5 * needed / len(game.rows), 1.0)

    def release(self) -> None:
        self._latest = None

    def _is_thin(self, given: Given) -> bool:
        return self._game(given).share_alone > _MOST_ALONE

    def is_fair(self, parents: Given) -> bool:
        """Whether these cannot owe their evidence to rows that go together in time."""
        features = self.table.features
        persistence = {name: _persistence(features[name].codes) for name in parents}
        if max(persistence.values(), default=0) < _SLOW:
            return True
        if very_slow := [features[n].codes for n in parents if persistence[n] > _VERY_SLOW]:
            # Values that each last for one stretch would absorb whatever that stretch shares.
            codes = Codes.joint(very_slow).codes
            n_runs = np.bincount(codes[np.flatnonzero(np.diff(codes, prepend=-1))])
            if np.mean(n_runs[codes] == 1) > _MOST_IN_ONE_RUN:
                return False
        game = self._game(parents)
        if not len(game.rows):
            return True
        order = np.argsort(game.rows)
        timeline = Timeline(self.table.episodes[game.rows[order]])
        return timeline.memory(game.surprises()[order]) < _MEMORY

    def explains_all(self, given: Given) -> bool:
        return not len(self._game(given).rows) and not self._is_thin(given)

    def _has_outliers(self, given: Given) -> bool:
        """Whether most of what is left of a reward lies in a few rows, which may each be alone."""
        rows = self._game(given).rows
        if self._amounts is None:
            return False
        cells, amounts = self.table.cells(self.outcome, given).codes[rows], self._amounts[rows]
        means = np.bincount(cells, amounts)[cells] / np.bincount(cells)[cells]
        return has_outliers(amounts - means, self._amounts.var() * len(self._amounts))

    def _shortlist(self, candidates: list[str], size: int, given: Given) -> list[Group]:
        game, table = self._game(given), self.table
        # An effect may change its sign with the action, or from context to context.
        actions = [a.codes.take(game.rows) for a in table.context(self.outcome)]
        signs = [np.ones(1), game.random_signs()]
        for codes, n_actions in actions:
            for code in range(min(n_actions - 1, 2)):
                signs.append((codes == code) - np.mean(codes == code))
        weights, surprises = np.zeros((len(signs), len(table))), game.surprises()
        for weight, sign in zip(weights, signs, strict=True):
            weight[game.rows] = surprises * sign
        positions, names = [table.positions[name] for name in candidates], list(table.features)
        n_each = _FEW_GROUPS // len(weights) if size == 2 else 1
        groups = promising_groups(table.standardised, positions, weights, size, n_each)
        least = -math.inf if size == 2 else 0.7 * self.thresholds[size - 1]
        return [tuple(names[i] for i in group) for nats, group in groups if nats > least]

    def _weigh(self, group: Group, given: Given) -> float:
        game, variables = self._game(given), [self.table.features[name] for name in group]
        if not all(variable.countable for variable in variables):
            return 0.0
        codes = [variable.codes.take(game.rows) for variable in variables]
        return game.log_evidence(Codes.joint(codes))

    def _game(self, given: Given) -> Game:
        if self._latest is None or self._latest[0] != given:
            rows = np.flatnonzero(self.table.complete(self._rows, given))
            context = self.table.cells(self.outcome, given).take(rows)
            amounts = None if self._amounts is None else self._amounts[rows]
            game = Game(rows, context, self._codes.take(rows), amounts)
            game.shuffle_if_order_tells(self.thresholds[0] / 2)
            self._latest = given, game
        return self._latest[1]


def _persistence(column: Codes) -> float:
    """How often a value is the same as the one before, from 0 by chance to 1 for always."""
    shares = np.bincount(column.codes) / len(column.codes)
    changes = np.count_nonzero(np.diff(column.codes)) / len(column.codes)
    return float(1 - changes / (1 - shares @ shares + 1e-12))

"""Which test of dependence to hand to the search, for each outcome of a log."""

import functools

from vepm_agents.discovery.counting import CountTest
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.regression import RegressionTest
from vepm_agents.discovery.table import ACTION, Outcome, Table

# A log this many times as long as its pilot is first searched on that.
_LEAST_PILOT, _WORTH_A_PILOT, _PILOT_SHARE = 4000, 3, 16
_MOST_FITTED = 300_000  # rows, which show effects far smaller than the errors of a fit
_BEYOND_DOUBT = 2  # thresholds
_COARSE, _SECOND_LOOK = 0.02, 20_000  # a share of the unexplained variance, and rows


class Explainer:
    """Counting sees any dependence among a few whole numbers. Regression takes everything else."""

    def __init__(self, table: Table, thresholds: list[float]) -> None:
        self._table, self._thresholds = table, thresholds

    def __call__(self, outcome: Outcome) -> ParentSearch:
        """The finished search for the outcome's parents."""
        if self._table.is_discrete:
            counts = self._counts(outcome)
            counted = ParentSearch(counts).run()
            if not counts.is_fair(counted.parents):
                return self._regress(outcome)
            if counts.smallest_effect(counted.parents) < _COARSE:
                return counted
            # Among many contexts, counting overlooks a small effect that is the same in all.
            proven = {name: counted.score(name) for name in counted.parents}
            test = RegressionTest(self._part, outcome, self._thresholds[:1])
            fitted = ParentSearch(test, proven, proven).run()
            return fitted if fitted.parents > counted.parents else counted

        fitted = self._regress(outcome)
        if not self._can_count(fitted):
            return fitted
        counts = self._counts(outcome)
        counted = ParentSearch(counts, fitted.parents).run()
        is_better = counted.parents > fitted.parents or counts.explains_all(counted.parents)
        return counted if is_better and counts.is_fair(counted.parents) else fitted

    @functools.cached_property
    def _fitted(self) -> Table:
        return self._table.part(_MOST_FITTED)

    @functools.cached_property
    def _pilot(self) -> Table:
        return self._table.part(max(len(self._fitted) // _PILOT_SHARE, _LEAST_PILOT))

    @functools.cached_property
    def _part(self) -> Table:
        return self._table.part(_SECOND_LOOK)

    def _counts(self, outcome: Outcome) -> CountTest:
        return CountTest(self._table, outcome, self._thresholds_for(outcome))

    def _can_count(self, search: ParentSearch) -> bool:
        table, outcome = self._table, search.outcome
        needed = [table.features[name] for name in (*search.parents, *outcome.names)]
        return all(variable.countable for variable in needed + table.actions) and any(
            variable.countable for variable in table.features.values()
        )

    def _regress(self, outcome: Outcome) -> ParentSearch:
        test = RegressionTest(self._fitted, outcome, self._thresholds_for(outcome))
        start = frozenset(outcome.names)  # a feature's next value is nearly always near its own
        if len(self._table) >= _WORTH_A_PILOT * _LEAST_PILOT:
            pilot = ParentSearch(RegressionTest(self._pilot, outcome, self._thresholds[:1]), start)
            start = pilot.run().parents
            for name in start:
                if (score := pilot.score(name)) >= _BEYOND_DOUBT * self._thresholds[0]:
                    test.known[(name,), start - {name}] = score
        return ParentSearch(test, start).run()

    def _thresholds_for(self, outcome: Outcome) -> list[float]:
        return self._thresholds[:2] if outcome == ACTION else self._thresholds

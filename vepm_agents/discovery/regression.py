"""A test of dependence for any kind of column: does a feature explain what a regression leaves?

Both the outcome and the candidate are regressed on the parents so far, so an error needs both fits
to be wrong, as in Shah and Peters, "The Hardness of Conditional Independence Testing and the
Generalised Covariance Measure".
"""

import math

import numpy as np

from vepm_agents.discovery.fit import Extension, Fit, Targets
from vepm_agents.discovery.groups import promising_groups
from vepm_agents.discovery.parents import (
    BlindSpots,
    DependenceTest,
    Given,
    Group,
    has_outliers,
    rare_exceptions,
    share_of_largest,
)
from vepm_agents.discovery.screening import Screen, screen
from vepm_agents.discovery.significance import chi_squared_nats, evidence
from vepm_agents.discovery.table import Outcome, Table
from vepm_agents.discovery.terms import Tested, tested_terms
from vepm_agents.discovery.timeline import Whitener
from vepm_agents.discovery.variables import Variable

_CLOSE = 2.5  # nats below the threshold
_BY_NEWS, _BY_LEVELS = 5, 2  # nominees
_CACHED_ROWS = 40_000  # over all the fits that are kept
_SIMPLEST = 4  # kinds of terms that are tried if the best fitting kind fails
_MANY_PARENTS, _OVERWHELMING = 4, 3
# A feature is a proxy if the parents explain this share of it. It then earns nothing for so small
# a share of the outcome as the fit itself may have missed.
_PROXY, _LOOSE, _NEARLY_A_PARENT, _MISFIT = 0.05, 0.5, 0.8, 2e-3
_LARGEST_UNSEEN, _LARGE, _SOME_EVENTS = 0.06, 0.3, 60


class RegressionTest(DependenceTest):
    def __init__(self, table: Table, outcome: Outcome, thresholds: list[float]) -> None:
        super().__init__(table, outcome, thresholds)
        self.close = thresholds[0] - _CLOSE
        self._rows, parts = table.read(outcome)
        before = table.features[outcome.names[0]] if outcome.names else None
        self._targets = Targets(parts, self._rows, before)
        self._fits: dict[Given, Fit] = {}  # the most recently used last
        self._latest_screen: tuple[Given, Screen | None] | None = None
        self._rough: dict[Given, np.ndarray] = {}
        self._unproven: dict[Given, list[str]] = {}

    def nominees(self, candidates: list[str], size: int, given: Given) -> list[Group]:
        if (screened := self._screen(given)) is None:
            return []
        names, positions = list(self.table.features), [self.table.positions[n] for n in candidates]
        least = self.thresholds[size - 1] - 2 * _CLOSE
        if size > 1:
            standardised = self.table.standardised
            groups = promising_groups(standardised, positions, screened.weights, size, 1)
            return [tuple(names[i] for i in group) for nats, group in groups[:3] if nats > least]
        best = []
        for scores, count in (screened.by_news, _BY_NEWS), (screened.by_levels, _BY_LEVELS):
            ranked = np.take(positions, np.argsort(-scores[positions], kind="stable")[:count])
            best += [(names[i],) for i in ranked if scores[i] > least]
        return list(dict.fromkeys(best))

    def rough_evidence(self, name: str, given: Given) -> float:
        if (known := self.known.get(((name,), given))) is not None:
            return known
        if given not in self._rough:
            self._screen(given)
        return min(self._rough[given][self.table.positions[name]], self.close - _CLOSE)

    def blind_spots(self, given: Given) -> BlindSpots:
        fit, label, doubts = self._fit(given), self.outcome.label, []
        # An effect that scores the threshold on average is missed half of the time.
        effect = (math.sqrt(2 * self.thresholds[0] + 2) + 1.3) ** 2 / max(fit.freedom, 1)
        is_noisy = fit.n_means and fit.squares[0] > _MISFIT * len(fit.rows) * fit.scales[0]
        if len(self._targets.values) and effect > (_LARGEST_UNSEEN if is_noisy else 1):
            needed = math.ceil(len(self.table) * min(effect, 3) / _LARGEST_UNSEEN / 100) * 100
            doubts.append(f"too few rows show what {label} depends on; log {needed:,} or more")
        if not fit.n_means:
            return BlindSpots(1.0 if doubts else 0.0, doubts)
        # Skewed measurements are common, so a feature is judged with its outliers pulled in.
        channel = fit.n_means - 1 if self.outcome.names else 0
        residual = fit.residuals[channel, fit.rows]
        if not doubts and has_outliers(residual, len(residual) * fit.scales[channel]):
            doubts.append(rare_exceptions(self.outcome))
        # The effect of a slow feature is harder to see, where the residual is slow too.
        persistence = self.table.persistence.copy()
        persistence[[self.table.positions[name] for name in given]] = -1
        slowest = self.table.standardised[persistence.argmax(), fit.rows].astype(float)
        whiten = Whitener(fit.timeline, residual)
        slowing = (
            whiten.news.var()
            / residual.var()
            * (slowest.var() + 1e-9)
            / (whiten(slowest).var() + 1e-9)
        )
        return BlindSpots(min(effect * max(slowing, 1), 1.0), doubts, self._unproven.get(given, ()))

    def release(self) -> None:
        self._fits, self._latest_screen = {}, None

    def unexplained(self, given: Given, with_action: bool = True) -> float:
        """The share of the outcome's variance that a fit leaves."""
        fit = self._fit(given) if with_action else self._new_fit(given, [])
        if not fit.n_means:
            return 0.0
        return fit.squares[fit.n_means - 1] / fit.freedom / (fit.scales[fit.n_means - 1] + 1e-300)

    def _weigh(self, group: Group, given: Given) -> float:
        fit = self._fit(given)
        if not fit.n_means:
            return 0.0
        variables = [self.table.features[name] for name in group]
        curves = [self.table.curves(variable) for variable in variables]
        first = fit.masked(np.vstack([each.powers[:1] for each in curves]))
        coordinates = fit.coordinates(first)
        # The first coordinate is that of the constant.
        spreads = np.vecdot(first, first) - coordinates[0] ** 2 + 1e-9
        fixed = (np.sum(coordinates[1:] ** 2, axis=0) / spreads).max()
        fixed = fixed if fixed > _PROXY else 0.0
        if len(group) > 1 and fixed > _NEARLY_A_PARENT:
            return 0.0  # the others have each been tried together with the parents
        if len(group) == 1 and (fixed < _LOOSE or len(given) >= _MANY_PARENTS):
            # A straight line is often proof enough, at a small part of the cost.
            nats = self._best_of(Extension(fit, Tested(first, [1], [])), fixed, group, given)
            if nats > 2 * self.thresholds[0]:
                return nats
        shadows = None
        if fixed and len(group) == 1 and variables[0].ordered:
            # The proxy's shadow is what the parents predict of it. With the same terms of that in
            # the fit, the proxy gets no credit for bending the fit in a new direction.
            shadow = variables[0].curves(fit.combination(coordinates[:, 0]))
            shadows = tested_terms([shadow], fit.modifiers).terms
        wider = Extension(fit, tested_terms(curves, fit.modifiers), shadows)
        return self._best_of(wider, fixed, group, given)

    def _best_of(self, wider: Extension, fixed: float, group: Group, given: Given) -> float:
        """The evidence from the best kind of terms, for any of the residuals."""
        fit, squares = self._fit(given), wider.squares
        misfit = np.minimum(_MISFIT * fixed * len(fit.rows) * fit.scales, squares / 2)
        gains, tries = (wider.gains - misfit).clip(0), math.log(wider.gains.size)
        naive = chi_squared_nats(wider.freedom * gains / squares, wider.freedoms[:, None]) - tries
        threshold = self.thresholds[len(group) - 1]
        if naive.max() < threshold - _CLOSE:
            return float(naive.max())

        by_episode = all(map(self.table.is_fixed_in_episodes, group))
        best, is_unproven = -tries, False
        # The best in a plain regression may have more terms than the blocks can support.
        kind, channel = np.unravel_index(naive.argmax(), naive.shape)
        others = [(k, c) for k, c in np.argwhere(naive >= threshold - _CLOSE).tolist()]
        for k, c in dict.fromkeys([(int(kind), int(channel)), *others[:_SIMPLEST]]):
            residual, effect = wider.split(k, c)
            pooled, robust = evidence(fit.timeline, residual, effect, by_episode, fit.fitted)
            best = max(best, min(naive[k, c], robust - tries))
            if best >= threshold:
                return float(best)
            if c < fit.n_means and gains[k, c] > _MISFIT * len(fit.rows) * fit.scales[c]:
                is_unproven |= gains[k, c] > _LARGE * squares[c] and pooled > threshold
                is_unproven |= (
                    min(pooled, naive[k, c]) > _OVERWHELMING * threshold
                    and robust > threshold / 4
                    and share_of_largest(residual, _SOME_EVENTS) > 0.5
                )
        if is_unproven and len(group) == 1:
            self._unproven.setdefault(given, []).extend(group)
        return float(best)

    def _screen(self, given: Given) -> Screen | None:
        """None if nothing is left to explain."""
        if self._latest_screen is None or self._latest_screen[0] != given:
            fit = self._fit(given)
            screened = screen(fit, self.table) if fit.n_means else None
            self._rough[given] = (
                screened.by_news if screened else np.zeros(len(self.table.features))
            )
            self._latest_screen = given, screened
        return self._latest_screen[1]

    def _fit(self, given: Given) -> Fit:
        fit = self._fits.pop(given, None)
        while self._fits and (len(self._fits) + 1) * len(self.table) > _CACHED_ROWS:
            del self._fits[next(iter(self._fits))]
        self._fits[given] = fit or self._new_fit(given, self.table.context(self.outcome))
        return self._fits[given]

    def _new_fit(self, given: Given, context: list[Variable]) -> Fit:
        variables = context + [self.table.features[name] for name in self.table.in_order(given)]
        curves = [self.table.curves(variable) for variable in variables if variable.varies]
        used = self.table.complete(self._rows, given)
        return Fit(self._targets, curves, used, self.table.episodes)

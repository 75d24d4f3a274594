"""A smallest set of features whose partial model is value-equivalent."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from vepm_agents.tabular.dependencies import DependencyGraph
from vepm_agents.tabular.losses import Optimum
from vepm_agents.tabular.projection import partial_model, without_inert_blocks
from vepm_agents.tabular.structure import dependency_graph, sufficient_features
from vepm_envs.arguments import check_integer, check_number
from vepm_envs.mdp import FactoredMDP

_DEFAULT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class MinimalFeatures:
    """The answer of `minimal_features`, with its evidence. Names are in the MDP's order.

    Attributes:
        features: The set that was found.
        value_loss: What its partial model loses.
        loss_without: For each of `features`, what is lost if that one is dropped too.
        proven_smallest: Whether every set of fewer features was ruled out. If not, the set is only
            irreducible: no single feature can be dropped.
        sufficient: The features that reward and termination depend on, directly or not.
        graph: The dependencies among all the features.
    """

    features: list[str]
    value_loss: float
    loss_without: dict[str, float]
    proven_smallest: bool
    sufficient: list[str]
    graph: DependencyGraph


def minimal_features(
    mdp: FactoredMDP, gamma: float, *, tolerance: float | None = None, max_subsets: int = 1024
) -> MinimalFeatures:
    """Find the fewest features whose partial model, averaged uniformly, loses no value.

    Only the structurally sufficient features are searched, since adding any other to a partial
    model changes none of its Q-values. Features are dropped one at a time while that is free. Value
    equivalence is not monotone in the set, so smaller sets are then tried too.

    Args:
        tolerance: The largest value loss that counts as none. By default 1e-6, times the largest
            optimal value if that is under 1.
        max_subsets: The most smaller sets to try before settling for an irreducible one.
    """
    check_integer("max_subsets", max_subsets, 0)
    sufficient = sufficient_features(without_inert_blocks(mdp))
    optimum = Optimum(partial_model(mdp, sufficient), gamma)
    if tolerance is None:
        tolerance = _DEFAULT_TOLERANCE * min(np.abs(optimum.point.values).max(), 1.0)
    search = _Search(optimum, check_number("tolerance", tolerance, 0))

    kept = search.drop_greedily(frozenset(sufficient))
    smaller = search.sets_smaller_than(len(kept))
    found = next(filter(search.is_equivalent, islice(smaller, max_subsets)), None)
    proven = found is not None or next(smaller, None) is None
    kept = kept if found is None else found

    features = [name for name in sufficient if name in kept]
    loss_without = {name: search.loss(kept - {name}) for name in features}
    return MinimalFeatures(
        features, search.loss(kept), loss_without, proven, sufficient, dependency_graph(mdp)
    )


class _Search:
    def __init__(self, optimum: Optimum, tolerance: float) -> None:
        self._optimum = optimum
        self._tolerance = tolerance
        self._sizes = optimum.mdp.features
        self._losses: dict[frozenset[str], float] = {}
        self._is_good = (optimum.regrets <= tolerance).reshape(*self._sizes.values(), -1)

    def loss(self, features: frozenset[str]) -> float:
        if features not in self._losses:
            partial = partial_model(self._optimum.mdp, features)
            self._losses[features] = self._optimum.loss_of(partial)
        return self._losses[features]

    def is_equivalent(self, features: frozenset[str]) -> bool:
        return self._can_act_optimally(features) and self.loss(features) <= self._tolerance

    def drop_greedily(self, kept: frozenset[str]) -> frozenset[str]:
        """An irreducible subset. The features with the most values are tried first."""
        for name in sorted(self._sizes, key=self._sizes.__getitem__, reverse=True):
            if name in kept and self.is_equivalent(kept - {name}):
                return self.drop_greedily(kept - {name})
        return kept

    def sets_smaller_than(self, size: int) -> Iterator[frozenset[str]]:
        """The sets that hold every indispensable feature, smallest first."""
        names = self._sizes.keys()
        optional = [name for name in names if self._can_act_optimally(names - {name})]
        indispensable = frozenset(names - optional)
        for n_optional in range(size - len(indispensable)):
            yield from map(indispensable.union, combinations(optional, n_optional))

    def _can_act_optimally(self, features: Collection[str]) -> bool:
        """Whether any policy that sees only `features` is optimal. This needs no planning.

        It is necessary for value equivalence, and if it fails it fails for every subset.
        """
        unseen = tuple(axis for axis, name in enumerate(self._sizes) if name not in features)
        return bool(self._is_good.all(axis=unseen).any(axis=-1).all())

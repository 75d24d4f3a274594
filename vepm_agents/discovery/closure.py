"""The features that reward and termination depend on, and all that those depend on."""

from collections.abc import Callable, Iterable

from vepm_agents.discovery.counting import CountTest
from vepm_agents.discovery.parents import ParentSearch
from vepm_agents.discovery.screening import look_alikes
from vepm_agents.discovery.table import REWARD, TERMINATION, Outcome, Table
from vepm_agents.tabular.dependencies import DependencyGraph


class Closure:
    """Parent searches for the reward, the termination and every feature that they lead to.

    Args:
        explain: Gives the finished search for an outcome.
    """

    def __init__(self, table: Table, explain: Callable[[Outcome], ParentSearch]) -> None:
        self.table, self._explain = table, explain
        self._searches: dict[Outcome, ParentSearch] = {}
        self._joint: list[ParentSearch] = []
        self._insisted: set[str] = set()
        self._replace_proxies()
        while self._add_joint_parents():
            pass

    def search(self, outcome: Outcome) -> ParentSearch:
        if outcome not in self._searches:
            self._searches[outcome] = self._explain(outcome)
        return self._searches[outcome]

    def search_of_next(self, name: str) -> ParentSearch:
        return self.search(Outcome("next", (name,)))

    def keep(self, names: Iterable[str]) -> None:
        """These too, and whatever they depend on."""
        self._insisted.update(names)

    def features(self) -> list[str]:
        roots = [self.search(REWARD), self.search(TERMINATION), *self._joint]
        kept: set[str] = set()
        pending = self._insisted.union(*(search.parents for search in roots))
        while pending:
            kept |= pending
            searches = map(self.search_of_next, self.table.in_order(pending))
            pending = set().union(*(search.parents for search in searches)) - kept
        return self.table.in_order(kept)

    def searches(self, excluding: str | None = None) -> list[ParentSearch]:
        """Those of the reward, the termination and the next value of each kept feature."""
        following = [self.search_of_next(name) for name in self.features() if name != excluding]
        return [self.search(REWARD), self.search(TERMINATION), *following]

    def dependants(self, name: str) -> list[ParentSearch]:
        """The searches, but for that of its own next value, that found `name`; strongest first."""
        found = [search for search in self.searches(excluding=name) if name in search.parents]
        found = found or [search for search in self._joint if name in search.parents][:1]
        return sorted(found, key=lambda search: -search.score(name))

    def reasons(self) -> dict[str, Outcome]:
        """For kept features, an outcome that depends on each: the nearest to reward or ending."""
        found: dict[str, Outcome] = {}
        searches = [self.search(REWARD), self.search(TERMINATION), *self._joint]
        searches += map(self.search_of_next, self.table.in_order(self._insisted))
        for search in searches:
            for name in self.table.in_order(search.parents.difference(found, self._insisted)):
                found[name] = search.outcome
                searches.append(self.search_of_next(name))
        return found

    def stand_ins(self) -> dict[str, list[str]]:
        """For kept features, the dropped ones that could take their place everywhere."""
        kept, found = self.features(), {}
        for name, alike in look_alikes(self.table, kept).items():
            others = [other for other in alike if other not in kept]
            for search in self.dependants(name):
                others = found[name] = list(search.stand_ins(name, others))
                search.test.release()
        return {name: others for name, others in found.items() if others}

    def graph(self) -> DependencyGraph:
        reward, termination, *following = (
            tuple(self.table.in_order(search.parents)) for search in self.searches()
        )
        return DependencyGraph(
            reward, termination, dict(zip(self.features(), following, strict=True))
        )

    def _replace_proxies(self) -> None:
        """Drop a feature if other kept ones can stand in for it wherever it is a parent.

        Where a dependence is weak, a near copy of the true parent can win by chance.
        """
        if len(kept := self.features()) < 2:
            return
        alike = look_alikes(self.table.only(kept), kept)
        strength = {name: self.dependants(name)[0].score(name) for name in kept if alike[name]}
        suspects = sorted(strength, key=lambda name: (strength[name], -self.table.positions[name]))
        # Dropping one proxy frees any other that only it depended on.
        for _ in suspects:
            if not [name for name in suspects if self._replace(name, alike[name])]:
                break

    def _replace(self, name: str, alike: list[str]) -> bool:
        kept, replacements = self.features(), []
        for search in self.dependants(name):
            others = [other for other in kept if other not in search.parents]
            # Two echoes may between them stand for a feature that looks like neither.
            nominees = others and search.test.nominees(others, 1, search.parents - {name})
            candidates = set(alike).intersection(others).union(*nominees)
            stand_in = next(search.stand_ins(name, candidates), None)
            search.test.release()
            if stand_in is None:
                return False
            replacements.append((search, stand_in))
        for search, stand_in in replacements:
            search.replace(name, stand_in)
            search.test.release()
        return bool(replacements)

    def _add_joint_parents(self) -> bool:
        """Add a feature that sets how the kept ones move together, though it moves none alone."""
        kept, searches = self.features(), self.searches()[2:]
        if len(kept) < 2 or not all(isinstance(search.test, CountTest) for search in searches):
            return False
        test = CountTest(self.table, Outcome("next", tuple(kept)), searches[0].test.thresholds[:1])
        search = ParentSearch(test, kept)
        search.parents = search.parents.union(*search.additions())
        if len(search.parents) == len(kept) or not test.is_fair(search.parents):
            return False
        self._joint.append(search)
        return True

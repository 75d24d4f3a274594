"""All of `QValueIteration`'s logic, on arrays of feature values. It needs no torch.

It keeps two plans in one count model. The optimistic one explores, and is revised after each
episode from its last values. The greedy one trusts only the counts, and is made when asked for.
"""

from collections.abc import Sequence

import numpy as np

from vepm_agents.qvi.counts import CountModel
from vepm_agents.qvi.feature_search import FeatureSearch
from vepm_agents.qvi.planning import Outlook, Plan, best_actions
from vepm_agents.qvi.settings import AUTO, QValueIterationSettings
from vepm_agents.storage.archive import Tree

# The errors allowed in the two plans' values, as shares of the largest reward.
_EXPLORING_TOLERANCE, _GREEDY_TOLERANCE = 1e-3, 1e-7
# An env whose episodes never end would otherwise never be planned in.
_LONGEST_EPISODE = 1000


class Learner:
    """Feature values are (N, features) integers from 0, and actions are (N,) indices.

    Args:
        sizes: The number of values of each feature.
        columns: The features to model; with `features="auto"`, those to start with.
    """

    _greedy: Plan | None  # None until it is asked for

    def __init__(
        self,
        sizes: Sequence[int],
        columns: Sequence[int],
        n_actions: int,
        settings: QValueIterationSettings,
    ) -> None:
        self._settings, self._sizes, self._n_actions = settings, list(sizes), n_actions
        self._search = self._new_search()
        self._episodes_waiting = self._steps_waiting = 0
        self._use(CountModel(columns, n_actions))

    def explore(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The actions of the optimistic plan, with ties broken at random."""
        q_values = self._optimistic.q_values(self.model.find(values))
        return best_actions(q_values, rng.random(len(values)))

    def record(
        self,
        values: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_values: np.ndarray,
        terminated: np.ndarray,
        dones: np.ndarray,
    ) -> bool:
        """Count a step of each env, replan if that is due, and say whether it was.

        At a time limit the step is done but not terminated, and `next_values` are that episode's.
        """
        self.model.add(values, actions, rewards, next_values, terminated)
        self._greedy = None
        if self._search is not None:
            self._search.add(values, actions, rewards, next_values, terminated)
        self._episodes_waiting += int(np.count_nonzero(dones))
        self._steps_waiting += len(dones)
        waited = max(self._episodes_waiting, self._steps_waiting // _LONGEST_EPISODE)
        log_is_full = self._search is not None and self._search.is_full
        if waited < self._settings.episodes_per_replan and not log_is_full:
            return False
        self._episodes_waiting = self._steps_waiting = 0
        self._revise_features()
        self._replan()
        return True

    def q_values(self, values: np.ndarray) -> np.ndarray:
        """(N, A) under the greedy plan. Asking changes nothing that learning depends on."""
        if self._greedy is None:
            self._greedy = greedy_plan(self.model, self._settings.gamma)
        return self._greedy.q_values(self.model.find(values))

    def _new_search(self) -> FeatureSearch | None:
        if self._settings.features != AUTO or len(self._sizes) == 1:
            return None
        return FeatureSearch(self._sizes, self._settings.discovery_steps)

    def _revise_features(self) -> None:
        if self._search is None or not self._search.is_due:
            return
        columns = self._search.search()
        if columns != self.model.columns.tolist():
            recounted = CountModel(columns, self._n_actions)
            recounted.add(*self._search.transitions)
            self._use(recounted)
        if self._search.is_full:
            self._search = None

    def _replan(self) -> None:
        stale = self.model.states["changed"][: self.model.n_rows]
        if self._optimistic.adopt(self._optimistic_outlook()):
            stale[:] = True
        self._optimistic.converge(stale, _EXPLORING_TOLERANCE * self._best_reward())

    def _use(self, model: CountModel) -> None:
        self.model = model
        self._optimistic = Plan(model, self._optimistic_outlook())
        self._greedy = None

    def _optimistic_outlook(self) -> Outlook:
        """Whatever has not been tried may pay the best reward for ever."""
        gamma = self._settings.gamma
        return Outlook(gamma, self._best_reward() / (1 - gamma), self._settings.optimism)

    def _best_reward(self) -> float:
        """Until a reward above 0 is seen, any positive guess is optimistic."""
        return max(self._settings.max_reward or 0.0, self.model.reward_range.item(1)) or 1.0

    def get_state(self) -> Tree:
        """A flat dict of arrays, which may be views."""
        log = {} if self._search is None else self._search.get_state()
        return {
            **self.model.get_state(),
            **{f"log.{name}": array for name, array in log.items()},
            "values": self._optimistic.values[: self.model.n_rows],
            "outlook": np.array(self._optimistic.outlook),
            "waiting": np.array([self._episodes_waiting, self._steps_waiting]),
        }

    def set_state(self, state: Tree) -> None:
        self._use(CountModel.from_state(state))
        self._optimistic.adopt(Outlook(*state["outlook"].tolist()))
        self._optimistic.values[: self.model.n_rows] = state["values"]
        self._episodes_waiting, self._steps_waiting = state["waiting"].tolist()
        log = {name[4:]: array for name, array in state.items() if name.startswith("log.")}
        self._search = self._new_search() if log else None
        if self._search is not None:
            self._search.set_state(log)


def greedy_plan(model: CountModel, gamma: float) -> Plan:
    """The optimal plan if the counts are the truth, and what was never tried is the worst seen."""
    plan = Plan(model, Outlook(gamma, model.reward_range.item(0) / (1 - gamma), 0.0))
    tolerance = _GREEDY_TOLERANCE * np.abs(model.reward_range).max()
    plan.converge(np.ones(model.n_rows, bool), tolerance)
    return plan

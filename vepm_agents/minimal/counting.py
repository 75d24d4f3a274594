"""Exact planning in counts, where the kept features span few states."""

from typing import Self

import numpy as np

from vepm_agents.minimal.episodes import Style, has_collapsed, lead
from vepm_agents.minimal.method import Experience
from vepm_agents.minimal.replay import Steps
from vepm_agents.qvi.counts import CountModel
from vepm_agents.qvi.planning import Outlook, Plan, best_actions
from vepm_agents.storage.archive import Tree

_ROUND = 64  # env steps between revisions of the plans, at the least
_STATES_PER_STEP = 4  # a larger model is revised less often, to hold the cost of a step
_TOLERANCE = 1e-2  # of those plans' values, as a share of the largest reward
_FINAL_TOLERANCE = 1e-7
_OPTIMISM = 2.0  # best rewards, over its visits, that a curious episode hopes for from an action
_CAUTION = 0.99
_CURIOUS_SHARES = (0.7, 0.9), (0.9, 0.1)  # of the episodes, at two points of the schedule
_RIVAL_SHARE = 0.15  # of the greedy steps, given to the style that seems the worse
_FADED, _STEPS_PER_PAIR = 0.05, 5
_STYLES = Style.CURIOUS, Style.GREEDY, Style.CAUTIOUS


class Counting:
    """Keeps a plan for each style of episode in one `CountModel`.

    Where states that differ look alike, the counts show chance that is not there, and a greedy
    plan may circle for ever in the hope of better luck. A cautious plan does not. Which of the two
    is the favourite is settled by their real returns.
    """

    _final: Plan | None  # the favourite's, made afresh and to full precision when it is asked for

    def __init__(self, experience: Experience, columns: np.ndarray) -> None:
        self._experience, self.columns, self.favourite = experience, columns, Style.GREEDY
        self._next_round = self._curious_until = self.changed_at = 0
        self._use(CountModel(range(len(columns)), experience.n_actions))

    def count(self, steps: Steps) -> None:
        keys, next_keys = self._keys(steps.rows), self._keys(steps.next_rows)
        self.model.add(keys, steps.actions, steps.rewards, next_keys, steps.terminated)
        self._final = None

    def choose_style(self, rng: np.random.Generator) -> Style:
        experience = self._experience
        share = max(np.interp(experience.progress, *_CURIOUS_SHARES), experience.episodes.curiosity)
        if experience.n_steps < self._curious_until or rng.random() < share:
            return Style.CURIOUS
        rival = Style.CAUTIOUS if self.favourite == Style.GREEDY else Style.GREEDY
        ours, theirs = (self._lately(style)[0].sum() for style in (self.favourite, rival))
        is_due = theirs < _RIVAL_SHARE * (ours + theirs) and rival not in experience.episodes.styles
        return rival if is_due else self.favourite

    def explore(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        found, styles = self.model.find(self._keys(rows)), self._experience.episodes.styles
        q_values = self._plans[Style.CURIOUS].q_values(found)
        for style in set(styles.tolist()) - {Style.RANDOM, Style.CURIOUS}:
            own = self._plans[style].q_values(found)
            # Where a plan knows of nothing to gain, as in a part of the world that is new, explore.
            follows = (styles == style) & (own.max(axis=1) > own.min(axis=1))
            q_values[follows] = own[follows]
        return best_actions(q_values, rng.random(len(rows)))

    def learn(self, step: Steps, rng: np.random.Generator) -> None:
        self.count(step)
        if (n_steps := self._experience.n_steps) >= self._next_round:
            self._next_round = n_steps + max(_ROUND, self.model.n_states // _STATES_PER_STEP)
            self._judge_returns()
            self._replan()

    def q_values(self, rows: np.ndarray) -> np.ndarray:
        """Asking changes nothing that learning depends on."""
        if self._final is None:
            self._final = Plan(self.model, self._outlook(self.favourite))
            everywhere = np.ones(self.model.n_rows, bool)
            self._final.converge(everywhere, _FINAL_TOLERANCE * self._largest_reward())
        return self._final.q_values(self.model.find(self._keys(rows)))

    def plan(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.q_values(rows)

    def strengths(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns, np.ones(len(self.columns))

    def measurements(self) -> dict[str, float]:
        return {"model/states": self.model.n_states}

    def get_state(self) -> Tree:
        plans = self._plans.values()
        clocks = self._next_round, self._curious_until, self.changed_at, self.favourite
        return {
            "columns": self.columns,
            "model": {name: array.copy() for name, array in self.model.get_state().items()},
            "outlooks": np.array([plan.outlook for plan in plans]),
            "values": np.array([plan.values[: self.model.n_rows] for plan in plans]),
            "clocks": np.array(clocks),
        }

    @classmethod
    def from_state(cls, experience: Experience, state: Tree) -> Self:
        new = cls(experience, state["columns"])
        new._use(CountModel.from_state(state["model"]))
        for i, plan in enumerate(new._plans.values()):
            plan.adopt(Outlook(*state["outlooks"][i].tolist()))
            plan.values[: new.model.n_rows] = state["values"][i]
        new._next_round, new._curious_until, new.changed_at, favourite = state["clocks"].tolist()
        new.favourite = Style(favourite)
        return new

    def _use(self, model: CountModel) -> None:
        self.model = model
        self._plans = {style: Plan(model, self._outlook(style)) for style in _STYLES}
        self._final = None

    def _keys(self, rows: np.ndarray) -> np.ndarray:
        return state_keys(rows, self.columns)

    def _largest_reward(self) -> float:
        return float(np.abs(self.model.reward_range).max()) or 1.0

    def _outlook(self, style: Style) -> Outlook:
        """What was never tried pays the best reward for ever, or else the worst."""
        gamma, (worst, best) = self._experience.settings.gamma, self.model.reward_range.tolist()
        if style == Style.CURIOUS:
            hope = (best or self._largest_reward()) / (1 - gamma)
            return Outlook(gamma, hope, _OPTIMISM * (1 - gamma))
        return Outlook(gamma, worst / (1 - gamma), 0.0, _CAUTION * (style == Style.CAUTIOUS))

    def _replan(self) -> None:
        changed = self.model.states["changed"][: self.model.n_rows]
        for style, plan in self._plans.items():
            stale = changed | plan.adopt(self._outlook(style))
            plan.converge(stale, _TOLERANCE * self._largest_reward())
        changed[:] = False

    def _lately(self, style: Style) -> tuple[np.ndarray, np.ndarray]:
        experience = self._experience
        return experience.episodes.since((self.changed_at + experience.n_steps) / 2, style)

    def _judge_returns(self) -> None:
        returns = {style: self._lately(style)[1] for style in (Style.GREEDY, Style.CAUTIOUS)}
        if has_collapsed(returns[self.favourite]):
            self._start_again()
        else:
            is_safer = lead(returns[Style.CAUTIOUS], returns[Style.GREEDY]) > 0
            self.favourite = Style.CAUTIOUS if is_safer else Style.GREEDY

    def _start_again(self) -> None:
        """The task has changed. The counts stand as a first guess, and are all tried again."""
        self.model.fade(_FADED)
        self.changed_at = self._experience.n_steps
        n_pairs = self.model.n_states * self._experience.n_actions
        self._curious_until = self.changed_at + _STEPS_PER_PAIR * n_pairs


def state_keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(N, F) to (N, columns) integers that are equal where the values are."""
    chosen = rows.take(columns, axis=1)
    return chosen if chosen.dtype == np.uint8 else (chosen + 0).view(np.int32)  # -0 is 0
